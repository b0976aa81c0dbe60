import os
import re
import signal
import subprocess

import httpx
import pytest

from tests.support.services import COMMAND, clean_env
from tests.support.waiting import wait_until


@pytest.fixture
def demo(tmp_path):
    """Starts the demo in its own process group and folder, and checks that both end empty."""
    (scratch := tmp_path / "scratch").mkdir()
    output, started = tmp_path / "output", []

    def start(*args):
        # It must ignore an operator's own settings, and above all their relay.
        env = clean_env(TMPDIR=str(scratch), HOME=str(scratch), ANP2_RELAY="http://127.0.0.1:1")
        with output.open("w") as file:
            options = {"env": env, "cwd": scratch, "stdout": file, "stderr": file}
            started.append(subprocess.Popen([*COMMAND, "demo", *args], process_group=0, **options))
        return started[0], output

    yield start
    with pytest.raises(ProcessLookupError):
        os.killpg(started[0].pid, signal.SIGKILL)
    assert list(scratch.iterdir()) == []


def test_the_demo_shows_the_relays_balances_and_leaves_nothing_behind(demo):
    process, output = demo()
    assert process.wait(120) == 0, output.read_text()
    *agents, issuer, treasury = map(int, re.findall(r" ([+-]\d+) *$", output.read_text(), re.M))
    earned = [after - before for before, after in zip((4, 14, 9, 9), agents, strict=True)]
    assert (sorted(earned), issuer, treasury) == ([0, 0, 0, 9], -50, 5)
    assert re.search(r"Trades +1\b", output.read_text())
    purchase = output.read_text().partition("buys a translation")[2]
    steps = r"resident bot is quicker.*failed.*is told: [^\n]* (\S+\.by_\w+) .*asks for \1,.*passed"
    assert re.search(steps, purchase, re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_keep_goes_on_with_metrics_until_a_signal(demo, how):
    process, output = demo("--keep")
    wait_until(lambda: "newcomer 7" in output.read_text(), "more traffic", 120)
    url = re.search(r"Metrics: (\S+)", output.read_text())[1]
    assert "anp2_seeds_supply_credits" in httpx.get(url, trust_env=False).text
    (os.killpg if how is signal.SIGINT else os.kill)(process.pid, how)  # Ctrl-C reaches the group
    assert process.wait(30) == 0
    assert "Traceback" not in output.read_text()
