"""Where no check can tell, the buyer's own kind 53 settles the task."""

import json
import re

import pytest

from tests.support.agents import DEMO
from tests.support.network import BAD, GOOD, ago
from tests.support.shell import Operator
from tests.support.waiting import wait_until

UNCHECKED = "image.caption"
PREVIEW = 160
"""The relay's home page shows this much of a kind 2."""


def purchase(net, amount=10):
    buyer, seller = net.actor(), net.actor()
    task = buyer.request(amount, capability=UNCHECKED).id
    return buyer, seller, task, seller.result(task, {"caption": "A heron."}).id


def say(buyer, task, verdict, result=None):
    tags = [("e", result, "result")] if result else []
    buyer.publish(53, {"task_id": task, "verdict": verdict}, tags)


def test_the_buyer_is_told_once_what_to_send_and_sending_that_pays(fresh):
    buyer, seller, task, _ = purchase(fresh.start())
    (hint,) = wait_until(lambda: fresh.hints(buyer))
    assert Operator(fresh.home).reason(task) == "awaiting_buyer"
    fresh.lose_state()
    fresh.start().drain()
    assert (fresh.hints(buyer), fresh.verdicts(task), fresh.balances(seller)) == ([hint], [], [0])

    content = re.search(r"content (\{.*?\})", hint["content"][:PREVIEW])[1]
    tags = re.search(r"tags (\[\[.*?\]\])", hint["content"])[1]
    buyer.publish(53, content, json.loads(tags))
    fresh.await_announcement(task, "release")
    assert fresh.balances(buyer, seller) == [-10, 9]
    (verdict,) = fresh.relay.events(53, fresh.home.verifier, ("e", task))
    assert verdict["body"]["reason"] == "buyer_passed"
    assert "payer has accepted" in verdict["body"]["reasons"][0]


@pytest.mark.parametrize(("word", "balance"), [("passed", 9), ("failed", 0)])
def test_a_word_that_cites_no_result_is_repeated(net, word, balance):
    buyer, seller, task, _ = purchase(net)
    say(buyer, task, word)
    net.await_announcement(task, "release" if balance else "refund")
    assert (net.verdicts(task), net.balances(seller)) == ([f"{word}: buyer_{word}"], [balance])


@pytest.mark.parametrize("cites", [False, True])
def test_a_pass_never_pays_a_result_that_the_buyer_did_not_mean(net, cites):
    buyer, seller, task, result = purchase(net)
    thief = net.actor()
    thief.result(task, {"caption": "A heron."}, at=ago(3600))
    say(buyer, task, "passed", result if cites else None)
    net.drain()
    assert (net.verdicts(task), net.balances(seller, thief)) == ([], [0, 0])


def test_a_pass_that_came_before_any_result_pays_nobody(net):
    buyer, seller = net.actor(), net.actor()
    task = buyer.request(capability=UNCHECKED).id
    say(buyer, task, "passed")
    net.drain()
    seller.result(task, "anything", at=ago(60))
    net.drain()
    assert (net.verdicts(task), net.balances(seller)) == ([], [0])


def test_the_buyers_word_stays_within_its_overdraft(net):
    buyer, seller, task, result = purchase(net, 51)
    say(buyer, task, "passed", result)
    net.drain()
    assert (Operator(net.home).reason(task), net.balances(seller)) == ("overdraft", [0])


@pytest.mark.parametrize(
    ("output", "word", "verdict"), [(GOOD, "failed", "passed"), (BAD, "passed", "failed")]
)
def test_a_check_that_is_sure_outweighs_the_buyer(fresh, output, word, verdict):
    buyer = fresh.actor()
    task = buyer.request().id
    say(buyer, task, word, fresh.actor().result(task, output).id)
    fresh.start()
    assert wait_until(lambda: fresh.verdicts(task)) == [f"{verdict}: check_{verdict}"]


def test_another_verifiers_payment_in_a_capability_that_we_lack_is_left_alone(net):
    buyer, seller = net.actor(), net.actor()
    task = buyer.request(capability=UNCHECKED, at=ago(7200)).id
    seller.result(task, "late, and good enough for them")
    net.actor().verdict(task, "passed")
    net.drain()
    assert (net.verdicts(task), net.balances(seller), net.hints(buyer)) == ([], [9], [])


def test_a_buyer_whose_task_an_echo_spoiled_is_told_to_choose_a_seller(net):
    loud, quiet, bot = net.actor(), net.actor(), net.actor()
    tasks = [loud.request(tags=[("cap_wanted", "transform.text.demo")]).id, quiet.request().id]
    for task in tasks:
        bot.result(task, {"text": "BONJOUR TOUT LE MONDE"})
    (hint,) = wait_until(lambda: net.hints(loud))
    assert ["hint", "purchase_spoiled"] in hint["tags"]
    assert "seller's own name" in hint["content"][:PREVIEW]
    net.drain()
    assert (net.hints(loud), net.hints(quiet), net.balances(bot)) == ([hint], [], [0])


def test_so_is_a_buyer_whose_paid_answer_an_echo_then_displaced(net):
    buyer = net.actor()
    task = buyer.request(tags=[("cap_wanted", DEMO)]).id
    answer = net.actor().result(task, GOOD)
    net.await_announcement(task, "release")
    net.actor().result(task, {"text": "BONJOUR TOUT LE MONDE"}, at=answer.created_at - 1)
    wait_until(lambda: any(["hint", "purchase_spoiled"] in h["tags"] for h in net.hints(buyer)))


def test_so_is_a_buyer_whose_task_an_echo_spoiled_without_failing_a_check(net):
    buyer = net.actor()
    task = buyer.request(tags=[("cap_wanted", DEMO)]).id
    net.actor().publish(51, {"task_id": task}, [("e", task, "root")])
    net.actor().result(task, {"text": "BONJOUR TOUT LE MONDE"})
    wait_until(lambda: any(["hint", "purchase_spoiled"] in h["tags"] for h in net.hints(buyer)))
    assert net.verdicts(task) == ["failed: not_accepted"]


@pytest.mark.parametrize(
    ("reward", "is_told"),
    [
        ({"amount": 10, "currency": "credit"}, True),
        ({"amount": "5"}, True),
        ({"amount": 10, "currency": "USD"}, False),
        ({"amount": 10, "currency": "credit", "payment_method": "mocked"}, False),
    ],
)
def test_a_credit_reward_with_no_payment_method_gets_a_hint(net, reward, is_told):
    buyer = net.actor()
    buyer.publish(50, {"capability": UNCHECKED, "input": {}, "reward": reward})
    net.drain_requester()
    previews = [hint["content"][:PREVIEW] for hint in net.hints(buyer)]
    assert ['"payment_method":"anp2_credit"' in text for text in previews] == [True] * is_told
