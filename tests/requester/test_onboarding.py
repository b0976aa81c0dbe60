"""The TaskRequester's table: who gets a task, and when it gets another."""

import pytest

from tests.support.agents import DEMO
from tests.support.network import BAD, DAY, GOOD, LIFETIME, Past, ago
from tests.support.waiting import wait_until

GRACE = 60


def steal(net, task):
    thief = net.actor()
    thief.answer(task)
    net.await_announcement(task["id"], "refund")
    return thief


def test_an_open_task_is_not_doubled_however_often_the_newcomer_declares(net):
    newcomer = net.actor().join(at=ago(10))
    newcomer.await_task()
    newcomer.join(at=ago(5)).join()
    net.drain()
    assert len(newcomer.tasks()) == 1
    assert net.balances(newcomer) == [0]


def test_a_paid_newcomer_gets_nothing_more_whatever_it_publishes(net):
    newcomer = net.actor().join(at=ago(10))
    task = net.complete(newcomer, 1)
    newcomer.declare("something.else", at=ago(5))
    newcomer.join()
    newcomer.result(task["id"], BAD, at=ago(-5))
    net.drain()
    assert len(newcomer.tasks()) == 1
    assert net.verdicts(task["id"]) == ["passed: check_passed"]
    assert net.balances(newcomer) == [9]


def test_only_the_latest_declaration_counts_and_it_must_match_exactly(net):
    moved_on, misspelt, nameless = net.actor(), net.actor(), net.actor()
    moved_on.declare(at=ago(10))
    moved_on.declare("something.else")
    moved_on.profile()
    misspelt.join(DEMO.upper())
    nameless.declare()
    net.drain()
    assert moved_on.tasks() == misspelt.tasks() == nameless.tasks() == []
    misspelt.declare(at=ago(-1))
    net.complete(misspelt, 1)
    assert net.balances(moved_on, misspelt, nameless) == [0, 9, 0]


def test_an_answered_task_waits_for_its_verdict_however_old(fresh):
    newcomer = fresh.actor().join()
    task = fresh.reserve(newcomer, at=ago(DAY))
    newcomer.result(task, GOOD, at=ago(DAY - 60))
    fresh.start(command="requester").drain_requester()
    assert fresh.standing("agents", "awaiting_verdict") == 1

    fresh.start(command="verifier").await_announcement(task, "release")
    assert len(newcomer.tasks()) == 1
    assert fresh.balances(newcomer) == [9]


def test_a_task_is_issued_again_once_deadline_and_grace_have_passed(net):
    newcomer, issued_at = net.actor(), ago(LIFETIME + GRACE - 2)
    net.reserve(newcomer, at=issued_at)
    retry = net.complete(newcomer.join(), 2)
    assert retry["created_at"] > issued_at + LIFETIME + GRACE
    assert net.balances(newcomer) == [9]


def test_a_wrong_answer_earns_another_task(net):
    newcomer = net.actor().join()
    newcomer.result(newcomer.await_task()["id"], BAD)
    net.complete(newcomer, 2)
    assert net.balances(newcomer) == [9]


def test_three_wrong_answers_use_up_the_attempts(net):
    newcomer, before = net.actor().join(), net.standing("agents", "out_of_attempts")
    for attempt in (1, 2, 3):
        task = newcomer.await_task(attempt)
        newcomer.result(task["id"], BAD)
    net.await_announcement(task["id"], "refund")
    newcomer.declare(at=ago(-1))
    net.drain()
    assert len(newcomer.tasks()) == 3
    assert net.standing("agents", "out_of_attempts") == before + 1
    assert net.balances(newcomer) == [0]


@pytest.mark.slow
def test_silence_uses_up_the_attempts_and_releases_every_lock(fresh):
    limits = {"requester.deadline": "2s", "requester.grace": "0s", "requester.max_attempts": 2}
    newcomer = fresh.start(limits).actor().join()
    wait_until(lambda: fresh.standing("agents", "out_of_attempts") == 1)
    assert len(newcomer.tasks()) == 2
    assert fresh.services.metric("tasks_issued_total", reason="retry") == 1
    wait_until(lambda: fresh.relay.credit(fresh.home.issuer)["locked"] == 0)
    assert fresh.relay.balance(fresh.home.issuer) == 0


@pytest.mark.slow
def test_spoiled_tasks_use_no_attempt_cool_off_and_stop_at_max_tasks(fresh):
    fresh.start({"requester.max_attempts": 1, "requester.max_tasks": 3})
    lucky, unlucky = fresh.actor().join(), fresh.actor().join()
    thieves = [steal(fresh, newcomer.await_task(1)) for newcomer in (lucky, unlucky)]
    fresh.drain()
    assert len(lucky.tasks()) == len(unlucky.tasks()) == 2

    thieves += [steal(fresh, newcomer.await_task(2)) for newcomer in (lucky, unlucky)]
    third = fresh.complete(lucky, 3)
    assert third["created_at"] >= lucky.tasks()[1]["created_at"] + 5
    thieves.append(steal(fresh, unlucky.await_task(3)))
    assert fresh.standing("agents", "out_of_tasks") == 1
    assert fresh.services.metric("tasks_issued_total", reason="spoiled") == 4
    assert fresh.balances(lucky, unlucky, *thieves) == [9, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(("spoils", "delay"), [(3, 15), (5, 135)])
def test_the_delay_grows_with_each_spoiled_task(net, spoils, delay):
    newcomer, thief, last = net.actor(), net.actor(), ago(delay - 2)
    for at in range(last - spoils + 1, last + 1):
        thief.result(net.reserve(newcomer, at=at), GOOD, at=at)
    task = net.complete(newcomer.join(), spoils + 1)
    assert task["created_at"] >= last + delay
    assert net.balances(newcomer, thief) == [9, 0]


def test_a_strangers_failed_verdict_on_a_right_answer_costs_no_attempt(fresh):
    newcomer = fresh.start({"requester.max_attempts": 1}).actor().join()
    task = fresh.complete(newcomer, 1)
    fresh.actor().verdict(task["id"], "failed")
    fresh.complete(newcomer, 2)
    assert fresh.balances(newcomer) == [9]


def test_lookback_counts_from_the_newest_of_profile_declaration_and_tasks(fresh):
    past = Past()
    stale, new_profile, new_declaration, new_task = actors = [past.actor() for _ in range(4)]
    for actor in actors:
        actor.join(at=ago(9 * DAY))
    new_profile.profile(at=ago(6 * DAY))
    new_declaration.declare(at=ago(6 * DAY))
    fresh.relay.load(past.events)
    fresh.reserve(new_task, at=ago(6 * DAY))
    for actor in actors:
        actor.relay = fresh.relay

    fresh.start().drain()
    assert [len(actor.tasks()) for actor in actors] == [0, 1, 1, 2]
    assert fresh.standing("agents", "too_old") == 1
    stale.declare()
    fresh.complete(stale, 1)
    assert fresh.balances(*actors) == [9, 0, 0, 0]


def test_an_ignored_agent_waits_until_it_is_taken_off_the_list(fresh):
    ignored = fresh.actor().join()
    fresh.former.join()
    fresh.start({"requester.ignore": [ignored.id]}).drain()
    assert ignored.tasks() == []
    assert fresh.standing("agents", "ignored") == 1

    fresh.services.stop()
    fresh.start({"requester.ignore": []}).complete(ignored, 1)
    assert fresh.former.tasks() == []
    assert fresh.balances(ignored, fresh.former) == [9, 0]


def test_a_former_issuers_task_counts_as_a_bootstrap_and_a_strangers_does_not(net):
    veteran, newcomer = net.actor(), net.actor()
    for agent, issuer in ((veteran, net.former), (newcomer, net.actor())):
        task = net.reserve(agent, issuer=issuer)
        agent.result(task, GOOD)
        net.actor().verdict(task, "passed")
        net.drain()
        agent.join()
    net.complete(newcomer, 2)
    assert len(veteran.tasks()) == 1
    assert net.balances(veteran, newcomer) == [9, 18]
