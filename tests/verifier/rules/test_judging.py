"""When a payment stands, and when an open task gets no pass."""

import pytest
from attrs import evolve

from seeds.core.domain.decisions import EventType, PendingEvent
from seeds.core.domain.lanes import Lane
from seeds.core.domain.orders import Orders
from seeds.core.domain.policy import DAY
from seeds.protocol.bodies import Note, Payment
from seeds.verifier.rules.entitlement import TaskFacts
from seeds.verifier.rules.judging import decide_task
from tests.support.builders import (
    NOW,
    RIGHT,
    WRONG,
    judge,
    newcomer,
    record,
    result,
    snapshot,
    task,
    verdict,
)

ANSWER = result(at=NOW + 10)
PASS, STANDS = ("check_passed", "pass"), ("paid", None)


def passed_by(verifier, at=NOW, answer=ANSWER, **options):
    announced = [record(verifier, Payment("release"), at + 21)]
    verdicts = [verdict(verifier, "passed", at + 20, answer)]
    return task(at, results=[answer], verdicts=verdicts, payments=announced, **options)


def bought(**options):
    return task(by="buyer", newcomer=None, **options)


@pytest.mark.parametrize("former_verifiers", [[], ["old"]])
@pytest.mark.parametrize("check", [RIGHT, WRONG, None])
@pytest.mark.parametrize("by", ["issuer", "buyer"])
def test_what_was_passed_before_our_verifier_first_ran_stands_unchecked(
    former_verifiers, check, by
):
    rules = snapshot(verifier_since=NOW + 30, former_verifiers=former_verifiers)
    assert judge(passed_by("old", by=by), check, rules) == STANDS


@pytest.mark.parametrize(
    "change", [{}, {"capabilities": ["other"]}, {"ignore": ["newcomer"]}, {"overdraft": 0}]
)
def test_our_own_pass_stands_under_any_later_check_or_settings(change):
    assert judge(passed_by("verifier"), WRONG, snapshot(**change), supply_exceeded=True) == STANDS


def test_a_friends_pass_of_a_wrong_answer_is_voided_if_the_task_was_ours_to_judge():
    assert judge(passed_by("friend"), WRONG, snapshot(verifier_since=NOW)) == (
        "check_failed",
        "fail",
    )


def test_an_earlier_pass_does_not_cover_a_result_that_came_under_us():
    backdated = result(at=NOW + 5, seen_at=NOW + 100)
    taken_over = task(
        results=[backdated, ANSWER], verdicts=[verdict("old", "passed", about=ANSWER)]
    )
    assert judge(taken_over, WRONG, snapshot(verifier_since=NOW + 30)) == ("check_failed", "fail")


def test_a_strangers_payment_for_a_reserved_task_is_voided_whoever_passed_it():
    theft = passed_by("old", answer=result("stranger"))
    assert judge(theft, RIGHT, snapshot(verifier_since=NOW + 30)) == ("wrong_payee", "fail")


def test_voiding_a_wrong_payment_goes_before_announcements_and_after_newcomers():
    def lane(stolen):
        return decide_task(TaskFacts(stolen, siblings=[stolen]), snapshot(), NOW + 40).lane

    theft = result("stranger")
    assert Lane.LATER_ANSWER < lane(passed_by("friend", answer=theft)) < Lane.ANNOUNCEMENT
    assert lane(task(results=[theft])) > Lane.ANNOUNCEMENT


def test_nothing_is_voided_while_we_lack_the_result_that_a_pass_cites():
    seen = task(
        results=[result("stranger", NOW + 15)],
        verdicts=[verdict("verifier", "passed", about=ANSWER)],
        lacks=[ANSWER.id],
    )
    assert judge(seen) == ("fetching", None)


def test_of_two_open_tasks_whichever_is_answered_passes_and_only_one_pays():
    first, second = task(results=[ANSWER]), task(NOW + 1, results=[result(at=NOW + 11)])
    assert judge(first, siblings=[first, task(NOW + 1)]) == PASS

    signed = PendingEvent(EventType.VERDICT, first.id, "check_passed", Lane.PROMPT_ANSWER)
    waits = judge(second, rules=snapshot(unconfirmed=[signed]), siblings=[first, second])
    assert waits == ("other_task_first", None)

    both = [passed_by("verifier"), passed_by("friend", NOW + 1, result(at=NOW + 11))]
    assert [judge(one, siblings=both) for one in both] == [STANDS, ("already_paid", "fail")]


def test_an_answer_backdated_into_a_lapsed_task_is_late():
    lapsed = task(results=[result(at=NOW + 10, seen_at=NOW + 800)])
    assert judge(lapsed, siblings=[lapsed, task(NOW + 700)]) == ("late", "fail")


@pytest.mark.parametrize(
    ("accepter", "seen_at", "expected"),
    [
        ("other", NOW + 5, ("not_accepted", "fail")),
        ("newcomer", NOW + 5, PASS),
        ("other", NOW + 11, PASS),
    ],
)
def test_an_open_task_pays_only_the_agent_that_had_accepted_it(accepter, seen_at, expected):
    accepts = [record(accepter, Note(), NOW + 5, seen_at)]
    assert judge(bought(results=[ANSWER], accepts=accepts)) == expected


def test_an_accept_or_a_cancel_counts_from_its_arrival_and_not_from_its_date():
    def backdated(author):
        return record(author, Note(), NOW + 1, seen_at=NOW + 8)

    ours, theirs = (record(author, Note(), NOW + 5) for author in ("newcomer", "other"))
    cancel = record(bought().thread.task.author, Note(), NOW + 5)
    for accepts, cancels, reason in (
        ([backdated("newcomer"), theirs], [], "not_accepted"),
        ([backdated("other"), ours], [], "check_passed"),
        ([ours], [backdated(cancel.author)], "check_passed"),
        ([backdated("newcomer")], [cancel], "cancelled"),
    ):
        assert judge(bought(results=[ANSWER], accepts=accepts, cancels=cancels))[0] == reason


@pytest.mark.parametrize(("payee", "reason"), [("newcomer", "already_paid"), ("x", "wrong_payee")])
def test_a_payment_made_of_events_dated_a_week_back_is_not_history(payee, reason):
    now, dated = NOW + 10 * DAY, NOW + 3 * DAY
    lapsed = task(
        results=[result(payee, dated, seen_at=now)],
        verdicts=[evolve(verdict("friend", "passed", dated), seen_at=now)],
    )
    siblings = [lapsed, passed_by("verifier", NOW + 700, result(at=NOW + 710))]
    assert judge(lapsed, now=now + 5, siblings=siblings) == (reason, "fail")


def test_a_strangers_accept_does_not_take_a_reserved_task_from_its_newcomer():
    assert judge(task(results=[ANSWER], accepts=[record("resident", Note())])) == PASS


@pytest.mark.parametrize("check", [RIGHT, WRONG])
@pytest.mark.parametrize(
    ("request_", "trust", "reason"),
    [
        ({"high_stakes": True}, 9, "high_stakes"),
        ({"min_trust": 0.5}, 0.49, "low_trust"),
        ({"min_trust": 0.5}, None, "fetching"),
    ],
)
def test_a_requesters_conditions_leave_a_task_without_a_verdict(request_, trust, reason, check):
    asked = bought(results=[ANSWER], request=request_)
    assert judge(asked, check, payee_trust=trust) == (reason, None)


def test_just_enough_trust_is_enough():
    assert judge(bought(results=[ANSWER], request={"min_trust": 0.5}), payee_trust=0.5) == PASS


def test_an_ignored_keys_open_task_fails_and_its_earlier_payment_stays():
    def ignored_at(at):
        return snapshot(Orders(ignored={"newcomer": at}))

    assert judge(task(results=[ANSWER]), rules=ignored_at(NOW + 30)) == ("ignored", "fail")
    assert judge(passed_by("verifier"), rules=ignored_at(NOW + 30)) == STANDS
    assert judge(passed_by("friend"), rules=ignored_at(NOW + 5)) == ("ignored", "fail")


def test_a_newcomers_pass_goes_before_all_that_strangers_can_cause_in_bulk():
    def lane(judged, in_crowd=False, orders=None, earlier=()):
        siblings = [*earlier, judged] if judged.thread.task.body.reserved_for else []
        facts = TaskFacts(judged, siblings, newcomer(in_crowd=in_crowd).position, check=RIGHT)
        return decide_task(facts, snapshot(orders), NOW + 30).lane

    answered = task(results=[ANSWER])
    in_bulk = [
        lane(answered, in_crowd=True),
        lane(answered, earlier=[task(NOW - 5, results=[result("stranger")])]),
        lane(task(results=[ANSWER], newcomer=None)),
        lane(task(results=[result("stranger")])),
        lane(task(verdicts=[verdict("stranger", "failed")])),
        lane(bought(results=[ANSWER])),
    ]
    assert lane(answered) == lane(answered, True, Orders(approved={"newcomer"})) < min(in_bulk)
    assert lane(answered).pace < min(in_bulk).pace
