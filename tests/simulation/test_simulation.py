"""A few seeds of the simulation, and proof that it can fail."""

from collections import Counter

import pytest
from attrs import evolve

from seeds.capabilities import Assessment
from seeds.economy import budget, judging
from seeds.services.inquiry import Inquiry
from seeds.store.log import Log
from tests.simulation.promises import Promise
from tests.simulation.world import REAL, Failure, simulate


def test_the_promises_hold_for_two_days_in_each_of_twelve_worlds():
    seen = sum((simulate(seed).seen for seed in range(12)), Counter())
    exercised = {
        *("processes:1", "processes:2", "task:reserved", "task:open", "hint:not_your_task"),
        *("verdict:check_failed", "verdict:wrong_payee", "verdict:late"),
        *("announcement:release", "announcement:refund"),
    }
    assert exercised <= set(seen)
    assert seen["audit"] > 12 * 10


@pytest.mark.parametrize("seed", [1, 2])
def test_the_promises_hold_at_the_real_cadence(seed):
    assert simulate(seed, REAL).seen["announcement:release"]


def test_a_seed_replays_exactly():
    assert simulate(3) == simulate(3) != simulate(4)


def pay_whoever_answers_first(monkeypatch):
    monkeypatch.setattr(judging, "_not_entitled", lambda *_: None)


def pass_every_result(monkeypatch):
    monkeypatch.setattr(Inquiry, "check", lambda *_: Assessment(True, 1.0, ()))


def allow_one_task_over_budget(monkeypatch):
    used = budget.used
    monkeypatch.setattr(budget, "used", lambda *args: used(*args) - 1)


def forget_past_hints(monkeypatch):
    monkeypatch.setattr(Log, "hints_to", lambda *_: [])


def announce_every_task_as_paid(monkeypatch):
    follow_up = judging._follow_up

    def release(*args):
        outcome = follow_up(*args)
        is_refund = outcome.reason is judging.Reason.REFUND
        return evolve(outcome, reason=judging.Reason.RELEASE) if is_refund else outcome

    monkeypatch.setattr(judging, "_follow_up", release)


def never_try_again(monkeypatch):
    agent = Inquiry.agent

    def give_up(*args):
        facts, outcome = agent(*args)
        return facts, evolve(outcome, action=None) if facts.bootstraps else outcome

    monkeypatch.setattr(Inquiry, "agent", give_up)


@pytest.mark.parametrize(
    ("sabotage", "promise"),
    [
        (never_try_again, Promise.NEWCOMERS_ARE_PAID),
        (pay_whoever_answers_first, Promise.ONE_BOOTSTRAP_PAYS),
        (pass_every_result, Promise.ONLY_GOOD_WORK_PASSES),
        (allow_one_task_over_budget, Promise.WITHIN_BUDGET),
        (forget_past_hints, Promise.NOTHING_TWICE),
        (announce_every_task_as_paid, Promise.TRUE_ANNOUNCEMENTS),
    ],
)
def test_a_broken_rule_is_caught_by_its_promise_and_names_its_seed(monkeypatch, sabotage, promise):
    sabotage(monkeypatch)
    for seed in range(30):
        try:
            simulate(seed)
        except Failure as failure:
            assert f"--first {seed} " in str(failure)
            if failure.promise is promise:
                return
    pytest.fail("no seed caught it")
