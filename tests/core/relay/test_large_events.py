"""No event that the ledger counts is overlooked, whatever its size and whichever way it comes."""

import threading
import time

import pytest

from tests.support.agents import DEMO, Actor
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

PADDING = ["x"] + ["x" * 1000] * 9000


@pytest.fixture
def proxy(relay, home):
    with Proxy(relay.url) as proxy:
        home.configure({"relay.url": proxy.url})
        yield proxy


def steal(thief, task, padding=PADDING):
    content = {"task_id": task["id"], "output": ""}
    return thief.sign(52, content, [padding, ("e", task["id"])], at=time.time() - 3600)


def assert_only_the_newcomer_is_paid(relay, home, task, newcomer, thief):
    newcomer.answer(newcomer.await_task(2))
    wait_until(lambda: relay.balance(newcomer.id) == 9, "the newcomer's payment")
    assert "passed" not in relay.verdicts(task["id"], home.verifier)
    assert relay.balance(thief.id) == 0


@pytest.mark.parametrize("way", ["stream", "sweep", "restart"])
def test_a_large_backdated_result_gets_no_pass(relay, home, proxy, way):
    proxy.stream = "absent" if way == "sweep" else "live"
    if way == "stream":
        home.configure({"relay.url": relay.url})
    services, newcomer, thief = home.start(), Actor(relay), Actor()
    task = newcomer.join().await_task()
    if way == "restart":
        services.stop()
    relay.post(steal(thief, task))
    newcomer.answer(task)
    if way == "restart":
        services = home.start()
    assert_only_the_newcomer_is_paid(relay, home, task, newcomer, thief)
    assert services.status()["relay"]["missing_events"] == 0


@pytest.mark.parametrize("stream", ["absent", "live"])
def test_a_result_waits_while_the_sweep_looks_for_one_that_the_stream_lost(
    relay, home, proxy, stream
):
    proxy.stream = stream
    services, newcomer, thief = home.start(), Actor(relay), Actor()
    task, found = newcomer.join().await_task(), threading.Event()

    def stall(request):
        found.wait(50)
        return proxy.forward(request)

    search = proxy.intercept(stall, when=lambda r: int(r.query.get("as_of", 2**40)) < time.time())
    relay.load([steal(thief, task, padding=["x"])])  # This is not broadcast.
    if stream == "live":
        proxy.inject(b'data: {"id": "cut short\n\n')
        wait_until(lambda: services.metric("events_rejected_total", reason="broken_frame"))
    # An answer that came just after the relay's count would make up the number of results.
    wait_until(lambda: search.hits, "the search")
    newcomer.answer(task)
    Actor(relay).join().await_task()  # Whatever came before this sign-up has been read.
    assert relay.verdicts(task["id"]) == []
    found.set()
    assert_only_the_newcomer_is_paid(relay, home, task, newcomer, thief)


def test_large_events_of_every_kind_count_as_they_do_in_the_ledger(relay, home):
    services, buyer, seller, judge = home.start(), *(Actor(relay) for _ in range(3))
    padding = PADDING[:1200]
    tasks = [buyer.request(amount, capability="other") for amount in (1, 2, 4, 8, 16)]
    results = [seller.result(task.id, "done") for task in tasks[:4]]
    for task in tasks[:3]:
        judge.verdict(task.id, "passed")
    judge.publish(53, {"task_id": tasks[3].id, "verdict": "passed"}, [padding])
    seller.publish(9, {}, [("e", results[0].id, *padding)])
    for _ in range(3):
        Actor(relay).publish(7, {"category": "spam"}, [padding, ("e", results[1].id)])
    buyer.publish(55, {"task_id": tasks[4].id}, [padding])

    def agrees(process):
        return process.get(f"/explain/{tasks[4].id}").json().get("state") == "cancelled" and (
            process.get(f"/explain/{seller.id}").json()["balance"] == 12
        )

    assert (relay.balance(seller.id), relay.credit(buyer.id)["locked"]) == (12, 3)
    wait_until(lambda: agrees(services), "the same ledger from the stream")
    services.stop()
    (home.state / "mirror.db").unlink()
    assert agrees(home.start())


def test_a_large_task_and_result_are_looked_up_for_their_check(relay, home):
    buyer, seller = Actor(relay), Actor(relay)
    asked = {"cap": DEMO, "input": {"text": "merci"}}
    asked["reward"] = {"amount": 10, "payment_method": "anp2_credit"}
    task = Actor(seed=buyer.seed, bits=0).sign(50, asked, [PADDING])
    relay.load([task])
    home.start().stop()  # The content of a task is kept in memory only.
    home.start()
    seller.publish(52, {"task_id": task.id, "output": "thank you"}, [PADDING])
    wait_until(lambda: relay.balance(seller.id) == 9, "the payment")
