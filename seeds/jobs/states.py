"""What has become of each offer of a job, and so of the job.

An offer is a task that is reserved for one agent, who has until the task's deadline to answer. An
answer is *delivered* once it has arrived in time and nobody whose word counts has found it wrong.

A delivered answer stays the job's answer, whatever strangers then do to its task. If they keep the
task from paying, the job is due another offer, which `assignment.py` gives only to the same agent.
Only the operator's `reject`, or a ban, takes a delivered answer away.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from seeds.capabilities import Assessment
from seeds.core.domain.decisions import Snapshot
from seeds.core.domain.ledger import Settlement, is_checkable, is_history, own_verdicts, reviews_of
from seeds.core.domain.policy import Policy
from seeds.core.domain.reasons import TaskReason
from seeds.core.domain.records import Hidden, Record
from seeds.protocol.bodies import ResultBody, Verdict
from seeds.requester.rules.attempts import Attempt, AttemptOutcome, attempt, is_wrong

REVIEW_AFTER = 60
"""An answer with no verdict after this many seconds is taken to await the operator's review.

This applies when the Verifier runs in another process, and so cannot be asked.
"""


Answer = Record[ResultBody]


class Job(NamedTuple):
    """Holds one row of the jobs file."""

    id: str
    capability: str
    input_json: str
    reward: int


class JobState(StrEnum):
    WAITING = "waiting"
    OFFERED = "offered"
    REVIEW = "review"
    UNREAD = "unread"
    DONE = "done"
    GIVEN_UP = "given_up"


class OfferState(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    """The answer awaits its check or its verdict."""
    REVIEW = "review"
    UNREAD = "unread"
    DONE = "done"
    LAPSED = "lapsed"
    OVERLOOKED = "overlooked"
    """The task lapsed, but it was hidden from careless bots, and perhaps from its agent too."""
    WRONG = "wrong"
    """The check failed the answer, or the agent revoked it."""
    REJECTED = "rejected"
    IGNORED = "ignored"
    """The operator banned the agent before it was paid."""
    SPOILED = "spoiled"
    """Others closed the task before the agent had delivered an answer."""


DELIVERED = (OfferState.DONE, OfferState.UNREAD, OfferState.REVIEW)
"""Lists the states of a delivered answer, from the most certain to the least."""
FAILED = (OfferState.WRONG, OfferState.REJECTED)
UNANSWERED = (OfferState.LAPSED, OfferState.OVERLOOKED)
AT_WORK = (OfferState.OPEN, OfferState.ANSWERED)
_UNDECIDED = (AttemptOutcome.OPEN, AttemptOutcome.ANSWERED, AttemptOutcome.UNCHECKED)
_STATES = {
    AttemptOutcome.OPEN: OfferState.OPEN,
    AttemptOutcome.WRONG: OfferState.WRONG,
    AttemptOutcome.WITHDRAWN: OfferState.WRONG,
    AttemptOutcome.LAPSED: OfferState.LAPSED,
    AttemptOutcome.OVERLOOKED: OfferState.OVERLOOKED,
    AttemptOutcome.SPOILED: OfferState.SPOILED,
}


class Offer(NamedTuple):
    """Describes one task that offers a job to one agent."""

    task: str
    job: str
    agent: str
    capability: str
    reward: int
    issued_at: int
    state: str
    changed_at: float
    """Says when the offer ended, or else when it was answered or made."""
    is_live: bool = False
    """Says whether the task has paid its agent, or still can."""
    is_paid: bool = False
    result: str | None = None
    """Names the agent's answer: the one that was judged, or else the first to arrive."""
    score: float | None = None
    is_accepted: bool = False
    lost_answer: bool = False
    """Says whether an answer was withdrawn or dropped before the operator could review it."""


class Progress(NamedTuple):
    """Sums up all the offers of one job."""

    state: JobState = JobState.WAITING
    offer: Offer | None = None
    """Holds the offer with the job's answer, or else the open one, or else the latest."""
    is_due: bool = True
    """Says whether the job needs another offer, for an answer or to pay for the one that it has."""


def job_attempt(
    task: Settlement, check: Assessment | None, snapshot: Snapshot, now: float
) -> Attempt:
    """Return the outcome of a task that offered a job, such as paid, wrong or lapsed.

    Anyone can publish a `failed` verdict, so only our own verdict or `check` shows that the answer
    was wrong.
    """
    ours, policy = own_verdicts(task, snapshot.policy), snapshot.policy
    if ours or not is_checkable(task, policy):
        was_wrong = any(verdict.body.reason == TaskReason.CHECK_FAILED for verdict in ours)
        return attempt(task, was_wrong or bool(is_wrong(check)), policy, now)
    return attempt(task, is_wrong(check), policy, now)


def offer_of(
    tried: Attempt, check: Assessment | None, awaits_word: bool, snapshot: Snapshot, now: float
) -> Offer:
    """Build the `Offer` record for a task that offered a job.

    `awaits_word` is True if the Verifier is waiting for the operator to accept or reject the
    answer.
    """
    task, request = tried.task, tried.task.thread.task
    agent, reviews = request.body.reserved_for or "", reviews_of(task, snapshot.orders)
    verdicts = _believed(task, snapshot, now)
    own = sorted((r for r in task.thread.results if r.author == agent), key=lambda r: r.seen_at)
    cited = [*reviews, *(result for verdict in verdicts for result in verdict.body.evidence)]
    answers = [r for result in cited for r in own if r.id == result] + own
    answer = next((r for r in answers if r.hidden is not Hidden.REVOKED), None)

    is_accepted = any(review.is_accepted for review in reviews.values())
    is_paid, is_undecided = tried.outcome is AttemptOutcome.PAID, tried.outcome in _UNDECIDED
    if not all(review.is_accepted for review in reviews.values()):
        state = OfferState.REJECTED
    elif tried.outcome is AttemptOutcome.ANSWERED and awaits_word and not is_accepted:
        state = OfferState.REVIEW
    elif answer is None or is_undecided:
        state = _STATES.get(tried.outcome, OfferState.ANSWERED)
    elif is_accepted:
        state = OfferState.DONE
    else:
        state = _unreviewed(tried, answer, check, snapshot, now)
    was_ignored = any(verdict.body.reason == TaskReason.IGNORED for verdict in verdicts)
    if (was_ignored or agent in snapshot.orders.ignored) and state in (*AT_WORK, OfferState.REVIEW):
        state = OfferState.IGNORED
    changed_at = (answer or request).seen_at if is_undecided else tried.ends_at
    was_kept_waiting = bool(own) and changed_at > own[0].seen_at + REVIEW_AFTER
    has_gone = state is OfferState.IGNORED or (state is OfferState.WRONG and was_kept_waiting)
    return Offer(
        task=task.id,
        job=request.body.job,
        agent=agent,
        capability=request.body.capability,
        reward=min(request.body.amount or 0, 2**62),
        issued_at=request.created_at,
        state=state.value,
        changed_at=changed_at,
        is_live=is_paid or (is_undecided and state not in (*FAILED, OfferState.IGNORED)),
        is_paid=is_paid,
        result=answer.id if answer else None,
        score=verdicts[0].body.score if verdicts else None,
        is_accepted=is_accepted and state is OfferState.DONE,
        lost_answer=bool(own) and not reviews and (has_gone or answer is not own[0]),
    )


def _believed(task: Settlement, snapshot: Snapshot, now: float) -> list[Record[Verdict]]:
    """Return the verdicts on a task that we trust, or an empty list if there are none.

    These are our Verifier's, or else those behind a payment that our Verifier will not undo. A
    TaskRequester in a separate process may not know the Verifier's key. It then trusts any payment,
    because the Verifier undoes wrong ones at once.
    """
    if ours := own_verdicts(task, snapshot.policy):
        return ours
    is_left_alone = (task.passed_at or 0) <= snapshot.verifier_since or is_history(task, now)
    return sorted(task.verdicts, key=lambda v: v.seen_at) if task.pays and is_left_alone else []


def _unreviewed(
    tried: Attempt, answer: Answer, check: Assessment | None, snapshot: Snapshot, now: float
) -> OfferState:
    """Return the state of an offer that has ended with an answer, and has no operator's word."""
    task, outcome = tried.task, tried.outcome
    passes = [v for v in _believed(task, snapshot, now) if v.body.verdict == "passed"]
    if passes and (outcome is AttemptOutcome.PAID or answer.id in passes[0].body.evidence):
        is_proven = all(_proves(verdict, answer.id, snapshot.policy) for verdict in passes)
        return OfferState.DONE if is_proven else OfferState.UNREAD
    if outcome is AttemptOutcome.SPOILED and _came_while_open(answer, task):
        is_known = answer is task.result and check and check.passed and not check.by_model
        return OfferState.DONE if is_known else OfferState.REVIEW
    return _STATES.get(outcome, OfferState.ANSWERED)


def _proves(verdict: Record[Verdict], answer_id: str, policy: Policy) -> bool:
    """Say whether a pass shows that an answer is right, though the operator has not accepted it.

    These passes do not:

    - the model's, which only filters junk;
    - one that cites another result, or repeats the operator's acceptance of another result;
    - a stranger's, if the Verifier runs on another host and we know its key.
    """
    is_strangers = policy.verifiers and not policy.verifier and not policy.is_ours(verdict.author)
    is_opinion = verdict.body.reason in (TaskReason.PLAUSIBLE, TaskReason.BUYER_PASSED)
    return not (is_strangers or is_opinion) and answer_id in (verdict.body.evidence or [answer_id])


def _came_while_open(answer: Answer, task: Settlement) -> bool:
    """Say whether the answer arrived in time, and before any rival answer or failed verdict.

    If a verdict cites the answer, the order does not matter. That is because a new mirror does not
    know when events arrived, but only the dates that they claim.
    """
    is_cited = any(answer.id in verdict.body.evidence for verdict in task.thread.verdicts)
    rivals: list[Record[object]] = [r for r in task.thread.results if r.author != answer.author]
    rivals += [v for v in task.thread.verdicts if v.body.verdict == "failed"]
    deadline = task.thread.task.body.deadline or answer.created_at
    is_first = is_cited or all(answer.seen_at <= rival.seen_at for rival in rivals)
    return is_first and answer.created_at <= deadline


def not_superseded(offers: Sequence[Offer]) -> list[Offer]:
    """Leave out each spoiled answer in review whose agent has also answered that job wrongly.

    Nobody could judge such an answer, so it gives way to the one that the check has failed.
    """
    wrong = {(offer.job, offer.agent) for offer in offers if offer.state == OfferState.WRONG}
    spoiled = (offer for offer in offers if offer.state == OfferState.REVIEW and not offer.is_live)
    superseded = [offer for offer in spoiled if (offer.job, offer.agent) in wrong]
    return [offer for offer in offers if offer not in superseded]


def progress(offers: Sequence[Offer]) -> Progress:
    """Say where a job stands, given all its offers with the oldest first."""
    live = [offer for offer in offers if offer.is_live]
    rejected = {offer.agent for offer in offers if offer.state == OfferState.REJECTED}
    delivered = (o for o in not_superseded(offers) if o.state in DELIVERED)

    def doubt(offer: Offer) -> tuple[bool, bool, int, bool]:
        """Return a sort key that puts the best answer first.

        An answer whose agent is paid is best, and then one whose agent may be. Ties go to the most
        certain state, then to an answer that was accepted and paid, and then to the oldest.
        """
        paid = [each.is_paid for each in live if each.agent == offer.agent]
        certainty = DELIVERED.index(OfferState(offer.state))
        return not any(paid), not paid, certainty, not (offer.is_accepted and offer.is_paid)

    if answer := min((o for o in delivered if o.agent not in rejected), key=doubt, default=None):
        return Progress(JobState(answer.state), answer, is_due=not live)
    if live:
        return Progress(JobState.OFFERED, live[-1], is_due=False)
    return Progress(offer=offers[-1] if offers else None)


def has_had_another_answer(offers: Sequence[Offer], answer: Offer) -> bool:
    """Say whether the operator may have seen an answer other than `answer` listed for this job."""
    # The same agent's earlier answers count too, since its later one may be a different text.
    others = [*offers[: offers.index(answer)], *(o for o in offers if o.agent != answer.agent)]
    return any(offer.lost_answer for offer in offers) or any(o.state in DELIVERED for o in others)
