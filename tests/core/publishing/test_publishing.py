"""The relay, or something on the way to it, mishandles what we publish."""

import threading
import time

import pytest

from tests.support.agents import Actor
from tests.support.fault_checks import answer_all, assert_paid_once, assert_served_once, join
from tests.support.proxy import HTML_PAGE, Reply
from tests.support.relay import LIMITS_LIFTED, Relay
from tests.support.services import QUIET, Home
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def ids_posted(proxy, kind):
    return [r.event["id"] for r in proxy.seen("POST") if r.event["kind"] == kind]


@pytest.mark.parametrize("stream", ["live", "absent"])
def test_an_event_whose_reply_is_lost_is_never_signed_again(relay, home, proxy, stream):
    proxy.stream = stream
    losses = [proxy.lose_reply(kind=kind, times=2) for kind in (0, 4, 50, 53, 54)]
    home.start()
    assert_served_once(relay, home, join(relay, 3))
    assert all(len(loss.hits) == 2 for loss in losses)
    for kind in (50, 53, 54):
        assert len(set(ids_posted(proxy, kind))) == 4


def test_an_event_that_did_not_arrive_is_resent_byte_for_byte_after_a_restart(relay, home, proxy):
    fault = proxy.hang_up(kind=50)
    services = home.start()
    newcomers = join(relay, 1)
    wait_until(lambda: len(fault.hits) >= 2)
    services.kill()
    proxy.heal()
    home.start()
    assert_served_once(relay, home, newcomers)
    assert len({request.body for request in fault.hits}) == 1
    assert newcomers[0].tasks()[0]["id"] == fault.hits[0].event["id"]


def test_a_task_that_went_stale_in_the_outbox_is_replaced(relay, home, proxy):
    home.configure({"requester.deadline": "4s"})
    fault = proxy.answer(503, kind=50)
    services = home.start()
    newcomers = join(relay, 1)
    wait_until(lambda: services.metric("outbox_dropped_total"), "the task to go stale")
    services.stop()
    stale = fault.hits[0].event
    home.configure({"requester.deadline": "6h"})
    wait_until(
        lambda: relay.http.get("/health").json()["time"] > fault.hits[-1].event["created_at"] + 4
    )
    proxy.heal()
    home.start()
    assert_served_once(relay, home, newcomers)
    (task,) = newcomers[0].tasks()
    assert task["id"] != stale["id"]
    assert task["body"]["constraints"]["deadline_unix"] > task["created_at"] + 3600


def test_a_stale_task_that_is_still_on_its_way_is_not_replaced(relay, home, proxy):
    """A gateway gives up on the request, and yet the relay gets it a moment later."""
    home.configure({"requester.deadline": "2s", "requester.grace": "1h"})
    late = []

    def give_up_but_deliver_later(request):
        timer = threading.Timer(2.5, proxy.forward, [request])
        timer.start()
        late.append(timer)
        return Reply(502, HTML_PAGE)

    newcomer = Actor(relay)
    proxy.intercept(give_up_but_deliver_later, kind=50, times=1)
    proxy.answer(502, HTML_PAGE, when=lambda r: late and r.body == first_task().body)

    def first_task():
        return next(r for r in proxy.seen("POST") if r.event["kind"] == 50)

    home.start()
    newcomer.join()
    wait_until(lambda: late)[0].join()
    Actor(relay).join().await_task()
    assert [task["id"] for task in newcomer.tasks()] == [first_task().event["id"]]


def test_a_pass_that_waited_is_dropped_when_a_stranger_has_taken_the_task(relay, home, proxy):
    fault = proxy.answer(503, kind=53)
    home.start()
    newcomer = Actor(relay).join()
    task = newcomer.await_task()
    newcomer.answer(task)
    wait_until(lambda: fault.hits)
    thief = Actor(relay)
    thief.answer(task, at=task["created_at"] - 5)
    wait_until(lambda: "failed" in fault.hits[-1].event["content"], "a new verdict")
    proxy.heal()

    newcomer.answer(newcomer.await_task(2))
    wait_until(lambda: relay.balance(newcomer.id) == 9)
    wait_until(lambda: relay.verdicts(task["id"]), "the verdict that backed off")
    assert (relay.verdicts(task["id"]), relay.balance(thief.id)) == (["failed"], 0)


def test_a_pass_signed_behind_a_slow_request_is_decided_again(relay, home, proxy):
    services, released = home.start(), threading.Event()
    (*ahead, behind), thief = join(relay, 2), Actor(relay)
    task = behind.await_task()

    def hold(request):
        released.wait(9)
        return proxy.forward(request)

    slow = proxy.intercept(hold, kind=53, times=1)
    answer_all(ahead)
    wait_until(lambda: slow.hits, "the slow request")
    behind.answer(task)
    wait_until(lambda: services.metric("outbox_events", service="verifier") == 2, "the next pass")
    signed = time.monotonic()
    thief.answer(task, at=task["created_at"] - 5)
    behind.await_task(2)
    wait_until(lambda: time.monotonic() > signed + 0.05, "the decision to age")
    released.set()

    wait_until(lambda: relay.announcements(task["id"]), "the refund")
    assert (relay.verdicts(task["id"]), relay.balance(thief.id)) == (["failed"], 0)


def test_a_key_alone_on_the_relay_has_two_requests_under_way(relay, home, proxy):
    newcomers, released, held = join(relay, 30), threading.Event(), []

    def hold_the_later_ones(request):
        if len(ids_posted(proxy, 50)) > 20:
            held.append(request)
            released.wait(60)
        return proxy.forward(request)

    proxy.intercept(hold_the_later_ones, kind=50)
    services = home.start()
    wait_until(lambda: len(held) == 2, "two requests under way")
    assert not services.logs("publishing failed")  # the second did not wait for a time-out
    released.set()
    assert_served_once(relay, home, newcomers)


def test_a_frozen_network_makes_us_unready_until_it_thaws(tmp_path):
    sovereign = Actor()
    with (
        Relay(tmp_path / "relay", LIMITS_LIFTED, {"ANP2_SOVEREIGN_PUBKEYS": sovereign.id}) as relay,
        Home(tmp_path / "home", relay.url, QUIET) as home,
    ):
        sovereign.relay = relay
        newcomers = join(relay, 3)
        freeze = sovereign.publish(30, {"act": "freeze_network", "reason": "a drill"})
        services = home.start(ready=False)
        wait_until(lambda: "cannot publish: unavailable" in services.get("/readyz").text)
        assert not services.is_ready()
        assert services.get("/healthz").status_code == 200

        thaw = {"act": "unfreeze", "reason": "it is over"}
        sovereign.publish(30, thaw, at=freeze.created_at + 1)
        assert_served_once(relay, home, newcomers)
        assert services.is_ready()


@pytest.mark.parametrize(
    ("retry_after", "least_pause"), [("3", 3), (None, 1.4), ("-1", 1.4), ("0.01", 1.4)]
)
def test_a_429_pauses_the_whole_key(relay, home, proxy, retry_after, least_pause):
    newcomers = join(relay, 5)
    fault = proxy.answer(
        429, headers=retry_after and {"retry-after": retry_after}, kind=50, times=1
    )
    home.start()
    assert_served_once(relay, home, newcomers)
    ours = [r for r in proxy.seen("POST") if r.event["agent_id"] == home.issuer]
    refused_at = fault.hits[0].at
    during_the_pause = [r for r in ours if refused_at < r.at < refused_at + least_pause]
    assert len(during_the_pause) <= 1  # the one that was under way beside it


def test_a_relay_with_a_lower_limit_than_ours_gets_no_retry_storm(tmp_path):
    limits = {"RATE_LIMIT_MAX_EVENTS": 8, "RATE_LIMIT_WINDOW_SEC": 2}
    with Relay(tmp_path / "relay", limits) as relay, Home(tmp_path, relay.url, QUIET) as home:
        newcomers = join(relay, 8)
        services = home.start()
        assert_served_once(relay, home, newcomers)
        assert 0 < services.metric("relay_errors_total", cause="rate_limited") <= 12


@pytest.mark.parametrize("status", [200, 400, 500])
def test_an_html_page_in_place_of_a_receipt_is_not_taken_for_one(relay, home, proxy, status):
    faults = [proxy.answer(status, HTML_PAGE, kind=kind, times=1) for kind in (0, 50, 53, 54)]
    services = home.start()
    assert_served_once(relay, home, join(relay, 2))
    assert services.metric("relay_errors_total", operation="publish") == len(faults)


@pytest.mark.parametrize("status", [400, 422, 403, 500])
def test_an_event_that_is_always_refused_blocks_no_other(relay, home, proxy, status):
    unlucky = Actor(relay).join()
    fault = proxy.refuse(unlucky.id, status)
    services = home.start(ready=False)
    wait_until(lambda: len(fault.hits) >= 2)
    others = join(relay, 5)
    assert_served_once(relay, home, others)
    assert not unlucky.tasks()
    wait_until(lambda: services.status()["services"]["requester"]["reasons"].get("relay_refused"))

    proxy.heal()
    answer_all([unlucky])
    wait_until(lambda: relay.balance(unlucky.id) == 9)
    assert len(unlucky.tasks()) == 1


def raise_work(relay, bits):
    relay.kill()
    relay.constants["PIP_002_MIN_BITS"] = bits
    relay.start()


def test_we_follow_the_relay_when_it_raises_its_proof_of_work(relay, home, monkeypatch):
    services = home.start()
    early = join(relay, 1)
    answer_all(early)
    raise_work(relay, 15)
    monkeypatch.setitem(Actor.__init__.__kwdefaults__, "bits", 15)
    later = join(relay, 3)
    answer_all(later)
    assert_paid_once(relay, home, early + later)
    assert ["pow", "15"] in later[0].tasks()[0]["tags"]
    assert services.status()["services"]["requester"]["pow_bits"] == 15


def test_work_beyond_our_limit_is_reported_while_verdicts_go_on(relay, home):
    home.configure({"relay.max_pow_bits": 13})
    services = home.start()
    early = Actor(relay).join()
    task = early.await_task()
    wait_until(lambda: len(relay.events(0)) == len(relay.events(4)) == 3, "everyone's profile")
    # If the relay stopped before confirming this task, its resend would be refused for a moment.
    wait_until(lambda: task["id"] in (line["id"] for line in services.logs("published")))
    raise_work(relay, 14)
    late = Actor(relay, bits=14).join()
    wait_until(lambda: "requester is stuck" in services.get("/readyz").text)
    assert not services.is_ready()
    assert services.logs("relay.max_pow_bits")
    early.answer(task)
    wait_until(lambda: relay.balance(early.id) == 9)

    raise_work(relay, 12)
    answer_all([late])
    assert_paid_once(relay, home, [early, late])
    assert services.is_ready()
