"""The exact edges of the pure decisions."""

import math

import pytest
from attrs import evolve

from seeds.core.domain.policy import DAY, HOUR
from seeds.core.domain.records import Hidden
from seeds.requester.rules import keepalive
from seeds.requester.rules import onboarding as near_miss
from tests.support.agents import DEMO
from tests.support.builders import NOW, decide, judge, policy, result, task, verdict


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
    assert (waiting.reason, waiting.due) == ("awaiting_result", NOW + 661)
    assert decide([task()], waiting.due).reason == "retry"
    assert decide([task()] * 3, waiting.due).reason == "out_of_attempts"


def test_a_retry_waits_from_the_lapse_and_not_from_the_sign_up():
    assert decide([], NOW + 5).waiting_since == NOW
    assert decide([task()], NOW + 700).waiting_since == NOW + 661


@pytest.mark.parametrize(("spoils", "delay"), [(2, 5), (3, 15), (4, 45), (9, 10935)])
def test_each_spoiled_task_after_the_first_waits_longer(spoils, delay):
    spoiled = [task(verdicts=[verdict("stranger", "failed")])]
    assert decide(spoiled, NOW).reason == "spoiled"
    cooling = decide(spoiled * spoils, NOW + delay - 0.1)
    assert (cooling.reason, cooling.due) == ("cooling_off", NOW + delay)
    assert decide(spoiled * spoils, cooling.due).reason == "spoiled"
    assert decide(spoiled * 10, NOW + DAY).reason == "out_of_tasks"


@pytest.mark.parametrize(
    ("seen_after", "failed_after", "reason"),
    [(600, 700, "spoiled"), (700, 600, "spoiled"), (601, 601, "retry")],
)
def test_a_strangers_result_dated_ahead_of_the_deadline_uses_no_attempt(
    seen_after, failed_after, reason
):
    results = [result("stranger", NOW + 700, seen_at=NOW + seen_after)]
    failed = verdict("verifier", "failed", NOW + failed_after)
    assert decide([task(results=results, verdicts=[failed])], NOW + 700).reason == reason


@pytest.mark.parametrize(
    ("says", "reason"), [("passed", "awaiting_verdict"), ("failed", "spoiled")]
)
def test_no_task_is_issued_while_the_verifier_may_pass_one_whose_verdict_was_hidden(says, reason):
    hidden = evolve(verdict("former verifier", says), hidden=Hidden.FLAGGED)
    assert decide([task(results=[result()], verdicts=[hidden])], NOW + 5).reason == reason


def test_an_answered_keepalive_holds_up_the_next_until_judged_even_if_flags_hide_the_verdict():
    def closes_at(*verdicts):
        last = task(results=[result("stranger")], verdicts=verdicts, newcomer=None)
        return keepalive.closes_at(last, policy())

    failed = verdict("verifier", "failed")
    assert closes_at() == math.inf
    assert closes_at(failed) == closes_at(evolve(failed, hidden=Hidden.FLAGGED)) == 0
    assert NOW + HOUR <= keepalive.quiet_until(NOW, task().id) < NOW + 3 * HOUR


@pytest.mark.parametrize(("seen_after", "reason"), [(660.9, "check_passed"), (661, "late")])
@pytest.mark.parametrize("verdicts", [[], [verdict("friend", "passed")]])
def test_a_result_is_late_once_it_arrives_after_the_deadline_and_the_grace(
    seen_after, reason, verdicts
):
    results = [result("provider", seen_at=NOW + seen_after)]
    assert judge(task(results=results, verdicts=verdicts, newcomer=None))[0] == reason
