"""A mishap with the settings file, or with a start, lifts no limit and publishes no secret."""

import os
import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from seeds.app import endpoints
from seeds.core.store import folder
from tests.support.agents import Actor
from tests.support.network import open_network
from tests.support.services import COMMAND, Process
from tests.support.shell import Operator, invoke
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    """Services whose `max_supply` lets no task out."""
    with open_network(tmp_path_factory.mktemp("closed")) as net:
        yield net.start({"requester.max_supply": 0, "listen": "127.0.0.1:0"})


@pytest.fixture
def net(closed, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    yield closed
    closed.home.configure({})


def assert_still_closed(net):
    net.home.configure({})
    newcomer = net.actor().join()
    wait_until(lambda: Operator(net.home).reason(newcomer.id) == "max_supply")
    assert net.relay.events(50) == []


@pytest.mark.parametrize("text", ["", " \r\n", "\ufeff", "# generated\n", "[relay]\n[requester]\n"])
def test_a_file_with_no_settings_changes_nothing_at_a_reload(net, text):
    before = len(net.services.logs("were not reloaded"))
    net.home.config.write_text(text)
    net.services.popen.send_signal(signal.SIGHUP)
    refusal = wait_until(lambda: net.services.logs("were not reloaded")[before:])[0]
    assert "has no settings" in refusal["error"]
    for flags in ([], ["--state-dir", net.home.state]):
        done = Operator(net.home).run("reload", *flags, status=2)
        assert "has no settings" in done.out + done.err
    assert_still_closed(net)


def test_a_restart_refuses_a_file_that_has_lost_its_settings(relay, home):
    flags = ("--relay", relay.url, "--state-dir", home.state)
    home.config.write_text("")
    for _ in range(2):  # A file that was always empty is fine.
        home.start("run", *flags).stop()
    home.configure({"requester.max_supply": 0})
    home.start().stop()
    home.config.write_text("")
    done = home.cli("run", *flags, "--listen", "127.0.0.1:0", timeout=30)
    assert (done.returncode, "has no settings" in done.stderr) == (2, True)
    home.config.write_text('log_level = "info"')
    assert home.start("run", *flags).status()["credit"]["max_supply"] is None


@pytest.mark.parametrize("line", ["max_supply = 0", 'basic_auth = "me:hunter2"'])
def test_a_setting_below_the_profile_is_refused_and_never_published(net, line):
    text = f'relay.url = "{net.relay.url}"\n[requester.profile]\nhuman_anchor = "me"\n{line}\n'
    net.home.config.write_text(text)
    done = invoke("reload", "--state-dir", net.home.state)
    assert (done.status, "belongs directly under [" in done.out) == (2, True)
    start = net.home.cli("run", "--state-dir", net.home.state, "--listen", "127.0.0.1:0")
    (complaint,) = start.stderr.splitlines()
    assert (start.returncode, "belongs directly under [" in complaint) == (2, True)
    assert_still_closed(net)
    published = str(net.relay.events(0))
    assert "max_supply" not in published
    assert "hunter2" not in published + complaint + net.services.output


def test_a_sighup_while_the_settings_are_first_read_is_survived(relay, home):
    os.mkfifo(pipe := home.folder / "slow.toml")
    argv = [*COMMAND, "run", "--config", pipe, "--listen", "127.0.0.1:0"]
    home.processes.append(services := Process(argv, home.folder / "log"))
    with pipe.open("w") as writer:  # This returns once the service has opened the other end.
        services.popen.send_signal(signal.SIGHUP)
        writer.write(home.config.read_text())
    services.wait_ready()
    Actor(relay).join().await_task()


def test_a_busy_port_ends_with_a_status_that_systemd_restarts(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = home.cli("run", "--listen", address)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, f"cannot listen on {address}" in line) == (1, True)
    assert home.start("run", "--listen", address).address == address


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="this host has no IPv6")
@pytest.mark.parametrize("address", [":0", "[::]:0"])
def test_a_wildcard_accepts_both_ipv4_and_ipv6(address):
    with endpoints.listen(address) as listener:
        assert listener.family == socket.AF_INET6
        assert not listener.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)
        socket.create_connection(("127.0.0.1", listener.getsockname()[1])).close()


def test_an_empty_host_works_without_ipv6(monkeypatch):
    monkeypatch.setattr(socket, "has_dualstack_ipv6", lambda: False)
    with endpoints.listen(":0") as listener:
        assert listener.family == socket.AF_INET


@pytest.mark.parametrize(("kind", "warns"), [("nfs4", True), ("ext4", False)])
def test_doctor_warns_of_a_network_file_system(net, monkeypatch, tmp_path, kind, warns):
    device = net.home.state.stat().st_dev
    (mounts := tmp_path / "mountinfo").write_text(
        "20 1 999:1 / /other rw - nfs filer:/other rw\n"
        f"21 1 {os.major(device)}:{os.minor(device)} / /my\\040disk rw shared:1 - {kind} x rw\n"
    )
    monkeypatch.setattr(folder, "_MOUNTS", mounts)
    assert ("disk" in Operator(net.home).findings()) == warns


def test_beside_services_of_an_older_format_a_command_says_to_restart_them(home, op):
    home.start()
    with closing(sqlite3.connect(home.state / "mirror.db")) as db:
        db.execute("PRAGMA user_version = 1")
    for command in ("status", "agents", "pause", "reload", "doctor", "audit", "probe", "config"):
        done = op.run(command, status=1)
        (line,) = (done.out + done.err).splitlines()
        assert line.endswith("are of an older release; restart them")
    assert not list(home.state.glob("order*"))
