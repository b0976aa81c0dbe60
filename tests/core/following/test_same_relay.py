"""A state folder is used only with the relay that it came from."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.agents import Actor
from tests.support.network import ago
from tests.support.proxy import Proxy
from tests.support.relay import LIMITS_LIFTED, Relay, free_port
from tests.support.shell import Operator, invoke
from tests.support.waiting import wait_until

ORDER = 5050


@pytest.fixture
def other(tmp_path):
    with Relay(tmp_path / "other", LIMITS_LIFTED) as other:
        yield other


@pytest.fixture
def services(relay, home):
    services = home.start()
    Actor(relay).earn()
    Operator(home).run("ignore", Actor().id)
    wait_until(lambda: relay.events(ORDER))
    return services


def events_on(relay):
    return relay.http.get("/health").json()["events"]


def refusal(home, *args):
    done = home.cli("run", "--listen", "127.0.0.1:0", *args)
    assert done.returncode == 2
    return done.stderr


def test_another_relay_is_refused_and_the_same_one_is_known_at_a_new_address(
    relay, home, services, other
):
    services.stop()
    for _ in range(2):  # The first refusal must not make the new address look like the old one.
        assert f"last used with {relay.url}" in refusal(home, "--relay", other.url)
    assert events_on(other) == 0
    with Proxy(relay.url) as moved:
        home.start("run", "--relay", moved.url)
        newcomer = Actor(relay)
        newcomer.earn()
        assert relay.balance(newcomer.id) == 9


@pytest.mark.parametrize("has_a_past", [True, False])
def test_at_the_same_address_a_wiped_relay_is_served_and_another_network_is_not(
    relay, home, services, has_a_past
):
    services.stop()
    relay.kill()
    for file in relay.db.parent.glob("relay.db*"):
        file.unlink()
    relay.start()
    newcomer = Actor(relay).join(at=ago(3600) if has_a_past else None)
    if has_a_past:
        assert "another relay" in refusal(home)
        assert events_on(relay) == 2
    else:
        home.start()
        newcomer.earn()
        assert relay.balance(newcomer.id) == 9


@pytest.mark.parametrize("they_are", ["running", "stopped"])
def test_no_command_acts_on_another_relay_than_it_was_given(relay, home, services, other, they_are):
    if they_are == "stopped":
        services.stop()
    op, nowhere = Operator(home), f"http://127.0.0.1:{free_port()}"
    for command in (["pause"], ["ignore", Actor().id], ["payments"], ["status"]):
        assert "another relay" in op.run(*command, "--relay", other.url, status=2).err
    assert "cannot confirm" in op.run("pause", "--relay", nowhere, status=2).err
    assert (events_on(other), len(relay.events(ORDER))) == (0, 1)
    with Proxy(relay.url) as moved:
        op.run("pause", "--relay", moved.url)
        wait_until(lambda: len(relay.events(ORDER)) == 2)


def test_a_folder_that_has_never_run_carries_no_order_to_another_relay(relay, home, other):
    op = Operator(home)
    op.run("keys")
    op.run("ignore", Actor().id, "--relay", other.url)
    for verb in ("resume", "pause") * 3:
        op.run(verb)
    assert home.start().status()["issuance"]["paused"]
    assert "ignore" not in [order["body"]["verb"] for order in relay.events(ORDER)]


def test_a_command_that_is_given_no_relay_uses_that_of_the_running_services(relay, home, services):
    assert invoke("pause", "--state-dir", home.state).status == 0
    assert services.status()["issuance"]["paused"]


def test_beside_a_service_of_an_older_format_a_command_says_to_restart_it(home, services):
    with closing(sqlite3.connect(home.state / "mirror.db")) as db:
        db.execute("PRAGMA user_version = 2")
    for command in ("pause", "agents", "status"):
        (line,) = Operator(home).run(command, status=1).err.splitlines()
        assert "restart them" in line
    assert not services.status()["issuance"]["paused"]
