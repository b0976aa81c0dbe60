"""The relay stops, starts, loses its past or answers nonsense, or our clock is wrong."""

import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.agents import Actor
from tests.support.fault_checks import answer_all, assert_paid_once, assert_served_once, join
from tests.support.launcher import program
from tests.support.proxy import HTML_PAGE
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def test_we_wait_unready_for_a_relay_that_is_down_at_the_start(relay, home):
    newcomers = join(relay, 2)
    relay.kill()
    services = home.start(ready=False)
    wait_until(lambda: "waiting for the relay: unreachable" in services.get("/readyz").text)
    assert [services.get(path).status_code for path in ("/readyz", "/healthz")] == [503, 200]
    relay.start()
    assert_served_once(relay, home, newcomers)
    assert services.is_ready()


def test_a_relay_that_is_killed_among_our_requests_loses_nobody(relay, home):
    services = home.start()
    newcomers = []
    for _ in range(2):
        newcomers += join(relay, 10)
        relay.kill()
        relay.start()
    assert_served_once(relay, home, newcomers)
    assert services.metric("mirror_rebuilds_total") == 0


@pytest.mark.parametrize("proxied", [False, True])
def test_the_relay_can_exit_on_sigterm_while_we_are_connected(relay, home, proxied, request):
    if proxied:
        request.getfixturevalue("proxy")
    services = home.start()
    wait_until(lambda: services.status()["relay"]["stream_connected"])
    relay.process.terminate()
    wait_until(lambda: not relay.process.is_alive(), "the relay to exit", timeout=20)
    relay.start()
    assert_served_once(relay, home, join(relay, 1))


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


@pytest.mark.parametrize("we_are", ["running", "stopped"])
def test_a_relay_restored_from_a_backup_is_read_afresh(relay, home, tmp_path, we_are):
    paid_before = join(relay, 1)
    services = home.start()
    answer_all(paid_before)
    wait_until(lambda: relay.events(54))
    services.stop()
    paid_and_forgotten = join(relay, 2)
    copy_database(relay.db, tmp_path / "backup.db")
    services = home.start()
    answer_all(paid_and_forgotten)
    # An announcement that the relay had not yet acknowledged would be sent again after the restore.
    wait_until(lambda: [line["kind"] for line in services.logs("published")].count(54) == 2)

    if we_are == "stopped":
        services.stop()
    relay.kill()
    copy_database(tmp_path / "backup.db", relay.db)
    relay.start()
    if we_are == "stopped":
        # Each kind grows back to its old count, so that counts alone show nothing.
        for kind in (50, 52, 53, 54) * 2:
            filler = Actor(relay).publish(kind, "{}", [("p", "nobody")], at=time.time() - 3600)
        assert relay.events(54)[-1]["id"] == filler.id
        services = home.start()
    answer_all(paid_and_forgotten)
    assert_paid_once(relay, home, paid_before + paid_and_forgotten)
    assert [relay.balance(newcomer.id) for newcomer in paid_and_forgotten] == [9, 9]
    assert services.metric("mirror_rebuilds_total") == 1


def test_nonsense_from_any_endpoint_is_never_taken_for_the_log(relay, home, proxy):
    services = home.start()
    early = join(relay, 1)
    answer_all(early)
    wait_until(lambda: relay.events(54))
    services.stop()
    later = join(relay, 2)
    faults = [
        proxy.answer(200, HTML_PAGE, path="/health", times=1),
        proxy.answer(404, HTML_PAGE, when=lambda r: r.path.startswith("/events/"), times=1),
        proxy.answer(200, {"error": "busy"}, method="GET", path="/events", times=1),
        proxy.answer(200, {"by_kind": []}, path="/stats", times=1),
        proxy.answer(200, HTML_PAGE, path="/stream", times=1),
    ]
    services = home.start()
    answer_all(later)
    assert_paid_once(relay, home, early + later)
    assert all(fault.hits for fault in faults)
    assert services.metric("mirror_rebuilds_total") == 0


def test_nothing_is_decided_and_we_are_unready_until_the_catch_up_ends(relay, home, proxy):
    newcomers = join(relay, 2)
    fault = proxy.answer(500, HTML_PAGE, path="/stats")
    services = home.start(ready=False)
    wait_until(lambda: len(fault.hits) >= 3)
    assert services.status()["relay"]["mirror_events"] == 4
    assert (services.is_ready(), proxy.seen("POST")) == (False, [])
    proxy.heal()
    assert_served_once(relay, home, newcomers)


@pytest.mark.parametrize("skew", [3600, -8 * 86400])
def test_with_a_wrong_clock_we_warn_and_use_the_relays(relay, home, skew):
    early = join(relay, 1)
    services = home.start(program=program("skew", skew))
    assert_served_once(relay, home, early + join(relay, 1))
    assert len(services.logs("our clock is off")) == 1
    assert services.status()["relay"]["clock_skew"] == pytest.approx(skew, abs=10)
    assert services.metric("relay_errors_total") == 0
    for task in relay.events(50):
        assert task["created_at"] == pytest.approx(task["received_at"], abs=10)
        deadline = task["body"]["constraints"]["deadline_unix"]
        assert deadline == pytest.approx(task["created_at"] + 6 * 3600, abs=1)
