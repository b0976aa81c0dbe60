"""Catching up with a log that has no cursor."""

import json
import threading
import time

import pytest
from attrs import evolve

from seeds.core.relay.large_events import MAX_KEPT_BYTES
from tests.support.agents import DEMO, Actor
from tests.support.fault_checks import answer_all, assert_paid_once, assert_served_once, join
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

DAY = 86400


def chatter(count, at, step=0, size=0):
    """Replies of one author, `step` seconds apart. We mirror them and have nothing to do."""
    author = Actor()
    return [author.sign(2, f"{n:0{size}}", at=at - n * step) for n in range(count)]


def pages(proxy):
    return proxy.seen("GET", "/events")


def await_sweeps(proxy, count):
    target = len(proxy.seen(path="/health")) + count
    wait_until(lambda: len(proxy.seen(path="/health")) >= target, "more sweeps")


def test_backdated_and_postdated_events_from_while_we_were_down_are_found(relay, home):
    services = home.start()
    answered_late = Actor(relay).join()
    task = answered_late.await_task()
    services.stop()
    answered_late.answer(task, at=time.time() - 6 * DAY)
    newcomers = [Actor(relay, skew=skew).join() for skew in (-6 * DAY, 299)]
    home.start()
    answer_all(newcomers)
    assert_paid_once(relay, home, [answered_late, *newcomers])
    assert relay.balance(home.issuer) == -40


def test_a_backdated_event_that_the_stream_missed_is_found(relay, home, proxy):
    proxy.stream = "ping-only"
    home.start()
    newcomer = Actor(relay, skew=-6 * DAY).join()
    answer_all([newcomer], timeout=15)
    proxy.heal()
    assert_paid_once(relay, home, [newcomer])


def test_a_backlog_of_many_pages_is_read_whole_and_then_idling_costs_nothing(relay, home, proxy):
    now = time.time()
    backlog = chatter(4500, now, step=0.3)
    relay.load(backlog)
    newcomers = [Actor(relay).join(at=now - age) for age in (0, 300, 600, 1200, 1500)]
    for event in backlog[:3]:  # the default view would leave these out of a page
        for _ in range(3):
            Actor(relay).flag(event.id)
    services = home.start()
    assert_served_once(relay, home, newcomers)
    assert services.metric("events_total", kind="2") == len(backlog)

    await_sweeps(proxy, 2)
    idle_from = len(proxy.requests)
    await_sweeps(proxy, 2)
    assert {request.path for request in proxy.requests[idle_from:]} == {"/health"}
    assert services.is_ready()

    services.stop()
    restart_from = len(proxy.requests)
    home.start()
    assert not any(
        backlog[-1].created_at >= int(r.query["since"])
        for r in pages(proxy)
        if r in proxy.requests[restart_from:]
    )
    assert not [r for r in proxy.requests if r.path.endswith("/credit") or "/task/" in r.path]


def test_seven_hundred_newcomers_dated_in_one_second_each_get_one_task(relay, home):
    home.configure({"requester.tasks_per_hour": 1000, "requester.reserve": 0})
    second, crowd = int(time.time()) - 60, [Actor(bits=0) for _ in range(700)]
    relay.load(
        event for actor in crowd for event in (actor.profile(at=second), actor.declare(at=second))
    )
    home.start()
    wait_until(lambda: relay.http.get("/stats").json()["by_kind"].get("50", 0) >= 700, timeout=240)
    sentinel = Actor(relay)
    sentinel.earn()
    reserved = [t[1] for task in relay.events(50) for t in task["tags"] if t[0] == "bootstrap_for"]
    assert sorted(reserved) == sorted(actor.id for actor in [*crowd, sentinel])


def test_a_second_with_more_than_a_page_of_one_kind_is_split_by_author(relay, home):
    home.configure({"requester.tasks_per_hour": 0})
    second, crowd = int(time.time()) - 60, [Actor(bits=0) for _ in range(1100)]
    relay.load(actor.profile(at=second - n % 2) for n, actor in enumerate(crowd))
    relay.load(actor.publish(4, {"cap": DEMO}, at=second) for actor in crowd)
    services = home.start()
    assert services.status()["services"]["requester"]["reasons"]["hourly_budget"] == 1100
    assert services.status()["relay"]["missing_events"] == 0


def test_a_gap_that_cannot_be_fetched_is_reported_and_not_searched_again(relay, home, proxy):
    relay.load(chatter(1200, time.time() - 2 * DAY))
    services = home.start()
    wait_until(lambda: services.status()["relay"]["missing_events"] == 200, "the gap")
    assert services.logs("cannot be fetched")[0]["missing_by_kind"] == {"2": 200}

    searched = len(pages(proxy))
    services.stop()
    services = home.start()
    assert_served_once(relay, home, join(relay, 2))
    await_sweeps(proxy, 2)
    assert all(int(page.query["since"]) > time.time() - DAY for page in pages(proxy)[searched:])
    assert services.status()["relay"]["missing_events"] == 200


def test_a_long_search_of_old_events_does_not_hold_up_a_newcomer(relay, home, proxy):
    services = home.start()
    release = threading.Event()

    def stall(request):
        release.wait(50)
        return proxy.forward(request)

    search = proxy.intercept(stall, when=lambda r: int(r.query.get("as_of", 2**40)) < time.time())
    relay.load(chatter(3000, time.time() - 3 * DAY, step=1))
    wait_until(lambda: search.hits, "the search")
    assert_served_once(relay, home, join(relay, 2))
    proxy.stream = "hangs"
    Actor(relay).join().await_task(timeout=15)
    assert (len(search.hits), services.is_ready()) == (1, True)

    release.set()
    wait_until(lambda: services.metric("events_total", kind="2") == 3000, "the old events")


def test_forged_events_in_an_old_log_are_counted_and_leave_no_gap(relay, home, proxy):
    victim, signature = Actor(), Actor().profile().sig
    relay.load([victim.profile(), evolve(victim.declare(), sig=signature)])
    relay.load([evolve(victim.profile("renamed"), content="{}")])
    services = home.start()
    assert_served_once(relay, home, join(relay, 1))
    for defect in ("bad_signature", "wrong_id"):
        assert services.metric("events_rejected_total", reason=defect) == 1
    assert services.status()["relay"]["missing_events"] == 0
    assert sum(page.query["since"] == "0" for page in pages(proxy)) == 1


def test_a_page_that_is_too_large_is_fetched_in_pieces(relay, home):
    now = time.time()
    newcomers = [Actor(relay).join(at=now - 500)]
    relay.load(chatter(200, now, step=1, size=60000))
    services = home.start()
    assert_served_once(relay, home, newcomers)
    assert services.metric("events_rejected_total", reason="oversized_page") >= 1
    assert services.metric("events_total", kind="2") == 200


def test_one_event_that_is_too_large_for_any_page_hides_no_other(relay, home):
    second = int(time.time()) - 100
    newcomers = [Actor(relay).join(at=second + offset) for offset in (-1, 0, 1)]
    relay.load(chatter(1, second, size=MAX_KEPT_BYTES + 2**20))
    services = home.start()
    assert_served_once(relay, home, newcomers, timeout=150)
    wait_until(lambda: services.status()["relay"]["missing_events"] == 1, "the gap", 150)
    attempts = services.metric("events_rejected_total", reason="oversized_page")
    Actor(relay).earn()
    assert services.metric("events_rejected_total", reason="oversized_page") == attempts


def test_a_page_that_ignores_our_query_is_a_failure_and_not_an_endless_scan(relay, home, proxy):
    newcomers = join(relay, 1)
    cached = [json.loads(event.to_wire()) for event in chatter(1000, time.time(), step=1)]
    ids_only = [{"id": f"{n:064x}"} for n in range(40000)]
    proxy.answer(200, [7] * 1000, method="GET", path="/events")
    proxy.answer(200, ids_only, method="GET", path="/events", times=1)
    proxy.answer(200, cached, method="GET", path="/events", times=2)
    services = home.start(ready=False)
    wait_until(lambda: len(services.logs("waiting for the relay")) >= 3)
    assert len(pages(proxy)) < 10
    proxy.heal()
    assert_served_once(relay, home, newcomers)
