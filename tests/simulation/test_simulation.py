"""A few seeds of the simulation, and proof that it can fail."""

import math
from collections import Counter

import pytest
from attrs import evolve

from seeds.app import lease
from seeds.capabilities import Assessment
from seeds.capabilities.plugins import CheckRequest
from seeds.core.domain.lanes import TokenBucket
from seeds.core.domain.ledger import Origin
from seeds.core.domain.reasons import TaskReason
from seeds.core.engine.config import LiveConfig
from seeds.core.engine.ingester import Ingester
from seeds.core.store.order_book import OrderBook
from seeds.core.store.records import Records
from seeds.jobs import assignment, index, indexer, offers, states
from seeds.jobs.board import JobBoard
from seeds.requester import facts
from seeds.requester.rules import admission, residents
from seeds.verifier.rules import buyers, entitlement, judging
from tests.simulation.chance import simulate
from tests.simulation.promises import Promise
from tests.simulation.world import LAYOUTS, REAL, Failure


@pytest.mark.slow
def test_the_promises_hold_for_two_days_in_each_of_twelve_worlds():
    seen = sum((simulate(seed).seen for seed in range(12)), Counter())
    exercised = {
        *(f"layout:{layout}" for layout in LAYOUTS),
        *("task:reserved", "task:quiet", "task:open", "hint:not_your_task", "hint:task_stolen"),
        *("verdict:check_failed", "verdict:wrong_payee", "verdict:late"),
        *("announcement:release", "announcement:refund", "paid beside residents"),
        *("fault:new_verifier_key", "fault:new_issuer_key", "fault:other_strictness"),
    }
    assert exercised <= set(seen)
    assert seen["audit"] > 12 * 10


@pytest.mark.slow
def test_the_promises_hold_at_the_real_cadence():
    assert simulate(1, REAL).seen["announcement:release"]


@pytest.mark.slow
def test_a_seed_replays_exactly():
    assert simulate(3) == simulate(3) != simulate(4)


def never_try_again(monkeypatch):
    decide = facts.decide_agent

    def give_up(known, *args):
        outcome = decide(known, *args)
        return evolve(outcome, action=None, lane=None) if known.bootstraps else outcome

    monkeypatch.setattr(facts, "decide_agent", give_up)


def pay_whoever_answers_first(monkeypatch):
    monkeypatch.setattr(entitlement, "not_entitled", lambda *_: None)


def pass_every_result(monkeypatch):
    monkeypatch.setattr(CheckRequest, "run", lambda *_: Assessment(True, 1.0, ()))


def allow_one_task_over_budget(monkeypatch):
    monkeypatch.setattr(
        admission, "TokenBucket", lambda window, n, *rate: TokenBucket(window, n + 1, *rate)
    )


def forget_past_hints(monkeypatch):
    agent = Records.agent

    def without_hints(*args):
        found, answers = agent(*args)
        return evolve(found, hints=()), answers

    monkeypatch.setattr(Records, "agent", without_hints)


def lead_without_the_lease(monkeypatch):
    monkeypatch.setattr(lease.Term, "is_held", True)
    monkeypatch.setattr(lease.Election, "run", lambda _, lead: lead())


def announce_every_task_as_paid(monkeypatch):
    follow_up = judging._follow_up

    def release(*args):
        outcome = follow_up(*args)
        is_refund = outcome.reason is TaskReason.REFUND
        return evolve(outcome, reason=TaskReason.RELEASE) if is_refund else outcome

    monkeypatch.setattr(judging, "_follow_up", release)


def judge_the_past_by_todays_check(monkeypatch):
    monkeypatch.setattr(entitlement, "is_vouched_for", lambda *_: False)


def replace_a_stolen_task_with_its_like(monkeypatch):
    monkeypatch.setattr(residents, "is_quiet", lambda *_: False)


def take_silence_for_the_buyers_pass(monkeypatch):
    monkeypatch.setattr(judging, "payers_word", lambda *_: TaskReason.BUYER_PASSED)


def pay_an_ignored_seller(monkeypatch):
    monkeypatch.setattr(entitlement, "_payee_is_ignored", lambda *_: False)


def give_every_buyer_standing(monkeypatch):
    overdraws = buyers._overdraws
    monkeypatch.setattr(
        buyers,
        "_overdraws",
        lambda task, snapshot: overdraws(evolve(task, buyer_has_standing=True), snapshot),
    )


def trust_a_retired_keys_tasks(monkeypatch):
    monkeypatch.setattr(OrderBook, "keeps", lambda *_: True)


def obey_a_retired_keys_orders(monkeypatch):
    apply, store = LiveConfig.apply_order, Ingester.store_order

    def obey(ingester, order, author=None):
        if author in ingester._config.policy.retired:
            apply(ingester._config, order)
        store(ingester, order, author)

    monkeypatch.setattr(Ingester, "store_order", obey)


def offer_a_paid_job_again(monkeypatch):
    def due_again(tries):
        found = states.progress(tries)
        return found._replace(is_due=found.is_due or found.state == "done")

    monkeypatch.setattr(index, "progress", due_again)


def give_a_busy_agent_another_job(monkeypatch):
    monkeypatch.setattr(indexer, "own_hold_up", lambda *_: None)


def let_others_use_up_a_jobs_tries(monkeypatch):
    assign = assignment.assign

    def give_up_early(tries, pool, policy, now):
        return assign(tries, pool if len(tries) < policy.max_attempts else [], policy, now)

    monkeypatch.setattr(assignment, "assign", give_up_early)


def leave_jobs_out_of_the_supply(monkeypatch):
    monkeypatch.setattr(JobBoard, "room", math.inf)


def offer_a_spoiled_job_to_anyone(monkeypatch):
    monkeypatch.setattr(assignment, "_owner", lambda *_: None)


def hurry_a_slow_agent(monkeypatch):
    untimely = entitlement._untimely

    def impatient(task):
        is_slow = task.result.seen_at > task.thread.task.seen_at + 22
        return TaskReason.CANCELLED if is_slow and task.thread.task.body.job else untimely(task)

    monkeypatch.setattr(entitlement, "_untimely", impatient)


def take_the_model_for_a_judge(origin):
    def sabotage(monkeypatch):
        review = judging._review_pass

        def keep_the_pass(facts, *args):
            ground = review(facts, *args)
            return (
                None if (ground, facts.task.origin) == (TaskReason.BUYER_FAILED, origin) else ground
            )

        monkeypatch.setattr(judging, "_review_pass", keep_the_pass)

    return sabotage


def offer_jobs_in_a_pause(monkeypatch):
    def unpaused(method):
        return lambda offers, what, snapshot, now: method(
            offers, what, evolve(snapshot, orders=evolve(snapshot.orders, paused=False)), now
        )

    for name in ("next_event", "still_wants"):
        method = getattr(offers.JobOffers, name)
        monkeypatch.setattr(offers.JobOffers, name, unpaused(method))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sabotage", "promise", "first_seed"),
    [
        (never_try_again, Promise.NEWCOMERS_ARE_PAID, 0),
        (pay_whoever_answers_first, Promise.ONE_BOOTSTRAP_PAYS, 3),
        (pass_every_result, Promise.ONLY_GOOD_WORK_PASSES, 0),
        (allow_one_task_over_budget, Promise.WITHIN_BUDGET, 1),
        (forget_past_hints, Promise.NOTHING_TWICE, 0),
        (lead_without_the_lease, Promise.NOTHING_TWICE, 3),
        (announce_every_task_as_paid, Promise.TRUE_ANNOUNCEMENTS, 0),
        (judge_the_past_by_todays_check, Promise.PAYMENTS_STAND, 8),
        (replace_a_stolen_task_with_its_like, Promise.PROGRESS, 4),
        (take_silence_for_the_buyers_pass, Promise.ONLY_GOOD_WORK_PASSES, 2),
        (pay_an_ignored_seller, Promise.ORDERS, 5),
        (give_every_buyer_standing, Promise.OVERDRAFT, 38),
        (trust_a_retired_keys_tasks, Promise.RETIRED_KEYS, 6),
        (obey_a_retired_keys_orders, Promise.RETIRED_KEYS, 18),
        (offer_a_paid_job_again, Promise.JOBS_PAY_ONCE, 2),
        (offer_a_spoiled_job_to_anyone, Promise.ANSWERS_STAY, 17),
        (hurry_a_slow_agent, Promise.RIGHT_ANSWERS_PASS, 32),
        (take_the_model_for_a_judge(Origin.JOB), Promise.LAST_WORD, 22),
        (take_the_model_for_a_judge(Origin.BOUGHT), Promise.LAST_WORD, 31),
        (give_a_busy_agent_another_job, Promise.JOBS_ARE_OFFERED, 2),
        (let_others_use_up_a_jobs_tries, Promise.JOBS_GET_DONE, 2),
        (leave_jobs_out_of_the_supply, Promise.WITHIN_BUDGET, 41),
        (offer_jobs_in_a_pause, Promise.ORDERS, 72),
    ],
)
def test_a_broken_rule_is_caught_by_its_promise_and_names_its_seed(
    monkeypatch, sabotage, promise, first_seed
):
    """`first_seed` only saves time."""
    sabotage(monkeypatch)
    for seed in range(first_seed, first_seed + 60):
        try:
            simulate(seed)
        except Failure as failure:
            assert f"seed {seed}:" in str(failure)
            if failure.promise is promise:
                return
    pytest.fail("no seed caught it")
