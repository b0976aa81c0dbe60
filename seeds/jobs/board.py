"""Works out each job's state and who gets it next, by reading the mirror and applying the rules.

The service that offers jobs and every report use the same `JobBoard`, so they agree.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from seeds.core.domain.decisions import Snapshot
from seeds.core.store.mirror import Mirror
from seeds.jobs import assignment
from seeds.jobs.assignment import Candidate, JobReason, JobWait, Provider
from seeds.jobs.index import JobIndex
from seeds.jobs.states import (
    DELIVERED,
    Job,
    JobState,
    Offer,
    OfferState,
    has_had_another_answer,
    progress,
)
from seeds.requester.facts import AgentReader
from seeds.requester.rules import admission

_ENDINGS = {
    OfferState.LAPSED: "went unanswered",
    OfferState.OVERLOOKED: "went unanswered or unseen",
    OfferState.WRONG: "had a wrong answer",
    OfferState.REJECTED: "had an answer that you rejected",
    OfferState.IGNORED: "went to an agent that you ignore",
    OfferState.SPOILED: "spoiled by others",
}


class Standing(NamedTuple):
    """Says where one job stands."""

    id: str
    job: Job | None
    """Holds the job's row, or is None if the row was removed while the job was under way."""
    state: JobState
    offer: Offer | None = None
    """Holds the offer with the job's answer, or else the open one, or else the last answered."""
    wait: JobReason | None = None
    """Says why the job has not been offered, if it is due an offer."""
    reason: str = ""
    """Says in words why the job waits, and what became of its earlier offers."""
    cost: int = 0
    """Gives what the ledger now pays for the job, the treasury's fee included."""
    is_ambiguous: bool = False
    """Says whether an earlier listing may have shown another answer under this job's id."""


class JobBoard:
    """Works out where jobs stand, and who gets them, at one moment.

    A board caches what it reads from the mirror, so make a new one for each decision or report.
    """

    def __init__(self, mirror: Mirror, snapshot: Snapshot, now: float) -> None:
        self.index = JobIndex(mirror.db)
        self._mirror, self._snapshot, self._now = mirror, snapshot, now
        self._pools: dict[str, list[Candidate]] = {}
        self._takers_of_new_jobs: dict[str, Provider | JobWait] = {}

    @cached_property
    def room(self) -> float:
        """Return the greatest reward that a new task can offer without exceeding `max_supply`."""
        issuance = AgentReader(self._mirror).issuance(self._snapshot.policy, self._now)
        return admission.room(issuance, self._snapshot)

    def pool(self, capability: str) -> list[Candidate]:
        """List the agents that declare `capability` in turn order, each with its wait or None.

        Agents that we have never paid are left out if they could earn a bootstrap for it instead.
        """
        if capability not in self._pools:
            policy = self._snapshot.policy
            # Those that can earn a bootstrap do that first, as the budget limits their number.
            has_budget = bool(policy.tasks_per_hour and policy.tasks_per_day)
            only_paid = has_budget and policy.checks(capability)
            providers = self.index.providers(capability, only_paid, self._now)
            unpaid_hold = [] if all(p.is_paid for p in providers) else self._unpaid_hold
            self._pools[capability] = assignment.candidates(providers, unpaid_hold, self._now)
        return self._pools[capability]

    def postpone(self, agent: str, capability: str, until: float) -> None:
        """Make this board treat `agent` as unavailable before the time `until`.

        The caller can then send the agent's offer just before the agent next polls the relay.
        """
        wait, self._takers_of_new_jobs = JobWait(JobReason.COOLING_OFF, until), {}
        self._pools[capability] = [
            (p, wait if p.agent == agent else w) for p, w in self.pool(capability)
        ]

    def keep_only(self, agent: str, capability: str) -> None:
        """Make this board consider only `agent`, to learn if an offer signed for it may be sent."""
        self._pools[capability] = [each for each in self.pool(capability) if each[0].agent == agent]

    def assign(self, capability: str, reward: int, offers: Sequence[Offer]) -> Provider | JobWait:
        """Return the agent that gets a job's next offer, or else why the job must wait.

        `offers` are the job's earlier offers, oldest first.
        """
        if self._snapshot.orders.paused:
            return JobWait(JobReason.PAUSED)
        if owed(reward, offers) > self.room:
            return JobWait(JobReason.MAX_SUPPLY)
        if not offers and capability in self._takers_of_new_jobs:
            return self._takers_of_new_jobs[capability]
        found = assignment.assign(offers, self.pool(capability), self._snapshot.policy, self._now)
        return found if offers else self._takers_of_new_jobs.setdefault(capability, found)

    def standing(self, job_id: str, job: Job | None = None) -> Standing | None:
        """Say where a job stands, or return None if it is unknown. `job` is its row in the file."""
        offers, loaded = self.index.offers_of_job(job_id), self.index.job(job_id)
        if not (job or loaded or offers):
            return None
        (state, offer, is_due), wait = progress(offers), None
        if is_due and loaded:
            wait = self._wait(loaded.capability, loaded.reward, offers)
        elif is_due and job:
            wait = JobReason.NOT_LOADED
        words = [wait.meaning, wait.next_step] if wait else []
        if state is JobState.WAITING:
            # The answer that was failed or rejected is listed, as only its id can overrule that.
            offer = next((o for o in offers[::-1] if o.result and o.state not in DELIVERED), None)
            ends = Counter(each.state for each in offers)
            if told := [f"{ends[end]} {how}" for end, how in _ENDINGS.items() if ends[end]]:
                words.append(f"Of its offers, {', '.join(told)}.")
            if wait and assignment.is_given_up(offers, wait, self._snapshot.policy):
                state = JobState.GIVEN_UP
        cost = sum(each.reward for each in offers if each.is_paid)
        if offer and offer.state == state.value and not (offer.is_live or cost):
            words.insert(0, "Its task no longer pays, so only its author is offered that again.")
        is_ambiguous = offer is not None and has_had_another_answer(offers, offer)
        reason = " ".join(words)
        return Standing(job_id, job or loaded, state, offer, wait, reason, cost, is_ambiguous)

    def counts(self) -> tuple[dict[str, int], dict[str, int]]:
        """Return counts of all jobs by `JobState`, and of waiting or given-up ones by reason."""
        states, waits = Counter(self.index.count_states()), Counter[str]()
        too_dear = JobReason.PAUSED if self._snapshot.orders.paused else JobReason.MAX_SUPPLY
        for capability in self.index.capabilities_due():
            new, fitting = self.index.count_new(capability, self.room)
            waits[self._wait(capability, 0, ())] += fitting
            waits[too_dear] += new - fitting
            for job_id, _ in self.index.due_again(capability):
                found = self.standing(job_id)
                if found and found.wait and found.state in (JobState.WAITING, JobState.GIVEN_UP):
                    waits[found.wait] += 1
                    states[JobState.GIVEN_UP] += found.state is JobState.GIVEN_UP
        states[JobState.WAITING] -= states[JobState.GIVEN_UP]
        return {s.value: states[s] for s in JobState}, {r.value: waits[r] for r in JobReason}

    def _wait(self, capability: str, reward: int, offers: Sequence[Offer]) -> JobReason:
        found = self.assign(capability, reward, offers)
        return found.reason if isinstance(found, JobWait) else JobReason.NEXT

    @cached_property
    def _unpaid_hold(self) -> list[str]:
        under_way, ledger = self.index.under_way(), self._mirror.ledger
        agents, issuers = {agent for _, _, agent in under_way}, self._snapshot.policy.issuers
        unpaid = {agent for agent in agents if not ledger.has_standing(agent, issuers)}
        return [state for _, state, agent in under_way if agent in unpaid]


def owed(reward: int, offers: Sequence[Offer]) -> int:
    """Return the reward of a job's next offer, which is normally `reward`, from the jobs file.

    If an agent has already delivered the answer, it is the reward of the offer that it answered,
    since that is what the agent was promised.
    """
    state, answer, _ = progress(offers)
    return answer.reward if answer and state is not JobState.WAITING else reward
