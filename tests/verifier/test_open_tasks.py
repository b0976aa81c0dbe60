"""Tasks by anyone who is not an issuer."""

import pytest

from tests.support.agents import DEMO
from tests.support.model import with_model
from tests.support.network import BAD, GOOD, ago
from tests.support.waiting import wait_until

PASSED = "passed: check_passed"


def commission(net, requester, amount, provider=None, **options):
    task = requester.request(amount, **options).id
    (provider or net.actor()).result(task, GOOD)
    return task


def test_a_strangers_bootstrap_for_binds_nobody_and_leaves_the_task_to_its_buyer(net):
    requester, named, provider = net.actor(), net.actor(), net.actor()
    task = commission(net, requester, 20, provider, tags=[("bootstrap_for", named.id)])
    net.drain()
    assert net.verdicts(task) == []
    requester.verdict(task, "passed")
    net.await_announcement(task, "release")
    assert net.balances(requester, named, provider) == [-20, 0, 18]


def test_a_wrong_answer_is_failed_and_refunded(net):
    requester, provider = net.actor(), net.actor()
    task = requester.request().id
    provider.result(task, BAD)
    net.await_announcement(task, "refund")
    assert net.verdicts(task) == ["failed: check_failed"]
    assert net.balances(requester, provider) == [0, 0]


@pytest.mark.parametrize(("has_standing", "limit"), [(False, 50), (True, 500)])
def test_a_requester_may_spend_down_to_its_overdraft_and_no_further(net, has_standing, limit):
    requester = net.actor()
    if has_standing:
        requester.earn()
    (balance,) = net.balances(requester)
    last = commission(net, requester, balance + limit)
    net.await_announcement(last, "release")
    too_many = commission(net, requester, 1)
    net.drain()
    assert net.verdicts(too_many) == []
    assert net.balances(requester) == [-limit]


def test_tasks_answered_at_once_cannot_share_one_overdraft(fresh):
    requester = fresh.actor()
    for _ in range(10):
        commission(fresh, requester, 20)
    fresh.start().drain()
    assert fresh.standing("tasks", "overdraft") == 8
    assert fresh.balances(requester) == [-40]


def test_a_task_held_for_overdraft_is_judged_once_its_requester_has_earned(net):
    requester, provider = net.actor(), net.actor()
    task = commission(net, requester, 100, provider)
    net.drain()
    assert net.verdicts(task) == []
    requester.earn()
    net.await_announcement(task, "release")
    assert net.balances(requester, provider) == [-91, 90]


@pytest.mark.parametrize("amount", [10**9, "1000000000", 1e9, 10**400])
def test_a_friends_task_of_a_billion_credits_gets_no_verdict(net, amount):
    requester, friend = net.actor(), net.actor()
    requester.earn()
    task = commission(net, requester, amount, friend)
    net.drain()
    assert net.verdicts(task) == net.relay.announcements(task) == []
    assert net.balances(requester, friend) == [9, 0]


def test_a_task_that_is_not_in_credit_gets_a_verdict_and_no_announcement(net):
    requester, provider = net.actor(), net.actor()
    task = commission(net, requester, 10**9, provider, method="lightning")
    net.drain()
    assert (net.verdicts(task), net.relay.announcements(task)) == ([PASSED], [])
    assert net.balances(requester, provider) == [0, 0]


@pytest.mark.parametrize("capability", ["paint.fence", "format.json.prettify"])
def test_a_capability_that_is_unknown_or_not_switched_on_waits_for_the_buyer(net, capability):
    requester, provider, before = net.actor(), net.actor(), net.standing("tasks", "awaiting_buyer")
    task = commission(net, requester, 10, provider, capability=capability)
    net.drain()
    assert net.verdicts(task) == net.relay.announcements(task) == []
    assert net.standing("tasks", "awaiting_buyer") == before + 1
    assert net.balances(requester, provider) == [0, 0]


@pytest.mark.parametrize("output", [BAD, GOOD])
def test_a_result_that_takes_the_place_of_the_one_we_passed_fails_the_task(net, output):
    requester, provider, thief = net.actor(), net.actor(), net.actor()
    task = commission(net, requester, 50, provider)
    net.await_announcement(task, "release")
    thief.result(task, output, at=ago(3600))
    net.await_announcement(task, "refund")
    assert net.balances(requester, provider, thief) == [0, 0, 0]
    assert net.verdicts(task) == ["passed: check_passed", "failed: wrong_payee"]


def test_a_provider_that_sends_its_result_twice_stays_paid(net):
    requester, provider = net.actor(), net.actor()
    task = commission(net, requester, 10, provider)
    net.await_announcement(task, "release")
    provider.result(task, GOOD, at=ago(5))
    net.drain()
    assert net.balances(requester, provider) == [-10, 9]


def test_a_dispute_is_announced_as_a_refund_and_left_to_its_parties(net):
    requester, stranger = net.actor(), net.actor()
    task = commission(net, requester, 10)
    net.await_announcement(task, "release")
    dispute = stranger.verdict(task, "failed")
    net.await_announcement(task, "refund")
    assert net.balances(requester) == [0]
    stranger.revoke(dispute.id)
    net.await_announcement(task, "release")
    assert net.verdicts(task) == [PASSED]
    assert net.balances(requester) == [-10]


@pytest.mark.parametrize(("accepted", "balance"), [(True, 9), (False, 0)])
def test_a_cancel_does_not_cheat_a_provider_that_had_accepted(net, accepted, balance):
    requester, provider = net.actor(), net.actor()
    task = requester.request(at=ago(10)).id
    if accepted:
        provider.publish(51, {"task_id": task}, [("e", task, "root")], at=ago(5))
    requester.publish(55, {"task_id": task}, [("e", task, "root")])
    provider.result(task, GOOD)
    net.drain()
    assert len(net.verdicts(task)) == 1
    assert net.balances(provider) == [balance]


def buy(buyer, text, **constraints):
    reward = {"amount": 5, "payment_method": "anp2_credit"}
    content = {"cap": DEMO, "input": {"text": text}, "reward": reward, "constraints": constraints}
    return buyer.publish(50, content).id


@pytest.mark.slow
def test_a_buyer_does_not_pay_for_an_echo_or_an_error(fresh, model_folder):
    fresh.start(env=with_model(model_folder))
    french, english = "Où est la gare, s'il vous plaît ?", "Where is the station, please?"
    buyer, seller = fresh.actor(), fresh.actor()
    for answer in (french.upper(), "[error: not supported]"):
        task = buy(buyer, french, salt=answer)  # The same task twice would have one id.
        seller.result(task, {"text": answer})
        fresh.await_announcement(task, "refund", timeout=90)
        assert fresh.verdicts(task) == ["failed: check_failed"]

    # English needs no translating, so only the buyer can say whether its echo is worth anything.
    task = buy(buyer, english)
    seller.result(task, {"text": english.upper()})
    wait_until(lambda: fresh.standing("tasks", "awaiting_buyer") == 1)
    assert (fresh.verdicts(task), fresh.balances(buyer, seller)) == ([], [0, 0])


def test_an_answer_ahead_of_the_agent_that_accepted_is_not_paid(net):
    accepter, quicker = net.actor(), net.actor()
    task = buy(net.actor(), "bonjour tout le monde")
    accepter.publish(51, {"task_id": task}, [("e", task, "root")])
    quicker.result(task, GOOD)
    net.await_announcement(task, "refund")
    assert (net.verdicts(task), net.balances(quicker)) == (["failed: not_accepted"], [0])


def test_high_stakes_gets_no_verdict_and_low_trust_none_until_it_is_earned(net):
    provider, asks = net.actor(), {"high_stakes": True, "min_provider_trust": 0.01}
    tasks = [buy(net.actor(), "bonjour tout le monde", **{name: asks[name]}) for name in asks]
    for task in tasks:
        provider.result(task, GOOD)
    net.drain_verifier()
    reasons = [net.services.get(f"/explain/{task}").json()["reason"] for task in tasks]
    assert (reasons, net.balances(provider)) == (["high_stakes", "low_trust"], [0])

    net.actor().publish(6, {"target": provider.id, "score": 1.0}, [("p", provider.id)])
    net.await_announcement(tasks[1], "release")
    assert net.verdicts(tasks[0]) == []
