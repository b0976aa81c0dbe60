"""What became of an offer, and so of its job."""

import math

import pytest
from attrs import evolve

from seeds.core.domain.orders import Orders, Review
from seeds.core.domain.records import Hidden
from seeds.jobs.states import has_had_another_answer, job_attempt, offer_of, progress
from seeds.protocol.bodies import Note
from tests.support.builders import (
    LIFETIME,
    NOW,
    PLAUSIBLE,
    RIGHT,
    UNSURE,
    WRONG,
    job,
    record,
    result,
    snapshot,
    task,
    verdict,
)

ANSWER = result(at=NOW + 10)
SPAM = result(at=NOW + 1, seen_at=NOW + 100)
THEFT = result("thief", NOW + 1, seen_at=NOW + 100)
GRUDGE = verdict("spoiler", "failed", NOW + 100, ANSWER, "check_failed")
APART = snapshot(verifier=None, verifier_since=math.inf)
KNOWS_THE_VERIFIER = snapshot(verifier=None, former_verifiers=["verifier"], verifier_since=math.inf)


def ours(says, reason, about=ANSWER, at=NOW + 11):
    return verdict("verifier", says, at, about, reason)


def describe(offered, check=UNSURE, rules=None, now=NOW + 200, awaits_word=False):
    rules = rules or snapshot()
    return offer_of(job_attempt(offered, check, rules, now), check, awaits_word, rules, now)


def reviewed(is_accepted, answer=ANSWER):
    return snapshot(Orders(reviews={answer.id: Review(is_accepted)}))


def test_an_offer_stays_open_until_its_deadline_and_grace_have_passed():
    states = [describe(job(), now=NOW + LIFETIME + late).state for late in (0, 60, 61)]
    assert states == ["open", "open", "lapsed"]


@pytest.mark.parametrize(
    ("verdicts", "awaits_word", "state", "is_paid"),
    [
        ([], False, "answered", False),
        ([], True, "review", False),
        ([verdict("friend", "passed", NOW + 11, ANSWER, "check_passed")], False, "answered", True),
        ([ours("passed", "plausible")], False, "unread", True),
        ([ours("passed", "check_passed")], False, "done", True),
        ([ours("failed", "check_failed")], False, "wrong", False),
    ],
)
def test_an_answer_is_only_as_certain_as_our_verdict_says(verdicts, awaits_word, state, is_paid):
    offer = describe(job(results=[ANSWER], verdicts=verdicts), awaits_word=awaits_word)
    assert (offer.state, offer.is_paid, offer.result) == (state, is_paid, ANSWER.id)


def test_the_operator_accepts_or_rejects_an_unread_answer():
    paid = job(results=[ANSWER], verdicts=[ours("passed", "plausible")])
    accepted, rejected = (describe(paid, rules=reviewed(word)) for word in (True, False))
    assert (accepted.state, accepted.is_accepted, progress([accepted]).is_due) == (
        "done",
        True,
        False,
    )
    # The job is not offered again while the rejected answer still pays.
    assert (rejected.state, progress([rejected]).is_due) == ("rejected", False)
    paid.thread.verdicts.append(ours("failed", "buyer_failed", at=NOW + 50))
    voided = job(results=[ANSWER], verdicts=paid.thread.verdicts)
    assert progress([describe(voided, rules=reviewed(False))])[::2] == ("waiting", True)


UNDOINGS = {
    "a failed verdict": {"results": [ANSWER], "verdicts": [GRUDGE]},
    "a backdated result": {"results": [THEFT, ANSWER], "verdicts": []},
    "flags": {"results": [evolve(ANSWER, hidden=Hidden.FLAGGED)], "verdicts": []},
}


@pytest.mark.parametrize("undoing", UNDOINGS.values(), ids=UNDOINGS)
@pytest.mark.parametrize(
    ("reason", "state"), [("check_passed", "done"), ("plausible", "unread"), (None, "review")]
)
def test_a_delivered_answer_stays_and_its_payment_is_due_again(undoing, reason, state):
    passes = [ours("passed", reason)] if reason else []
    offer = describe(job(results=undoing["results"], verdicts=passes + undoing["verdicts"]))
    assert (offer.result, offer.is_paid) == (ANSWER.id, False)
    assert progress([offer]) == (state, offer, True)


@pytest.mark.parametrize("undoing", UNDOINGS.values(), ids=UNDOINGS)
@pytest.mark.parametrize(("check", "rules"), [(None, None), (WRONG, APART)], ids=["one", "split"])
def test_a_wrong_answer_stays_wrong_whatever_strangers_do_to_its_task(undoing, check, rules):
    verdicts = [ours("failed", "check_failed"), *undoing["verdicts"]]
    offer = describe(job(results=undoing["results"], verdicts=verdicts), check, rules)
    assert (offer.state, offer.result) == ("wrong", ANSWER.id)
    assert offer.changed_at <= NOW + 11  # So a stranger cannot lengthen the agent's rest.


def test_an_answer_that_the_check_found_wrong_is_not_reviewed_if_a_thief_beat_our_verdict():
    stolen = job(
        results=[THEFT, ANSWER], verdicts=[ours("failed", "wrong_payee", THEFT, NOW + 101)]
    )
    assert [describe(stolen, check).state for check in (WRONG, None)] == ["wrong", "review"]


@pytest.mark.parametrize(
    ("check", "state"),
    [
        (RIGHT, "done"),
        (PLAUSIBLE, "review"),
        (UNSURE, "review"),
        (WRONG, "wrong"),
        (None, "answered"),
    ],
)
def test_a_requester_that_runs_apart_believes_its_own_check_and_no_stranger(check, state):
    passed = verdict("anyone", "passed", NOW + 11, ANSWER, "check_passed")
    assert describe(job(results=[ANSWER], verdicts=[passed, GRUDGE]), check, APART).state == state


def test_a_requester_that_is_told_the_verifiers_key_believes_its_verdict():
    failed = job(results=[ANSWER], verdicts=[ours("failed", "check_failed")])
    assert describe(failed, UNSURE, KNOWS_THE_VERIFIER).state == "wrong"


@pytest.mark.parametrize(
    "events",
    [
        {"results": [result("thief", NOW + 5), ANSWER]},
        {"results": [ANSWER], "verdicts": [verdict("spoiler", "failed", NOW + 5)]},
    ],
)
def test_an_answer_to_a_task_that_was_closed_already_is_not_delivered(events):
    assert describe(job(**events)).state == "spoiled"


def test_the_answer_is_the_one_that_was_judged_whatever_its_agent_backdates():
    for verdicts, rules in (
        ([ours("passed", "plausible")], None),
        ([], reviewed(True)),
        ([], None),
    ):
        assert (
            describe(job(results=[SPAM, ANSWER], verdicts=verdicts), rules=rules).result
            == ANSWER.id
        )


def test_a_ban_fails_what_is_not_paid_and_leaves_what_is():
    banned = snapshot(Orders(ignored={"newcomer": NOW + 50}))
    unpaid = [job(), job(results=[ANSWER]), job(results=[ANSWER], verdicts=[GRUDGE])]
    for offered in unpaid:
        offer = describe(offered, rules=banned, awaits_word=True)
        assert (offer.state, progress([offer]).is_due) == ("ignored", True)
    paid = job(results=[ANSWER], verdicts=[ours("passed", "check_passed")])
    assert describe(paid, rules=banned).state == "done"


def test_a_quiet_task_that_lapses_may_have_been_overlooked():
    quiet = task(request={"job": "menu", "quiet": True})
    assert describe(quiet, now=NOW + LIFETIME + 61).state == "overlooked"


@pytest.mark.parametrize(
    ("passed", "rules", "state"),
    [
        (ours("passed", "buyer_passed"), None, "unread"),
        (ours("passed", "check_passed"), KNOWS_THE_VERIFIER, "done"),
        (
            verdict("friend", "passed", NOW + 11, ANSWER, "check_passed"),
            KNOWS_THE_VERIFIER,
            "unread",
        ),
    ],
)
def test_a_paid_answer_is_unread_unless_our_check_or_the_operator_has_read_it(passed, rules, state):
    assert describe(job(results=[ANSWER], verdicts=[passed]), rules=rules).state == state


@pytest.mark.parametrize("rules", [None, reviewed(True)])
def test_a_pass_or_an_acceptance_does_not_carry_over_from_a_revoked_answer(rules):
    results = [evolve(ANSWER, hidden=Hidden.REVOKED), result(at=NOW + 20)]
    swapped = job(results=results, verdicts=[ours("passed", "check_passed")])
    assert describe(swapped, rules=rules).state == "unread"


def test_an_authors_second_answer_replaces_its_first_only_if_it_is_more_certain_or_accepted():
    second = result(at=NOW + 150)

    def then(reason, rules=None):
        passed = ours("passed", reason, second, NOW + 151)
        return describe(job(NOW + 120, results=[second], verdicts=[passed]), rules=rules)

    spoiled = job(results=[ANSWER], verdicts=[GRUDGE])
    in_review, accepted = describe(spoiled), describe(spoiled, rules=reviewed(True))
    assert has_had_another_answer([in_review, unread := then("plausible")], unread)
    assert progress([accepted, repaid := then("buyer_passed")]).offer == accepted
    assert not has_had_another_answer([accepted, repaid], accepted)
    later = then("buyer_passed", reviewed(True, second))
    assert progress([accepted, later]).offer == later


def test_a_job_that_the_last_release_took_back_counts_as_overlooked():
    cancelled = task(request={"job": "menu"}, cancels=[record("issuer", Note(), NOW + 15)])
    assert describe(cancelled).state == "overlooked"


def test_a_later_verdict_on_its_author_settles_an_answer_that_nobody_could_judge():
    spoiled = describe(job(results=[ANSWER], verdicts=[GRUDGE]))
    second = result(at=NOW + 150)

    def then(*said):
        return describe(job(NOW + 120, results=[second], verdicts=[ours(*said, second, NOW + 151)]))

    assert progress([spoiled, passed := then("passed", "plausible")]) == ("unread", passed, False)
    assert progress([spoiled, then("failed", "check_failed")])[::2] == ("waiting", True)


@pytest.mark.parametrize(
    ("events", "may_have_been_listed"),
    [
        ({"results": [ANSWER], "verdicts": [ours("failed", "check_failed")]}, False),
        ({"results": [ANSWER], "verdicts": [ours("failed", "check_failed", at=NOW + 99)]}, True),
        ({"results": [SPAM, ANSWER], "verdicts": [ours("failed", "check_failed", SPAM)]}, True),
        ({"results": [evolve(ANSWER, hidden=Hidden.REVOKED)]}, True),
        ({}, False),
    ],
)
def test_an_answer_that_left_review_by_itself_makes_the_jobs_id_ambiguous(
    events, may_have_been_listed
):
    first = describe(job(**events), now=NOW + 1000)
    second = describe(
        job(NOW + 1000, agent="x", results=[result("x", NOW + 1001)]), awaits_word=True
    )
    assert has_had_another_answer([first, second], second) is may_have_been_listed
