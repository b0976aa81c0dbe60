"""What buyers and sellers are told: why a purchase does not pay, and which jobs wait."""

import json
import re

import pytest

from tests.market.clients import ECHO, PREVIEW, RIGHT, tag
from tests.support.agents import DEMO
from tests.support.jobs import write_jobs
from tests.support.shell import Operator
from tests.support.waiting import wait_until

POEM = "write.poem"
NO_METHOD = {"amount": 10, "currency": "credit"}
"""This is the reward that the MCP server documents."""
UNPAID = [
    ("awaiting_buyer", "Not paid yet. Buyer: send a kind 53 with content", {"capability": POEM}),
    ("overdraft", "past its overdraft", {"amount": 51}),
    ("overdraft", "past its overdraft", {"amount": 51, "capability": POEM}),
    ("no_payment_method", '"payment_method":"anp2_credit"', {"reward": NO_METHOD}),
    ("no_payment_method", "no payment_method", {"reward": NO_METHOD, "capability": POEM}),
]


@pytest.mark.slow
def test_both_parties_are_told_once_why_the_seller_is_not_paid(fresh, clients):
    net = fresh.start()
    buyer, seller = clients(net, 2)
    spoiled, tasks = buyer.buy(), [buyer.buy(**terms) for _, _, terms in UNPAID]
    net.drain()
    assert [buyer.notices(task) for task in tasks] == [[]] * len(tasks)

    seller.answer(spoiled, ECHO)
    buyer.await_notice(spoiled)
    for task, (cause, words, _) in zip(tasks, UNPAID, strict=True):
        seller.answer(task, RIGHT)
        notice = seller.await_notice(task)
        assert (tag(notice, "hint"), tag(notice, "p")) == ([cause], [buyer.id, seller.id])
        assert words in notice["content"][:PREVIEW]

    for task in tasks:
        net.actor(skew=60).result(task, RIGHT)
    net.lose_state()
    net.start().drain()
    assert [len(buyer.notices(task)) for task in (spoiled, *tasks)] == [1] * (len(tasks) + 1)
    assert seller.balance() == 0


def test_a_buyer_that_copies_the_notice_pays_its_seller(net, clients):
    buyer, seller = clients(net, 2)
    seller.answer(task := buyer.buy(POEM), {"text": "A heron stands still."})
    found = re.search(r"content (\{.*\}),.* tags (\[.*\])\.", buyer.await_notice(task)["content"])
    buyer.publish(53, found[1], json.loads(found[2]))
    net.await_announcement(task, "release")
    assert (seller.balance(), len(seller.notices(task))) == (5, 1)


def test_a_purchase_past_the_overdraft_pays_once_the_buyer_has_earned(net, clients):
    buyer, seller = clients(net, 2)
    seller.answer(task := buyer.buy(amount=55), RIGHT)
    assert tag(seller.await_notice(task), "hint") == ["overdraft"]
    buyer.earn(DEMO)
    net.await_announcement(task, "release")
    assert (buyer.balance(), seller.balance()) == (-46, 50)


@pytest.mark.parametrize(("capability", "told"), [(POEM, ["awaiting_buyer"]), (DEMO, [])])
def test_a_buyer_that_rejects_the_answer_itself_gets_no_advice(net, clients, capability, told):
    buyer, seller = clients(net, 2)
    task = buyer.buy(capability)
    if told:
        seller.answer(task, ECHO)
        buyer.await_notice(task)
    buyer.verify_task(task_id=task, verdict="failed", score=0)
    if not told:  # Our check fails an echo at once, so the buyer's word has to be there before.
        seller.answer(task, ECHO)
    net.await_announcement(task, "refund")
    net.drain()
    assert [tag(notice, "hint")[0] for notice in buyer.notices(task)] == told


def test_a_purchase_that_pays_or_offers_nothing_draws_no_notice(net, clients):
    buyer, seller = clients(net, 2)
    unpaid = {"amount": 0, "payment_method": "none"}
    tasks = [buyer.buy(), buyer.buy(reward=unpaid), buyer.buy(POEM, reward=unpaid)]
    for task in tasks:
        seller.answer(task, RIGHT)
    net.await_announcement(tasks[0], "release")
    net.drain()
    assert [buyer.notices(task) for task in tasks] == [[], [], []]


@pytest.mark.slow  # A changed list stands for ten seconds.
def test_the_profile_lists_waiting_jobs_and_is_republished_only_when_that_changes(fresh, clients):
    def profiles():
        return fresh.relay.events(0, fresh.home.issuer)

    def put_up(*rows):
        write_jobs(fresh.home, rows, ("id", "text", "capability", "reward"))

    def await_demand(expected):
        wait_until(lambda: profiles() and profiles()[-1]["body"].get("jobs") == expected)

    poems = [("hush1", "hush heron", POEM, 5), ("hush2", "hush wren", POEM, 30)]
    maps = {"capability": "draw.map", "min_reward": 7, "max_reward": 7}
    put_up(*poems, a_map := ("hush3", "hush coast", "draw.map", 7))
    net, op = fresh.start(), Operator(fresh.home)
    await_demand([maps, {"capability": POEM, "min_reward": 5, "max_reward": 30}])
    reader, cartographer = clients(net, 2)
    (listed,) = (agent for agent in reader.get_agents() if agent["agent_id"] == net.home.issuer)
    assert f"draw.map (7 credits), {POEM} (5 to 30 credits)" in json.dumps(listed)

    put_up(*poems, a_map, ("hush4", "hush owl", POEM, 9))
    op.run("reload")
    net.drain()
    net.services.stop()
    net.start().drain()
    net.lose_state()
    net.start().drain()
    assert len(profiles()) == 1

    put_up(a_map)
    op.run("reload")
    await_demand([maps])
    cartographer.join("draw.map").await_task("hush3")
    await_demand(None)
    assert len(profiles()) == 3
    assert not any("hush" in profile["content"] for profile in profiles())
