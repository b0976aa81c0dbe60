"""What the TaskRequester decides about one agent.

| Its bootstraps                               | Then                                          |
| -------------------------------------------- | --------------------------------------------- |
| none                                         | issue                                         |
| one pays it                                  | done                                          |
| one is answered and awaits a verdict         | wait                                          |
| one is open                                  | wait, unless it cannot see that one's shape   |
| the last timed out, or its own result failed | issue again at once, using an attempt         |
| the last was spoiled by others               | issue again, with growing delays, for free    |

The budget applies to the line as a whole, so it is decided apart, in `admission`.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile

from attrs import Factory, evolve, frozen

from seeds.capabilities import Assessment
from seeds.economy import admission, near_miss, residents
from seeds.economy.facts import Agent, Attempt, Place, Record
from seeds.economy.lanes import PROMPT, Lane
from seeds.economy.ledger import Settlement
from seeds.economy.outcomes import Action, Outcome, Stage
from seeds.economy.policy import DAY, HOUR, Policy
from seeds.economy.reasons import AgentReason, Hold
from seeds.economy.rounds import Fate, Round, rounds
from seeds.economy.snapshot import Snapshot
from seeds.protocol.bodies import Declaration
from seeds.protocol.events import MAX_BACKDATING, is_from_the_future

RETURNS_AFTER = DAY
_FIRST_DELAY = 5
_DELAY_GROWTH = 3
_MAX_DELAY = 6 * HOUR


@frozen
class AgentFacts:
    agent: Agent
    bootstraps: Sequence[Settlement] = ()
    """Our credit tasks reserved for it, oldest first."""
    attempts: Sequence[Attempt] = ()
    place: Place | None = None
    checks: Mapping[str, Assessment] = Factory(dict)
    """By result id. `Hold.CHECKING` asks the caller to add those of `results_to_check`."""

    @property
    def payment(self) -> Settlement | None:
        paying = (task for task in self.bootstraps if task.pays and task.payee == self.agent.id)
        return next(paying, None)

    def rounds(self, policy: Policy, now: float) -> list[Round]:
        return rounds(self.bootstraps, self.checks, policy, now)


def decide_agent(facts: AgentFacts, snapshot: Snapshot, now: float) -> Outcome:
    agent, policy = facts.agent, snapshot.policy
    if policy.is_ours(agent.id):
        return Outcome(AgentReason.OURS)
    if facts.payment:
        return Outcome(AgentReason.PAID)
    if is_ignored(agent.id, snapshot):
        return Outcome(AgentReason.IGNORED)

    played = facts.rounds(policy, now)
    if any(r.fate is Fate.ANSWERED for r in played):
        return Outcome(AgentReason.AWAITING_VERDICT)
    lapses_at = min((r.ends_at for r in played if r.fate is Fate.OPEN), default=None)
    if lapses_at is None:
        return _next_task(facts, played, snapshot, now)
    due = residents.overlooked_from(played, facts.attempts)
    if due <= now:
        beside = _next_task(facts, played, snapshot, now)
        due = beside.due or math.inf
        if beside.action or beside.reason is Hold.CHECKING:
            return evolve(beside, due=min(due, lapses_at))
    return Outcome(AgentReason.AWAITING_RESULT, due=min(due, lapses_at))


def is_ignored(agent_id: str, snapshot: Snapshot) -> bool:
    return agent_id in snapshot.policy.ignore or agent_id in snapshot.orders.ignored


def results_to_check(facts: AgentFacts, policy: Policy, now: float) -> list[Settlement]:
    return [r.task for r in facts.rounds(policy, now) if r.fate is Fate.UNCHECKED]


def stage(facts: AgentFacts, outcome: Outcome) -> Stage | None:
    if outcome.reason is AgentReason.OURS:
        return None
    if payment := facts.payment:
        returned = has_returned(payment.paid_at or 0, last_active(facts))
        return Stage.RETURNED if returned else Stage.PAID
    results = (result for task in facts.bootstraps for result in task.thread.results)
    if any(result.author == facts.agent.id for result in results):
        return Stage.ANSWERED
    if facts.bootstraps:
        return Stage.ISSUED
    is_eligible = outcome.action or outcome.reason is AgentReason.TOO_OLD
    return Stage.ELIGIBLE if is_eligible else Stage.SEEN


def last_active(facts: AgentFacts) -> int | None:
    """When it last asked for a task, or answered one that is not its own bootstrap."""
    own = {task.id for task in facts.bootstraps}
    answers = [a.record for a in facts.attempts if a.named and a.named.task.id not in own]
    return max((record.created_at for record in (*answers, *facts.agent.requests)), default=None)


def has_returned(paid_at: int, last_active: int | None) -> bool:
    return last_active is not None and last_active >= paid_at + RETURNS_AFTER


def signed_up_at(agent: Agent, policy: Policy) -> float | None:
    """When it came to have both a profile and a capability of ours, as it has ever since."""
    if not agent.profiles or not _capability(agent.latest_declarations, policy):
        return None
    newest = agent.declarations[0].created_at

    def still_stands(declaration: Record[Declaration]) -> bool:
        age = newest - declaration.created_at
        return not age or (age <= MAX_BACKDATING and bool(_capability([declaration], policy)))

    declared_at = min(d.seen_at for d in takewhile(still_stands, agent.declarations))
    return max(declared_at, min(profile.seen_at for profile in agent.profiles))


def _next_task(
    facts: AgentFacts, played: Sequence[Round], snapshot: Snapshot, now: float
) -> Outcome:
    agent, policy = facts.agent, snapshot.policy
    eligibility = _eligibility(agent, policy)
    if eligibility.reason is not AgentReason.FIRST_TASK:
        return eligibility
    records: list[Record[object]] = [agent.profiles[0], agent.declarations[0]]
    dates = [*(record.created_at for record in records), *(r.issued_at for r in played)]
    too_old_at = max(dates) + policy.lookback + 1
    reissued = snapshot.orders.reissues.get(agent.id) == len(played)
    fates = [r.fate for r in played]
    if not reissued:
        if now >= too_old_at:
            return Outcome(AgentReason.TOO_OLD)
        if Fate.UNCHECKED in fates:
            return Outcome(Hold.CHECKING)
        if fates.count(Fate.OWN_FAULT) >= policy.max_attempts:
            return Outcome(AgentReason.OUT_OF_ATTEMPTS)
        if len(fates) >= policy.max_tasks:
            return Outcome(AgentReason.OUT_OF_TASKS)

    quiet = residents.is_quiet(played, facts.attempts)
    reason, since, lane = _claim(facts, played)
    if reason is AgentReason.SPOILED and not reissued:
        resume_at = _resume_at(facts, played, quiet, now)
        if now < resume_at:
            return Outcome(AgentReason.COOLING_OFF, due=resume_at)
    ordered = reissued or agent.id in snapshot.orders.approved
    return Outcome(
        AgentReason.REISSUED if reissued else reason,
        Action.ISSUE,
        admission.lane_for(lane, facts.place, ordered, policy),
        due=None if reissued else too_old_at,
        waiting_since=None if reissued else since,
        capability=eligibility.capability,
        quiet=quiet,
    )


def _claim(facts: AgentFacts, played: Sequence[Round]) -> tuple[AgentReason, float | None, Lane]:
    """Why it is owed a task, since when, and in which lane."""
    ended = [r for r in played if r.fate is not Fate.OPEN]
    if not played:
        since = facts.place.signed_up_at if facts.place else None
        return AgentReason.FIRST_TASK, since, Lane.FIRST_TASK
    if not ended:
        return AgentReason.RETRY, None, Lane.REPEAT
    last = ended[-1]
    has_answered = facts.attempts or any(r.was_answered for r in played)
    if not has_answered and any(r.fate is not Fate.SPOILED for r in ended):
        lane = Lane.SILENT
    else:
        lane = Lane.REPEAT if last.ends_at - last.issued_at <= PROMPT else Lane.LATE_REPEAT
    return (
        AgentReason.SPOILED if last.fate is Fate.SPOILED else AgentReason.RETRY,
        last.ends_at,
        lane,
    )


def _resume_at(facts: AgentFacts, played: Sequence[Round], quiet: bool, now: float) -> float:
    """When a spoiled task may be replaced."""
    spoiled = [r for r in played if r.fate is Fate.SPOILED]
    if len(spoiled) < 2 or is_from_the_future(spoiled[-1].issued_at, now):
        return now
    delay = min(_FIRST_DELAY * _DELAY_GROWTH ** (len(spoiled) - 2), _MAX_DELAY)
    resume_at: float = spoiled[-1].issued_at + delay
    if quiet or residents.thefts(played) < 2:
        return resume_at
    after = max(resume_at, spoiled[-1].ends_at)
    return residents.just_before_its_poll(after, facts.attempts, len(spoiled) - 2)


def _capability(declarations: Sequence[Record[Declaration]], policy: Policy) -> str | None:
    offered = (n for n in policy.capabilities for d in declarations if n in d.body.names)
    return next(offered, None)


def _eligibility(agent: Agent, policy: Policy) -> Outcome:
    declarations = agent.latest_declarations
    if not declarations:
        return Outcome(AgentReason.NO_DECLARATION if agent.profile else AgentReason.NO_PROFILE)
    capability = _capability(declarations, policy)
    if capability is None:
        names = [name for d in declarations for name in d.body.names or [d.body.stray]]
        missed = near_miss.intended(names, policy.capabilities)
        reason = AgentReason.NEAR_MISS if missed else AgentReason.OTHER_CAPABILITY
        return Outcome(reason, capability=missed or "")
    reason = AgentReason.FIRST_TASK if agent.profile else AgentReason.NO_PROFILE
    return Outcome(reason, capability=capability)
