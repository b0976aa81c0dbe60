"""The rules for the operator's jobs: what became of an offer, and who may have a job next.

A job is offered to one agent at a time, and an agent has one job at a time. Agents that have
delivered in the last hour go first and take turns. While there is such an agent, only a few jobs at
once go to others, so departed agents cannot hold up many. An unanswered job is taken back when
another agent has nothing to do.

Tries are counted for each agent. An agent that has answered a job wrongly never gets that job
again, but it cannot use up anyone else's try. So a job is given up only when nobody is left for it.
"""

import math
from collections.abc import Collection, Sequence

from seeds.core.domain.jobs import Offer, OfferState, Provider, TrackRecord
from seeds.core.domain.lanes import PROMPT
from seeds.core.domain.ledger import Settlement, State, cancellation
from seeds.core.domain.policy import HOUR, Policy
from seeds.core.domain.reasons import TaskReason
from seeds.core.domain.records import Hidden, visible
from seeds.requester.rules.attempts import cooling_off

RECENT = HOUR
"""An agent counts as being here for this long after it delivers or shows life."""
MAX_TRIALS = 3
"""This many jobs may be out with agents that have not delivered lately, while another has."""
FAILURES_IN_A_ROW = 3
_MAX_IN_REVIEW = 10
_PATIENCE_WITH_THE_SILENT = 15
_REVIEW_AFTER = 60
_WRONG_ANSWERS = (TaskReason.CHECK_FAILED, TaskReason.BUYER_FAILED)


def offer_of(
    task: Settlement, reason: str, policy: Policy, now: float
) -> tuple[Offer, float | None]:
    """Describe a job's task, and say when time alone may change that.

    `reason` is where the task stands with the Verifier.
    """
    request = task.thread.task
    agent = request.body.reserved_for or ""
    state, changed_at, due = _state(task, reason, policy, now)
    is_delivered = state in (OfferState.DONE, OfferState.REVIEW, OfferState.FAILED)
    said = [v for v in task.verdicts if v.author in policy.verifiers or not policy.verifier]
    offer = Offer(
        task=task.id,
        job=request.body.job,
        agent=agent,
        capability=request.body.capability,
        reward=min(request.body.amount or 0, 2**62),
        issued_at=request.created_at,
        state=state.value,
        changed_at=changed_at,
        result=task.result.id if task.result and is_delivered else None,
        score=said[-1].body.score if said and is_delivered else None,
        is_accepted=any(accept.author == agent for accept in visible(task.thread.accepts)),
    )
    return offer, due


def _state(
    task: Settlement, reason: str, policy: Policy, now: float
) -> tuple[OfferState, float, float | None]:
    thread, request, result = task.thread, task.thread.task, task.result
    if result and task.pays and task.payee == request.body.reserved_for:
        return OfferState.DONE, result.seen_at, None
    if thread.lacks:
        return OfferState.ANSWERED, request.seen_at, None
    failures = [verdict for verdict in thread.verdicts if verdict.body.verdict == "failed"]
    flagged = [record for record in (*thread.results, *failures) if record.hidden is Hidden.FLAGGED]
    hidden = [r for r in flagged if r in failures or r.author == request.body.reserved_for]
    if request.hidden or hidden:
        return OfferState.SPOILED, (request if request.hidden else hidden[0]).marked_at, None
    cancels = (cancel for cancel in thread.cancels if cancel.author == request.author)
    # Flags can hide our cancel, but an unanswered offer stays taken back.
    if cancel := cancellation(thread) if result else next(cancels, None):
        return OfferState.LAPSED, cancel.seen_at, None
    if result and task.thief:
        return OfferState.SPOILED, result.seen_at, None
    lapses_at, is_failed = task.lapses_at(policy), task.state in (State.FAILED, State.DISPUTED)
    if result is None and not is_failed:
        if now < lapses_at:
            return OfferState.OPEN, request.seen_at, lapses_at
        return OfferState.LAPSED, lapses_at, None
    if result and task.is_late:
        return OfferState.LAPSED, request.body.deadline or lapses_at, None
    if result is None or is_failed:
        ours = [v for v in failures if v.author in policy.verifiers or not policy.verifier]
        was_wrong = result and any(verdict.body.reason in _WRONG_ANSWERS for verdict in ours)
        ended_at = min(verdict.seen_at for verdict in failures)
        return OfferState.FAILED if was_wrong else OfferState.SPOILED, ended_at, None
    # A Verifier that runs apart publishes nothing when it is unsure, so its silence must tell us.
    review_at = math.inf if policy.verifier else result.seen_at + _REVIEW_AFTER
    if reason == TaskReason.AWAITING_BUYER or now >= review_at:
        return OfferState.REVIEW, result.seen_at, None
    return OfferState.ANSWERED, result.seen_at, None if policy.verifier else review_at


def track_record(offers: Sequence[Offer]) -> TrackRecord:
    """Sum up an agent's latest offers, given oldest first.

    After one lapse or several wrong answers in a row, it gets no job until it is active again.
    """
    if not offers:
        return TrackRecord()
    states = [offer.state for offer in offers]
    is_at_work = OfferState.OPEN in states or OfferState.ANSWERED in states
    recent = offers[-FAILURES_IN_A_ROW:]
    keeps_failing = [offer.state for offer in recent] == [OfferState.FAILED] * FAILURES_IN_A_ROW
    is_passed_over = keeps_failing or states[-1] == OfferState.LAPSED
    delivered = (o.changed_at for o in offers if o.state in (OfferState.DONE, OfferState.REVIEW))
    return TrackRecord(
        is_busy=is_at_work or states.count(OfferState.REVIEW) >= _MAX_IN_REVIEW,
        offered_at=offers[-1].issued_at,
        delivered_at=max(delivered, default=0),
        passed_over_at=max(offer.changed_at for offer in recent) if is_passed_over else 0,
    )


def may_have_from(
    agent: str, tries: Sequence[Offer], available: Collection[str], policy: Policy
) -> float:
    """Return when this agent may be offered a job with these earlier offers, or infinity if never.

    The delay lets another agent have the job first, and keeps a spoiler from using up our quota.
    """
    own = [offer for offer in tries if offer.agent == agent]
    if not own:
        return -math.inf
    if len(own) >= policy.max_tasks or any(offer.state == OfferState.FAILED for offer in own):
        return math.inf
    if own[-1].state == OfferState.LAPSED and set(available) - {offer.agent for offer in tries}:
        # Wait until all earlier takers could have had a turn, so that a farm cannot hog the job.
        return own[-1].changed_at + PROMPT * len(tries)
    return own[-1].changed_at + cooling_off(len(own) - 1)


def is_given_up(tries: Sequence[Offer], available: Collection[str], policy: Policy) -> bool:
    """Say whether a waiting job has had its tries, and no available agent may have it again."""
    if len(tries) < policy.max_attempts or len(available) > len(tries):
        return False
    return all(may_have_from(agent, tries, available, policy) == math.inf for agent in available)


def may_keep(offer: Offer, tries: Sequence[Offer], has_delivered: bool) -> bool:
    """Say whether the agent's kind 51 lets it keep the job until the deadline.

    Once someone has accepted a job and let it lapse, that holds only for an agent that delivers.
    Otherwise each key of a farm could hold the job for a whole deadline.
    """
    was_hoarded = any(o.is_accepted and o.state == OfferState.LAPSED for o in tries)
    return offer.is_accepted and (has_delivered or not was_hoarded)


def taken_back_from(offer: Offer, holder_alive_at: float, other: Provider, now: float) -> float:
    """Return when an open offer may be taken back, for another agent that has nothing to do."""
    was_silent = holder_alive_at < offer.changed_at - RECENT
    is_better = was_silent and max(other.alive_at, other.delivered_at) >= now - RECENT
    return offer.changed_at + (_PATIENCE_WITH_THE_SILENT if is_better else PROMPT)
