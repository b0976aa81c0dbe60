"""Finding the answers that the operator accepts or rejects, and what that does to their payment.

A job's id means whichever answer the job has now, and a stranger can change that between a listing
and an order. A result id always means the same answer. So a job that may have been listed with
another answer is accepted only by result id.
"""

from collections.abc import Iterable
from typing import NamedTuple

from seeds.core.store.mirror import ReadView
from seeds.errors import Fatal, SetupError
from seeds.jobs.board import JobBoard, Standing
from seeds.jobs.states import DELIVERED, JobState, Offer, OfferState
from seeds.requester.rules.onboarding import is_ignored

_BY_RESULT_ID = "List the jobs again, read its answer, and give the result id"


class Reviewed(NamedTuple):
    offer: Offer
    effect: str
    """Says in a sentence what accepting or rejecting the answer does to its payment."""


def find_answers(view: ReadView, words: Iterable[str], accepts: bool) -> list[Reviewed]:
    """Return the answers named by `words`, each of which is a job id or a result id.

    `accepts` is True to accept them, and False to reject them. If any one cannot be reviewed, an
    error is raised and none is returned.
    """
    board, found = JobBoard(view.mirror, view.snapshot, view.now), dict[object, Reviewed]()
    for word in words:
        filing = view.mirror.events.filing(word.lower()) if word.isascii() else None
        named = board.index.offer(filing.subject) if filing and filing.subject else None
        standing = board.standing(named.job if named else word) if word.isprintable() else None
        if standing is None:  # Only the word's start is shown, as it could be a secret key.
            raise SetupError(f"nothing was done: no job or answer has the id {word[:24]!r}")
        offer, why = named or standing.offer, None
        offers = board.index.offers_of_job(standing.id)
        own = [each for each in offers if offer and each.agent == offer.agent]
        rejected = [each for each in own if each.state == OfferState.REJECTED]
        if offer is None or offer.result is None:
            why = "has no answer"
        elif named and named.result != word.lower():
            why = f"was not judged by {word[:12]}. {_BY_RESULT_ID}"
        elif accepts and found.get(offer.job, (offer,))[0] != offer:
            why = "is named with two answers, and only one can be paid"
        elif accepts and rejected and offer not in rejected:
            why = f"has another answer by that agent, which you rejected. {_BY_RESULT_ID}"
        elif accepts:
            why = _bar_to_accepting(offer, standing, bool(named), view)
        if why or offer is None:
            raise Fatal(f"nothing was done: the job {standing.id!r} {why}")
        paid = sum(each.reward for each in own if each.is_paid)
        effect = _payment(offer, standing, paid, len(rejected)) if accepts else _refund(paid)
        found[offer.job if accepts else offer.result] = Reviewed(offer, effect)
    return list(found.values())


def _bar_to_accepting(offer: Offer, job: Standing, is_named: bool, view: ReadView) -> str | None:
    stands = job.offer if job.offer and job.state.value in DELIVERED else None
    if is_ignored(offer.agent, view.snapshot):
        return "was answered by an agent that you ignore, which cannot be paid"
    if not is_named and not stands:
        return f"is {job.state}, with no answer in review. {_BY_RESULT_ID}"
    if not is_named and job.is_ambiguous:
        return f"has had another answer, which may be the one that you read. {_BY_RESULT_ID}"
    # An agent whose task was spoiled answers again to be paid, and one word covers both answers.
    if stands and (stands.agent != offer.agent or offer.state not in DELIVERED):
        return "has another answer, which stands. Reject that one first"
    return None


def _payment(offer: Offer, job: Standing, paid: int, rejections: int) -> str:
    """Say what an acceptance pays. `rejections` counts its agent's rejected answers to the job."""
    if paid:
        return "It is paid already, so no credit moves."
    effect = f"It pays {offer.reward:,} credits"
    if job.job and job.job.reward != offer.reward:
        effect += f", as offered, although its row now says {job.job.reward:,}"
    if offer.is_live:
        return f"{effect}."
    is_contested = job.state is JobState.OFFERED and job.offer and job.offer.agent != offer.agent
    rival = ", unless the agent that has the job now is paid for it" if is_contested else ""
    row = "" if job.job and job.job.capability == offer.capability else "you restore its row and "
    other = "you accept its other answer too and " if rejections > 1 else ""
    return f"{effect}, once {row}{other}its author has answered a new task{rival}."


def _refund(paid: int) -> str:
    return f"Its payment of {paid:,} credits is taken back." if paid else "It pays nothing."
