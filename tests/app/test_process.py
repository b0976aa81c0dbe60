"""One real process, on a host where everything that can be awkward is."""

import json
import os
import select
import socket
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from tests.support.agents import Actor
from tests.support.services import COMMAND, clean_env
from tests.support.waiting import wait_until

AWKWARD = {
    "ALL_PROXY": "socks5://127.0.0.1:1",
    "NO_PROXY": "fd00::/8",
    "SSL_CERT_FILE": "/missing",
    "SSLKEYLOGFILE": "/missing/keys",
    "HOME": "/missing",
    "TMPDIR": "/missing",
    "LC_ALL": "C",
    "PYTHONUTF8": "0",
    "ANP2_SEEDS_PORT": "tcp://127.0.0.1:9464",
    "ANP2_SEEDS_REQUESTER_REWARD": "",
}


def test_payments_go_on_with_few_descriptors_a_crowd_and_no_reader(relay, home):
    argv = [*COMMAND, "run", "--config", home.config, "--listen", "127.0.0.1:0"]
    with ExitStack() as stack:
        process = stack.enter_context(
            subprocess.Popen(
                ["sh", "-c", 'ulimit -n 64; exec "$@"', "sh", *argv],
                env=clean_env(**AWKWARD),
                stderr=subprocess.PIPE,
            )
        )
        stack.callback(process.kill)
        lines = map(json.loads, process.stderr)
        address = next(line["listen"] for line in lines if line["event"] == "started")
        process.stderr.close()
        for _ in range(100):
            stack.enter_context(socket.create_connection(address.split(":")))

        newcomer = Actor(relay)
        newcomer.earn()
        assert relay.balance(newcomer.id) == 9
        http = stack.enter_context(httpx.Client(trust_env=False, verify=False, timeout=30))

        def counted():
            page = http.get(f"http://{address}/metrics").text
            return float(page.partition("\nanp2_seeds_log_lines_dropped_total ")[2].split()[0])

        wait_until(counted)
        process.terminate()
        assert process.wait(20) == 0


@pytest.mark.parametrize("redirection", ["2>&-", ""], ids=["closed", "full"])
def test_standard_error_cannot_hold_up_or_change_an_exit(redirection):
    reader, writer = os.pipe()
    while select.select([], [writer], [], 0)[1]:
        os.write(writer, bytes(select.PIPE_BUF))
    code = "from seeds.core import logs; logs.LAST_WAIT = 0; logs.print_fatal('x'); exit(2)"
    argv = ["sh", "-c", f'exec "$@" {redirection}', "sh", COMMAND[0], "-c", code]
    assert subprocess.call(argv, stderr=writer, timeout=30) == 2
    os.close(reader)
    os.close(writer)
