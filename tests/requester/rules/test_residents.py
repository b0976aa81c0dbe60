"""The shape and time of a replacement, and what its newcomer is told."""

import pytest

from seeds.core.domain.records import Submission, Target
from seeds.protocol.bodies import Hint, MalformedResult, ResultBody
from seeds.requester.rules import hints, residents
from seeds.requester.rules.onboarding import decide_agent
from tests.support.builders import (
    NOW,
    RIGHT,
    WRONG,
    answer_to_anothers,
    decide,
    newcomer,
    record,
    result,
    snapshot,
    stolen,
    task,
    verdict,
)

QUIET = {"quiet": True}


def attempts(bootstraps):
    return newcomer(bootstraps).attempts(snapshot().policy, NOW + 9)


def told(bootstraps, now, **facts):
    facts, rules = newcomer(bootstraps, **facts), snapshot()
    owed = hints.owed(facts, decide_agent(facts, rules, now), rules, now)
    return [(message.cause, message.task_id) for message in owed if hints.is_due(message, now)]


def test_only_a_stolen_tasks_replacement_is_quiet():
    disputed = task(verdicts=[verdict("stranger", "failed")])
    pasts = [[], [task()], [disputed], [stolen()]]
    assert [decide(past, NOW + 700).quiet for past in pasts] == [False, False, False, True]


def test_after_an_overlooked_task_the_full_shape_is_tried_and_no_attempt_is_used():
    past = [stolen(), *[task(NOW + 2, request=QUIET)] * 3]
    outcome = decide(past, NOW + 700)
    assert (outcome.action, outcome.quiet) == ("issue", False)


def test_a_wrong_answer_uses_an_attempt_even_if_a_thief_then_dates_its_own_earlier():
    answer, theft = result(at=NOW + 2), result("resident", NOW + 1, seen_at=NOW + 5)
    past = [task(results=[theft, answer], verdicts=[verdict("verifier", "failed", NOW + 3)])] * 3
    assert decide(past, NOW + 700, checks={answer.id: WRONG}).reason == "out_of_attempts"
    assert decide(past, NOW + 700, checks={answer.id: RIGHT}).reason == "spoiled"


def test_a_missed_quiet_task_is_tried_once_more_when_full_ones_keep_being_stolen():
    missed = [stolen(), task(NOW + 2, request=QUIET)]
    shapes = [residents.is_quiet(attempts(missed + [stolen()] * n), []) for n in (4, 5)]
    assert shapes == [False, True]
    assert not residents.is_quiet(attempts(missed + [stolen()] * 5), [answer_to_anothers(NOW)])


def test_one_who_answers_others_tasks_gets_a_full_task_while_the_quiet_one_is_open():
    past = [stolen(), task(NOW + 2, request=QUIET)]
    assert decide(past, NOW + 9).reason == "awaiting_result"
    shown = [answer_to_anothers(NOW + 8)]
    outcome = decide(past, NOW + 9, submissions=shown)
    assert (outcome.action, outcome.quiet) == ("issue", False)
    assert decide([*past, task(NOW + 9)], NOW + 10, submissions=shown).reason == "awaiting_result"


@pytest.mark.parametrize("period", [5, 15, 15.4, 60])
def test_a_task_is_timed_to_come_just_before_the_newcomers_poll(period):
    polls = [answer_to_anothers(NOW + period * n) for n in (0, 1, 4)]
    at = residents.just_before_its_poll(NOW + period * 10.1, polls, tries=0)
    assert at == pytest.approx(NOW + period * 11 - 0.5)


def test_a_theft_is_told_once_with_the_new_tasks_id():
    new = task(NOW + 2, request=QUIET)
    assert told([stolen()], NOW + 2) == []
    assert told([stolen(), new], NOW + 2) == [("task_stolen", new.id)]
    sent = [record("issuer", Hint("task_stolen", f"new:{new.id}"))]
    assert told([stolen(), new], NOW + 2, hints=sent) == []


def test_a_loss_is_told_after_a_minute_even_with_no_new_task():
    assert told([stolen()], NOW + 61) == [("task_stolen", "")]


def test_a_reversed_payment_and_spent_attempts_are_told():
    own, backdated = result(at=NOW + 5), result("stranger", NOW, seen_at=NOW + 30)
    undone = task(results=[backdated, own], verdicts=[verdict("verifier", "passed", about=own)])
    new = task(NOW + 31)
    assert told([undone, new], NOW + 31) == [("payment_reversed", new.id)]
    assert told([task()] * 3, NOW + 700) == [("out_of_attempts", "")]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (MalformedResult(["task"], is_reply=True), "answered_by_reply"),
        (MalformedResult(["task"]), "no_task_id"),
        (MalformedResult(["task"], has_task_id=True), "wrong_task_id"),
        (ResultBody(["task"]), "wrong_task_id"),
    ],
)
def test_an_answer_that_cannot_be_paid_is_hinted_while_the_task_is_open(body, cause):
    own = task()

    def submissions(is_unanswered):
        return [Submission(record("newcomer", body), tagged=Target(own.thread.task, is_unanswered))]

    assert told([own], NOW + 5, submissions=submissions(True)) == [(cause, own.id)]
    assert told([task(results=[result()])], NOW + 5, submissions=submissions(False)) == []
