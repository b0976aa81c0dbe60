"""SIGHUP and `reload` apply the settings in place. No signal spoils an exit."""

import os
import signal
import subprocess
import time

import pytest

from tests.support.network import open_network
from tests.support.services import COMMAND, clean_env
from tests.support.shell import Operator, invoke
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with open_network(tmp_path_factory.mktemp("reload")) as net:
        yield net.start(env={"ANP2_SEEDS_REQUESTER_GRACE": "5s"})


@pytest.fixture
def net(shared):
    """Its settings are put back after each test."""
    original = dict(shared.home.settings)
    yield shared
    shared.home.settings = original
    shared.home.configure({})
    Operator(shared.home).run("reload")
    assert len(shared.services.logs("started")) == 1


@pytest.fixture
def op(net):
    return Operator(net.home)


def hang_up(net, message):
    """Returns the log line that the signal brings."""
    before = len(net.services.logs(message))
    net.services.popen.send_signal(signal.SIGHUP)
    return wait_until(lambda: net.services.logs(message)[before:])[0]


def next_reward(net):
    return net.actor().join().await_task()["body"]["reward"]["amount"]


def test_sighup_applies_the_file(net):
    net.home.configure({"requester.reward": 20})
    assert hang_up(net, "reloaded the settings")["changed"] == ["requester.reward"]
    assert next_reward(net) == 20


def test_reload_says_what_changed_and_serves_those_who_waited(net, op):
    net.home.configure({"requester.tasks_per_hour": 0})
    assert op.ask("reload")["changed"] == {"requester.tasks_per_hour": {"from": 300, "to": 0}}
    assert "tasks_per_hour is spent" in op.findings()["budget"]
    waiting, other = net.actor().join(), net.actor().join("util.time.now")
    wait_until(lambda: op.reason(other.id) == "other_capability")
    assert op.reason(waiting.id) == "hourly_budget"

    capabilities = ["transform.text.demo", "util.time.now"]
    net.home.configure({"requester.tasks_per_hour": 300, "capabilities": capabilities})
    op.run("reload")
    for agent in (waiting, other):
        net.complete(agent, 1)
    assert "Nothing has changed" in op.run("reload").out


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("requester.rewrad = 5", "did you mean requester.reward"),
        ("[requester", "not valid TOML"),
        ('capabilities = ["no.such.plugin"]', "not one of"),
        ('verifier.issuers = ["{verifier}"]', "they must differ"),
    ],
)
def test_a_bad_file_changes_nothing_and_says_why(net, op, line, complaint):
    net.home.configure({"requester.reward": 30})
    with net.home.config.open("a") as file:
        file.write(line.format(verifier=net.home.verifier))
    assert complaint in hang_up(net, "were not reloaded")["error"]
    assert complaint in "".join(op.run("reload", status=2)[1:])
    without_the_file = invoke("reload", "--state-dir", net.home.state)
    assert (without_the_file.status, complaint in without_the_file.out) == (2, True)
    assert next_reward(net) == 10


def test_a_setting_that_needs_a_restart_is_named_and_the_rest_are_applied(net, op):
    changes = {"relay.url": "http://127.0.0.1:1", "relay.basic_auth": "me:hunter2"}
    net.home.configure(changes | {"requester.reward": 40})
    assert hang_up(net, "need a restart")["settings"] == list(changes)
    assert next_reward(net) == 40
    shown = op.run("reload").out
    assert "relay.url has changed, and needs a restart" in shown
    assert "Restart the services" in op.findings(status=1)["settings"]
    assert "hunter2" not in shown + net.services.output


def test_a_key_file_that_would_stop_the_restart_is_refused(net, op, tmp_path):
    net.home.configure({"requester.key_file": str(tmp_path / "absent.key")})
    assert "absent.key" in hang_up(net, "were not reloaded")["error"]


def test_config_and_doctor_show_what_differs_unless_a_variable_decides_it(net, op):
    net.home.configure({"requester.deadline": "2h", "requester.grace": "9s"})
    running = {name: e["running"] for name, e in op.ask("config").items() if "running" in e}
    assert running == {"requester.deadline": "6h"}
    assert '"2h" (running: "6h")' in op.run("config").out
    assert op.findings()["settings"].endswith("in requester.deadline Run reload.")
    assert list(op.ask("reload")["changed"]) == ["requester.deadline"]
    assert "running:" not in op.run("config").out


def test_reload_says_when_the_service_reads_another_file(net, tmp_path):
    (copy := tmp_path / "copy.toml").write_text(net.home.config.read_text() + "requester.reward=7")
    done = invoke("reload", "--config", copy)
    assert done.status == 1
    assert f"Not applied: requester.reward. The service reads {net.home.config}" in done.out
    assert "no service is running" in invoke("reload", "--state-dir", tmp_path).err


def test_piped_settings_are_read_once_and_a_stream_of_signals_still_ends_in_0(tmp_path):
    output = tmp_path / "output"
    argv = [*COMMAND, "run", "--config", "/dev/stdin", "--state-dir", tmp_path / "state"]
    argv += ["--listen", "127.0.0.1:0"]
    # Lest a second read, which finds nothing, send it to the default address.
    env = clean_env(ANP2_RELAY="http://127.0.0.1:1")
    (secret := tmp_path / "named.key").write_text(os.urandom(32).hex())
    with output.open("w") as file:
        process = subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stderr=file, text=True)
    try:
        with process.stdin:
            process.stdin.write(f'requester.key_file = "{secret}"')
        wait_until(lambda: "started" in output.read_text())
        assert not (tmp_path / "state" / "requester.key").exists()
        process.send_signal(signal.SIGHUP)
        wait_until(lambda: "cannot be read again" in output.read_text())
        while process.poll() is None:
            process.terminate()
            time.sleep(0.001)  # With no pause, trio's handlers can nest until the stack is full.
        assert process.returncode == 0, output.read_text()
    finally:
        process.kill()
