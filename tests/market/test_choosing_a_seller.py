"""A seller's own name for a capability, and the advice that leads buyers and sellers to it."""

import json
import re

import pytest

from tests.market.clients import ECHO, PREVIEW, RIGHT, tag
from tests.support.agents import DEMO
from tests.support.jobs import phrases, write_jobs
from tests.support.network import ago, write_key
from tests.support.residents import Resident
from tests.support.services import QUIET, Home
from tests.support.shell import Operator
from tests.support.waiting import wait_until

WREN = f"{DEMO}.by_wren"


def verdict(net, task_id):
    return wait_until(lambda: net.verdicts(task_id), "our verdict")[0]


def advice_after_an_echo(net, buyer, spoiler):
    spoiler.answer(task := buyer.buy(), ECHO)
    notice = buyer.await_notice(task)
    assert (tag(notice, "hint"), tag(notice, "p")) == (["purchase_spoiled"], [buyer.id])
    return notice["content"][:PREVIEW]


def test_a_client_follows_the_hint_and_buys_beside_the_sample_loop(fresh, clients):
    net = fresh.start()
    (buyer, seller), loop = clients(net, 2), Resident(net.relay)
    buyer.earn(DEMO)
    own_name = re.search(r"such as (\S+by_yourname)", seller.earn(DEMO)["next"])[1]
    own_name = own_name.replace("yourname", "wren")
    seller.declare_capability([{"name": name, "version": "1.0"} for name in (DEMO, own_name)])
    loop.polled = {task["id"] for task in net.relay.events(50)}
    net.drain()

    spoiled = buyer.buy()
    loop.poll()
    preview = buyer.await_notice(spoiled)["content"][:PREVIEW]
    assert (verdict(net, spoiled), buyer.balance()) == ("failed: check_failed", 9)
    (chosen,) = (c for c in buyer.get_capabilities() if f" {c['capability']} " in preview)
    assert (chosen["capability"], "/capabilities" in preview) == (WREN, True)

    bought = buyer.buy(chosen["capability"])
    loop.poll()
    (task,) = seller.query(kinds=[50], topic=own_name)
    seller.translate(task)
    net.await_announcement(bought, "release")
    assert (verdict(net, bought), bought in loop.answered) == ("passed: check_passed", False)
    assert (buyer.balance(), seller.balance(), net.relay.balance(loop.id)) == (4, 14, 0)
    assert Operator(net.home).ask("trades")[0]["capability"] == WREN


@pytest.mark.slow
def test_the_advice_names_the_best_fit_seller_within_the_preview(fresh, clients):
    net = fresh.start()
    buyer, spoiler, banned, other, wordy, novice, proven = clients(net, 7)
    buyer.join(f"{DEMO}.by_buyer")
    spoiler.join(f"{DEMO}.by_spoiler")
    banned.join(f"{DEMO}.by_banned")
    other.join("write.poem.by_other", f"{DEMO}.by_Visit my shop", f"{DEMO}.by_other.v2")
    wordy.join(f"{DEMO}.by_".ljust(81, "w"))
    Operator(net.home).run("ignore", banned.id)
    preview = advice_after_an_echo(net, buyer, spoiler)
    assert "ends in .by_ and the seller's name (see /capabilities)" in preview

    novice.join(longest := f"{DEMO}.by_".ljust(80, "n"))
    assert f" {longest} (see /capabilities)" in advice_after_an_echo(net, buyer, spoiler)
    proven.earn(WREN)
    assert f" {WREN} (see /capabilities)" in advice_after_an_echo(net, buyer, spoiler)


def test_a_sellers_name_is_checked_as_its_capability(net, clients):
    buyer, seller = clients(net, 2)
    seller.answer(wrong := buyer.buy(WREN), ECHO)
    seller.answer(right := buyer.buy(f"{DEMO}.by_7_of_9"), RIGHT)
    assert [verdict(net, wrong), verdict(net, right)] == [
        "failed: check_failed",
        "passed: check_passed",
    ]
    net.drain_verifier()
    assert (seller.balance(), buyer.notices(wrong)) == (5, [])


def test_no_other_suffix_is_checked(net, clients):
    buyer, seller = clients(net, 2)
    suffixes = (".v2", ".by_", ".by_Wren", ".by-wren", "_by_wren", ".by_a.v2", ".by_a.by_b")
    tasks = [buyer.buy(DEMO + suffix) for suffix in (*suffixes, ".by_wren\n", ".by_rené")]
    for task in tasks:
        seller.answer(task, RIGHT)
    for task in tasks:
        assert (tag(buyer.await_notice(task), "hint"), net.verdicts(task)) == (
            ["awaiting_buyer"],
            [],
        )


def test_a_newcomer_with_only_its_own_name_is_paid_under_it_and_gets_no_hint(net, clients):
    alone, both, misspelt = clients(net, 3)
    assert f"such as {DEMO}.by_yourname," in alone.earn(WREN)["next"]
    both.earn(WREN, DEMO)
    misspelt.join("transform.text.dmeo.by_wren")
    net.drain()
    assert [tag(agent.await_task(), "t")[0] for agent in (alone, both)] == [WREN, DEMO]
    assert [(agent.balance(), agent.mentions(2)) for agent in (alone, both)] == [(9, [])] * 2
    assert misspelt.mentions(50) == []


@pytest.mark.slow
def test_a_job_under_a_sellers_name_goes_to_that_seller_and_is_checked(fresh, clients):
    net, op = fresh.start(), Operator(fresh.home)
    (seller, rival), loop = clients(net, 2), Resident(net.relay)
    rival.earn(DEMO)
    seller.earn(DEMO, WREN)
    loop.polled = {task["id"] for task in net.relay.events(50)}
    rows = [(job, text, WREN) for job, text in zip("ab", phrases(2), strict=True)]
    write_jobs(net.home, rows, ("id", "text", "capability"))
    op.run("reload")

    first = seller.await_task("a")
    loop.poll()
    seller.translate(first)
    assert (verdict(net, first["id"]), loop.answered) == ("passed: check_passed", set())
    seller.answer((second := seller.await_task("b"))["id"], {"text": rows[1][1]})
    assert verdict(net, second["id"]) == "failed: check_failed"
    assert (tag(second, "bootstrap_for"), len(rival.mentions(50))) == ([seller.id], 1)
    assert seller.balance() == 18


@pytest.mark.parametrize("tags", [[], [["job", "theirs"]]])
def test_another_issuers_newcomer_keeps_its_payment(net, clients, tags):
    issuer, verifier, newcomer = clients(net, 3)
    task = issuer.buy(amount=10, tags=[["bootstrap_for", newcomer.id], ["p", newcomer.id], *tags])
    newcomer.answer(task, ECHO)  # A first task passes on any plausible text.
    net.drain_verifier()
    verifier.verify_task(task_id=task, verdict="passed", score=1)
    net.drain()
    assert (net.verdicts(task), newcomer.balance(), newcomer.notices(task)) == ([], 9, [])


@pytest.mark.slow
def test_two_issuers_on_one_relay_leave_a_newcomer_both_payments(fresh, clients, tmp_path):
    with Home(tmp_path / "rival", fresh.relay.url, QUIET) as rival:
        for home in (rival, fresh.home):  # Keys that are new to the log would wait for each other.
            for service in ("requester", "verifier"):
                write_key(home.state / f"{service}.key", key := fresh.actor())
                key.profile(at=ago(60))
        other, (newcomer,) = rival.start(), clients(fresh.start(), 1)
        newcomer.join(DEMO)
        wait_until(lambda: len(newcomer.mentions(50)) == 2, "a task from each")
        for task in newcomer.mentions(50):
            text = json.loads(task["content"])["input"]["text"]
            newcomer.answer(task["id"], {"text": text.upper()})
        wait_until(lambda: len(newcomer.mentions(54)) >= 2, "both announcements")
        fresh.drain_verifier()
        assert (newcomer.balance(), other.is_ready()) == (18, True)
