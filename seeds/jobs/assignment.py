"""Who gets a job next, or why nobody does. The same rule makes the offers and explains the waits.

A job is with one agent at a time, and an agent works on one job at a time. An offer cannot be taken
back, so the limits here keep all but a few jobs away from those that may only sit on them:

| An agent that                                  | Gets                                            |
| ---------------------------------------------- | ----------------------------------------------- |
| we have never paid                             | one of the few jobs that all such keys share    |
| has been silent for an hour                    | one of the few jobs that all such agents share  |
| has many answers in review                     | none until the operator has read some           |
| let a job lapse, or keeps giving wrong answers | none until it has rested, or declared again     |
| answered this job wrongly                      | other jobs, but never this one                  |

Tries are counted for each agent, so nobody can use up another's. A job is given up only when nobody
is left for it.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from seeds.core.domain.lanes import PROMPT
from seeds.core.domain.policy import DAY, HOUR, Policy
from seeds.core.domain.reasons import Explained
from seeds.jobs.states import (
    AT_WORK,
    DELIVERED,
    FAILED,
    UNANSWERED,
    JobState,
    Offer,
    OfferState,
    not_superseded,
    progress,
)
from seeds.requester.rules.attempts import cooling_off

RECENT = HOUR
"""An agent counts as active for this many seconds after its latest event."""
MAX_UNPROVEN = 3
"""Agents that we have never paid may hold this many jobs in all, and so may inactive agents."""
MAX_IN_REVIEW = 10
"""An agent may have this many answers in review, and one more for each that has been accepted."""
OFFERS_REMEMBERED = 20
_COUNTED = (*DELIVERED, *FAILED, *UNANSWERED)
"""Lists the states that say something of an agent's own work, and so make up its record."""
_FAILURES_IN_A_ROW = 3
_LONGEST_REST = 7 * DAY


class JobReason(Explained):
    """Says why a job has not been offered. Of several that apply, the earliest here is given."""

    NOT_LOADED = (
        "not_loaded",
        "The running service has not read this row.",
        "Run reload, or start the services.",
    )
    PAUSED = "paused", "Issuance is paused.", "Run resume."
    MAX_SUPPLY = (
        "max_supply",
        "Its reward would exceed requester.max_supply.",
        "Raise that setting, and run reload.",
    )
    NEXT = "next", "An agent is free for it.", "It is offered in its turn."
    COOLING_OFF = (
        "cooling_off",
        "Others have spoiled its agent's tasks.",
        "It is offered after a delay.",
    )
    AGENTS_BUSY = (
        "agents_busy",
        "The agents that could take it are busy with other jobs.",
        "It is offered when one is free.",
    )
    AWAITING_REVIEW = (
        "awaiting_review",
        "The agents that could take it await your review of their answers.",
        "Run jobs --state review, and then accept or reject.",
    )
    AGENTS_UNPROVEN = (
        "agents_unproven",
        "Only silent or never paid agents could take it, and they hold all the jobs that they may.",
        "It is offered when one of those jobs is settled or lapses.",
    )
    AGENTS_PASSED_OVER = (
        "agents_passed_over",
        "The agents that could take it have let a job lapse, or keep answering wrongly.",
        "It is offered when one has rested, or publishes its kind 4 again.",
    )
    NOBODY_LEFT = (
        "nobody_left",
        "No agent that may still have it declares its capability.",
        "It is offered when one does.",
    )
    NO_PROVIDER = (
        "no_provider",
        "Nobody who can take jobs declares its capability.",
        "Check the name, or find an agent to declare it in a kind 4.",
    )


_PRECEDENCE = list(JobReason)


class JobWait(NamedTuple):
    reason: JobReason
    until: float = math.inf


class Provider(NamedTuple):
    """Describes an agent that has declared a job's capability."""

    agent: str
    is_paid: bool = True
    alive_at: float = 0
    offered_at: int = 0
    """Says when the agent was last offered a job, or is 0 if it never was."""
    hold_up: str = ""
    """Names the `JobReason` that keeps the agent from taking any job until `free_at`."""
    free_at: float = 0

    @property
    def has_missed(self) -> bool:
        """Say whether the agent has been passed over for missed deadlines or wrong answers.

        This stays true after the agent's rest has ended, until it delivers an answer. It is false
        while the agent works on a job, or has too many answers in review.
        """
        return self.hold_up == JobReason.AGENTS_PASSED_OVER


Candidate = tuple[Provider, JobWait | None]
"""Pairs a provider with the reason why it cannot take a job now, or with None if it can."""


def own_hold_up(
    offers: Sequence[Offer], is_review_full: bool, declared_at: float, policy: Policy
) -> JobWait | None:
    """Return why and until when an agent's own record keeps it from jobs, or None if it is free.

    `offers` are the agent's latest offers, oldest first. `declared_at` is when it last published
    its profile or its capabilities. `is_review_full` says whether it has as many answers in review
    as it may. The time is not compared with the present, so a wait that is returned may already
    have ended.
    """
    if any(offer.state in AT_WORK for offer in offers):
        return JobWait(JobReason.AGENTS_BUSY)
    counted = [o for o in not_superseded(offers) if o.state in _COUNTED]
    misses = [*takewhile(lambda offer: offer.state not in DELIVERED, reversed(counted))]
    strikes = sum(offer.state in UNANSWERED for offer in misses)
    # A run of rejections after a longer run of good answers is no sign of a bad agent.
    if 2 * sum(offer.state in FAILED for offer in counted) > len(counted):
        strikes += max(len(misses) - strikes - _FAILURES_IN_A_ROW + 1, 0)
    if is_review_full:
        return JobWait(JobReason.AWAITING_REVIEW)
    if strikes:
        since, rest = misses[0].changed_at, policy.job_deadline * 2 ** (strikes - 1)
        # An agent need not rest for a single task that we may have hidden from it.
        is_excused = [offer.state for offer in misses] == [OfferState.OVERLOOKED]
        until = 0 if is_excused or declared_at > since else since + min(rest, _LONGEST_REST)
        return JobWait(JobReason.AGENTS_PASSED_OVER, until)
    spoiled = [*takewhile(lambda offer: offer.state == OfferState.SPOILED, reversed(offers))]
    return _cooling(spoiled[::-1])


def candidates(
    providers: Sequence[Provider], unpaid_hold: Sequence[str], now: float
) -> list[Candidate]:
    """Pair each provider of one capability with why it must wait, or with None if it is free.

    Agents that we have never paid may hold only `MAX_UNPROVEN` jobs between them, and so may
    inactive agents. `unpaid_hold` has the state of each job that a never paid agent is working on,
    or has in review.
    """
    is_anyone_here = any(provider.alive_at >= now - RECENT for provider in providers)
    # With nobody else to wait for, we try a few more every ten minutes, in search of a live one.
    patience = math.inf if is_anyone_here else PROMPT
    busy = (provider for provider in providers if provider.hold_up == JobReason.AGENTS_BUSY)
    trials = [p.offered_at + patience for p in busy if p.alive_at < p.offered_at - RECENT]
    trials = [ends_at for ends_at in trials if ends_at > now]

    def wait(provider: Provider) -> JobWait | None:
        if provider.free_at > now:
            return JobWait(JobReason(provider.hold_up), provider.free_at)
        if not provider.is_paid and len(unpaid_hold) >= MAX_UNPROVEN:
            is_unread = set(unpaid_hold) == {OfferState.REVIEW}
            return JobWait(JobReason.AWAITING_REVIEW if is_unread else JobReason.AGENTS_UNPROVEN)
        if provider.alive_at < now - RECENT and len(trials) >= MAX_UNPROVEN:
            return JobWait(JobReason.AGENTS_UNPROVEN, min(trials))
        return None

    return [(provider, wait(provider)) for provider in providers]


def assign(
    offers: Sequence[Offer], pool: Sequence[Candidate], policy: Policy, now: float
) -> Provider | JobWait:
    """Return the first agent in `pool` that may take a job now, or else why the job must wait.

    `offers` are the job's earlier offers, oldest first. If one of them lapsed, `pool` is first
    reordered. Agents that have missed jobs then go last, and get this one only if no agent ahead of
    them is merely busy.
    """
    owner, waits = _owner(offers, pool, policy), list[JobWait]()
    has_lapsed = any(offer.state in UNANSWERED for offer in offers)
    if has_lapsed:  # Agents that deliver go first, or a farm's keys could sit on the job in turn.
        pool = sorted(pool, key=lambda each: (each[0].has_missed, not each[0].offered_at))
    for provider, wait in pool:
        if has_lapsed and provider.has_missed and JobWait(JobReason.AGENTS_BUSY) in waits:
            break
        own = [offer for offer in offers if offer.agent == provider.agent]
        has_failed = any(offer.state in FAILED for offer in own) and owner is None
        if owner not in (None, provider.agent) or has_failed or len(own) >= policy.max_tasks:
            continue
        wait = wait or _cooling(own)
        if wait is None or wait.until <= now:
            return provider
        waits.append(wait)
    if not waits:
        return JobWait(JobReason.NOBODY_LEFT if pool else JobReason.NO_PROVIDER)
    return JobWait(_foremost(wait.reason for wait in waits), min(wait.until for wait in waits))


def is_given_up(offers: Sequence[Offer], reason: JobReason, policy: Policy) -> bool:
    """Say whether a waiting job has had `max_attempts` offers, and no agent is left to try."""
    is_nobody_left = reason in (JobReason.NOBODY_LEFT, JobReason.NO_PROVIDER)
    return is_nobody_left and len(offers) >= policy.max_attempts


def _owner(offers: Sequence[Offer], pool: Sequence[Candidate], policy: Policy) -> str | None:
    """Return the agent for which the job's next offer is kept, or None if any agent may have it.

    Answers are public. So whoever spoils a task must not get the job, or it could copy the answer.
    """
    state, last, _ = progress(offers)
    if last is None or state is not JobState.WAITING:
        return last and last.agent
    tries = [offer.state for offer in offers if offer.agent == last.agent]
    most_tries = min(policy.max_attempts, policy.max_tasks)
    if set(tries) == {OfferState.SPOILED} and len(tries) < most_tries:
        will_be_free = (None, JobReason.COOLING_OFF, JobReason.AGENTS_BUSY)
        if any(p.agent == last.agent and (w and w.reason) in will_be_free for p, w in pool):
            return last.agent
    return None


def _cooling(closed: Sequence[Offer]) -> JobWait | None:
    """Return the wait before another offer, or None if `closed` has fewer than two offers.

    The wait grows with each closed offer, so that whoever keeps ruining our tasks cannot use up our
    quota of events.
    """
    if len(closed) < 2:
        return None
    return JobWait(JobReason.COOLING_OFF, closed[-1].changed_at + cooling_off(len(closed) - 2))


def _foremost(reasons: Iterable[JobReason]) -> JobReason:
    return min(reasons, key=_PRECEDENCE.index)
