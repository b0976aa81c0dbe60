"""The exact edges of the pure decisions."""

import pytest
from attrs import evolve

from seeds.capabilities import Assessment
from seeds.economy import budget, near_miss
from seeds.economy.budget import DAY, HOUR, Issuance
from seeds.economy.facts import Agent, Hidden, Thread
from seeds.economy.judging import TaskFacts, decide_task
from seeds.economy.ledger import Account, settle
from seeds.economy.onboarding import AgentFacts, decide_agent
from seeds.economy.outcomes import Action
from seeds.economy.reasons import Reason
from seeds.protocol.bodies import Declaration, Delivery, Profile, Request, Verdict
from tests.economy.builders import NOW, policy, record
from tests.support.agents import DEMO


def task(at=NOW, results=(), verdicts=(), newcomer="newcomer"):
    request = record("issuer", Request(DEMO, 10, at + 600, newcomer, not newcomer), at)
    thread = Thread(evolve(request, id=f"{at:064x}"), [], list(results), list(verdicts))
    return settle(thread, "treasury")


def decide(bootstraps, now):
    profile = record("newcomer", Profile("name", ""))
    declaration = record("newcomer", Declaration([DEMO], "", ""))
    facts = AgentFacts(Agent("newcomer", profile, [declaration], None), bootstraps, {})
    return decide_agent(facts, policy(), now)


@pytest.mark.parametrize(
    ("limit", "window", "reason"),
    [("tasks_per_hour", HOUR, Reason.HOURLY_BUDGET), ("tasks_per_day", DAY, Reason.DAILY_BUDGET)],
)
@pytest.mark.parametrize(("unconfirmed", "frees_first"), [(0, NOW), (1, NOW + 7)])
def test_a_spent_budget_opens_the_second_after_a_task_leaves_the_window(
    limit, window, reason, unconfirmed, frees_first
):
    issued, rules = Issuance(False, [NOW, NOW + 7], unconfirmed, 0), policy(**{limit: 2})
    held = budget.hold_up(issued, rules, frees_first + window + 0.9, reserved=True)
    assert (held.reason, held.due) == (reason, frees_first + window + 1)
    assert budget.hold_up(issued, rules, held.due, reserved=True) is None
    assert budget.hold_up(issued, rules, NOW + 7, reserved=False) is None


@pytest.mark.parametrize("reserved", [True, False])
def test_the_last_reward_may_reach_max_supply_but_not_pass_it(reserved):
    issued = Issuance(False, [], 0, committed=90)
    assert budget.hold_up(issued, policy(max_supply=100), NOW, reserved=reserved) is None
    held = budget.hold_up(issued, policy(max_supply=99), NOW, reserved=reserved)
    assert held.reason is Reason.MAX_SUPPLY


@pytest.mark.parametrize(
    ("name", "is_near"),
    [
        ("transform.text.demo.v1", True),
        ("Transform.Text.Demo", True),
        ("transform_text_demo", True),
        ("Text translation demo", True),
        ("transform.text", True),
        ("tranform.txt.demo", True),
        ("transform.text.uppercase", False),
        ("summarize.text.simple", False),
        ("demo", False),
        ("", False),
    ],
)
def test_a_misspelt_capability_is_told_from_a_different_one(name, is_near):
    assert near_miss.intended([name], [DEMO]) == (DEMO if is_near else None)


def test_an_unanswered_task_is_replaced_the_second_after_its_grace():
    waiting = decide([task()], NOW + 660.9)
    assert (waiting.reason, waiting.due) == (Reason.AWAITING_RESULT, NOW + 661)
    assert decide([task()], waiting.due).reason is Reason.RETRY
    assert decide([task()] * 3, waiting.due).reason is Reason.OUT_OF_ATTEMPTS


@pytest.mark.parametrize(("spoils", "delay"), [(2, 5), (3, 15), (4, 45), (9, 10935)])
def test_each_spoiled_task_after_the_first_waits_longer(spoils, delay):
    spoiled = [task(results=[record("stranger", Delivery())])]
    assert decide(spoiled, NOW).reason is Reason.SPOILED
    cooling = decide(spoiled * spoils, NOW + delay - 0.1)
    assert (cooling.reason, cooling.due) == (Reason.COOLING_OFF, NOW + delay)
    assert decide(spoiled * spoils, cooling.due).reason is Reason.SPOILED
    assert decide(spoiled * 10, NOW + DAY).reason is Reason.OUT_OF_TASKS


@pytest.mark.parametrize(
    ("seen_after", "failed_after", "reason"),
    [(600, 700, Reason.SPOILED), (700, 600, Reason.SPOILED), (601, 601, Reason.RETRY)],
)
def test_a_strangers_result_dated_ahead_of_the_deadline_uses_no_attempt(
    seen_after, failed_after, reason
):
    result = evolve(record("stranger", Delivery(), NOW + 700), seen_at=NOW + seen_after)
    failed = record("verifier", Verdict("failed", []), NOW + failed_after)
    assert decide([task(results=[result], verdicts=[failed])], NOW + 700).reason is reason


def test_an_answered_keepalive_holds_up_the_next_until_judged_even_if_flags_hide_the_verdict():
    def due(*verdicts):
        last = task(results=[record("stranger", Delivery())], verdicts=verdicts, newcomer=None)
        return budget.keepalive_due(last.thread.task, last, policy())

    failed = record("verifier", Verdict("failed", []))
    assert due() is None
    assert NOW + HOUR <= due(failed) < NOW + 3 * HOUR
    assert due(evolve(failed, hidden=Hidden.FLAGGED)) == due(failed)


@pytest.mark.parametrize(
    ("seen_after", "supply_exceeded", "reason", "action"),
    [
        (661, True, Reason.MAX_SUPPLY, Action.FAIL),
        (660, True, Reason.CHECK_PASSED, Action.PASS),
        (661, False, Reason.CHECK_PASSED, Action.PASS),
    ],
)
def test_a_strangers_pass_of_a_backdated_answer_is_voided_only_above_max_supply(
    seen_after, supply_exceeded, reason, action
):
    result = evolve(record("provider", Delivery()), seen_at=NOW + seen_after)
    paid = task(results=[result], verdicts=[record("friend", Verdict("passed", []))], newcomer=None)
    facts = TaskFacts(paid, (), Account(), supply_exceeded, check=Assessment(True, 1, ()))
    outcome = decide_task(facts, policy(), NOW + HOUR)
    assert (outcome.reason, outcome.action) == (reason, action)
