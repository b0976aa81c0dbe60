"""Whoever pays has the last word, unless a check knows better than a buyer."""

import pytest
from attrs import evolve

from seeds.core.domain.orders import Orders, Review
from seeds.core.domain.policy import DAY
from seeds.protocol.bodies import Payment
from tests.support.builders import (
    JUNK,
    NOW,
    PLAUSIBLE,
    RIGHT,
    UNSURE,
    WRONG,
    job,
    judge,
    record,
    result,
    snapshot,
    task,
    verdict,
)

ANSWER = result(at=NOW + 10)
RELEASED = [record("verifier", Payment("release"), NOW + 21)]


def bought(*verdicts, results=(ANSWER,), **options):
    options = {"newcomer": None, "payments": RELEASED} | options
    return task(by="buyer", results=[*results], verdicts=[*verdicts], **options)


def our_pass(reason):
    return verdict("verifier", "passed", NOW + 20, ANSWER, reason)


def reviewed(is_accepted, reason=""):
    return snapshot(Orders(reviews={ANSWER.id: Review(is_accepted, reason)}))


@pytest.mark.parametrize(
    ("check", "silent", "passed", "failed"),
    [
        (RIGHT, "check_passed", "check_passed", "check_passed"),
        (PLAUSIBLE, "plausible", "buyer_passed", "buyer_failed"),
        (UNSURE, "awaiting_buyer", "buyer_passed", "buyer_failed"),
        (JUNK, "check_failed", "buyer_passed", "buyer_failed"),
        (WRONG, "check_failed", "check_failed", "check_failed"),
    ],
)
def test_a_buyers_word_outranks_the_model_but_not_what_we_know(check, silent, passed, failed):
    words = [[], *([verdict("buyer", word, NOW + 15, ANSWER)] for word in ("passed", "failed"))]
    assert [judge(bought(*word), check)[0] for word in words] == [silent, passed, failed]


@pytest.mark.parametrize("after", [30, 30 * DAY])
@pytest.mark.parametrize(
    ("ground", "expected"),
    [("plausible", "buyer_failed"), ("check_passed", "paid"), ("buyer_passed", "paid")],
)
def test_a_buyers_failed_voids_only_a_plausible_pass_however_late(ground, expected, after):
    word = verdict("buyer", "failed", NOW + after, ANSWER)
    assert judge(bought(our_pass(ground), word), None, now=NOW + after + 1)[0] == expected


@pytest.mark.parametrize("cites", [ANSWER, our_pass("plausible"), None])
def test_a_seller_cannot_escape_a_rejection_by_backdating_another_result(cites):
    word, backdated = verdict("buyer", "failed", NOW + 40, cites), result(at=NOW, seen_at=NOW + 30)
    purchase = bought(our_pass("plausible"), word, results=[backdated, ANSWER])
    assert judge(purchase) == ("buyer_failed", "fail")


def test_rejecting_another_sellers_result_voids_nothing():
    other = result("other", NOW + 12)
    word = verdict("buyer", "failed", NOW + 40, other)
    assert judge(bought(our_pass("plausible"), word, results=[ANSWER, other])) == ("paid", None)


@pytest.mark.parametrize("check", [RIGHT, PLAUSIBLE, UNSURE, JUNK, WRONG, None])
def test_the_operators_word_outranks_every_check(check):
    grounds = [judge(job(results=[ANSWER]), check, reviewed(word))[0] for word in (True, False)]
    assert grounds == ["buyer_passed", "buyer_failed"]


@pytest.mark.parametrize("age", [60, 30 * DAY])
@pytest.mark.parametrize("ground", ["plausible", "check_passed", "buyer_passed"])
def test_the_operators_rejection_voids_any_payment_and_its_acceptance_moves_none(ground, age):
    paid = job(results=[ANSWER], verdicts=[our_pass(ground)], payments=RELEASED)
    assert judge(paid, None, reviewed(False), NOW + age) == ("buyer_failed", "fail")
    assert judge(paid, None, reviewed(True), NOW + age) == ("paid", None)


def test_a_rejection_that_the_last_release_overruled_still_voids_nothing():
    paid = job(results=[ANSWER], verdicts=[our_pass("check_passed")], payments=RELEASED)
    assert judge(paid, None, reviewed(False, None)) == ("paid", None)
    assert judge(job(results=[ANSWER]), UNSURE, reviewed(False, None)) == ("buyer_failed", "fail")


@pytest.mark.parametrize(("agent", "expected"), [("newcomer", "buyer_passed"), ("x", "plausible")])
def test_the_word_on_a_spoiled_answer_covers_only_its_authors_next_offer(agent, expected):
    spoiled = job(results=[ANSWER], verdicts=[verdict("spoiler", "failed", NOW + 15)])
    again = job(NOW + 20, agent=agent, results=[result(agent, NOW + 30)])
    assert judge(again, PLAUSIBLE, reviewed(True), siblings=[spoiled, again])[0] == expected


@pytest.mark.parametrize("check", [RIGHT, WRONG, None])
def test_another_issuers_reserved_task_is_not_checked_and_draws_no_notice(check):
    theirs = evolve(verdict("their verifier", "passed", NOW + 20, ANSWER), seen_at=NOW + 20)
    assert judge(bought(newcomer="newcomer"), check) == ("awaiting_buyer", None)
    assert judge(bought(theirs, newcomer="newcomer"), check) == ("paid", None)
