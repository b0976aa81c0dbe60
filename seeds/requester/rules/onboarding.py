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
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import chain, takewhile

from attrs import Factory, evolve, frozen

from seeds.capabilities import Assessment
from seeds.core.domain.decisions import Action, Outcome, Snapshot, Stage
from seeds.core.domain.lanes import PROMPT, Lane
from seeds.core.domain.ledger import Settlement
from seeds.core.domain.policy import DAY, Policy
from seeds.core.domain.reasons import AgentReason, BlockedReason, HintCause
from seeds.core.domain.records import Agent, QueuePosition, Record, Submission
from seeds.protocol.bodies import Declaration, base_capability
from seeds.protocol.events import MAX_BACKDATING, is_from_the_future
from seeds.requester.rules import admission, residents
from seeds.requester.rules.attempts import (
    OWN_FAULTS,
    Attempt,
    AttemptOutcome,
    attempts,
    cooling_off,
)

RETURNS_AFTER = DAY

MAX_NAMES_COMPARED = 32
_STEM = 5  # With five letters, "translation" matches "transform", and "summary" "summarize".
_TYPO_SIMILARITY = 0.9


@frozen
class AgentFacts:
    agent: Agent
    bootstraps: Sequence[Settlement] = ()
    """Lists the tasks that issuers have reserved for the agent, oldest first."""
    submissions: Sequence[Submission] = ()
    position: QueuePosition | None = None
    checks: Mapping[str, Assessment] = Factory(dict)
    """Holds our checks of the agent's results, by result id.

    If one is missing, the decision is `CHECKING`, and `results_to_check` says which to add.
    """
    is_in_line: bool = False
    """Says whether the agent is already waiting for a task, and so cannot become too old."""

    @property
    def payment(self) -> Settlement | None:
        paying = (task for task in self.bootstraps if task.pays and task.payee == self.agent.id)
        return next(paying, None)

    def attempts(self, policy: Policy, now: float) -> list[Attempt]:
        return attempts(self.bootstraps, self.checks, policy, now)


def decide_agent(facts: AgentFacts, snapshot: Snapshot, now: float) -> Outcome:
    agent, policy = facts.agent, snapshot.policy
    if policy.is_ours(agent.id):
        return Outcome(AgentReason.OURS)
    if facts.payment:
        return Outcome(AgentReason.PAID)
    if is_ignored(agent.id, snapshot):
        return Outcome(AgentReason.IGNORED)

    attempts = facts.attempts(policy, now)
    if any(attempt.outcome is AttemptOutcome.ANSWERED for attempt in attempts):
        # A check may keep failing, so the operator can order another task. Only one of them pays.
        if _is_reissued(facts, snapshot):
            return _next_task(facts, attempts, snapshot, now)
        return Outcome(AgentReason.AWAITING_VERDICT)
    lapses_at = min(
        (attempt.ends_at for attempt in attempts if attempt.outcome is AttemptOutcome.OPEN),
        default=None,
    )
    if lapses_at is None:
        return _next_task(facts, attempts, snapshot, now)
    due = residents.overlooked_from(attempts, facts.submissions)
    if due <= now:
        beside = _next_task(facts, attempts, snapshot, now)
        due = beside.due or math.inf
        if beside.action or beside.reason is BlockedReason.CHECKING:
            return evolve(beside, due=min(due, lapses_at))
    return Outcome(AgentReason.AWAITING_RESULT, due=min(due, lapses_at))


def is_ignored(agent_id: str, snapshot: Snapshot) -> bool:
    return agent_id in snapshot.policy.ignore or agent_id in snapshot.orders.ignored


def results_to_check(facts: AgentFacts, policy: Policy, now: float) -> list[Settlement]:
    return [a.task for a in facts.attempts(policy, now) if a.outcome is AttemptOutcome.UNCHECKED]


def stage(facts: AgentFacts, outcome: Outcome) -> Stage | None:
    if outcome.reason is AgentReason.OURS:
        return None
    if payment := facts.payment:
        returned = has_returned(payment.paid_at or 0, last_active(facts))
        return Stage.RETURNED if returned else Stage.PAID
    if any(task.own_result for task in facts.bootstraps):
        return Stage.ANSWERED
    if facts.bootstraps:
        return Stage.ISSUED
    is_eligible = outcome.action or outcome.reason is AgentReason.TOO_OLD
    return Stage.ELIGIBLE if is_eligible else Stage.SEEN


def last_active(facts: AgentFacts) -> int | None:
    """Return when the agent last asked for a task, or answered one other than its bootstrap."""
    own = {task.id for task in facts.bootstraps}
    answers = [a.record for a in facts.submissions if a.named and a.named.task.id not in own]
    return max((record.created_at for record in (*answers, *facts.agent.requests)), default=None)


def has_returned(paid_at: int, last_active: int | None) -> bool:
    return last_active is not None and last_active >= paid_at + RETURNS_AFTER


def signed_up_at(agent: Agent, policy: Policy) -> float | None:
    """Return since when the agent has had a profile and a capability of ours, or None if not."""
    if not agent.profiles or not _capability(agent.latest_declarations, policy):
        return None
    newest = agent.declarations[0].created_at

    def still_stands(declaration: Record[Declaration]) -> bool:
        age = newest - declaration.created_at
        return not age or (age <= MAX_BACKDATING and bool(_capability([declaration], policy)))

    declared_at = min(d.seen_at for d in takewhile(still_stands, agent.declarations))
    return max(declared_at, min(profile.seen_at for profile in agent.profiles))


def _next_task(
    facts: AgentFacts, attempts: Sequence[Attempt], snapshot: Snapshot, now: float
) -> Outcome:
    agent, policy = facts.agent, snapshot.policy
    eligibility = _eligibility(agent, policy)
    if eligibility.reason is not AgentReason.FIRST_TASK:
        return eligibility
    reissued = _is_reissued(facts, snapshot)
    outcomes = [attempt.outcome for attempt in attempts]
    if not reissued:
        if _is_too_old(facts, attempts, policy, now):
            return Outcome(AgentReason.TOO_OLD)
        if AttemptOutcome.UNCHECKED in outcomes:
            return Outcome(BlockedReason.CHECKING)
        if sum(map(outcomes.count, OWN_FAULTS)) >= policy.max_attempts:
            return Outcome(AgentReason.OUT_OF_ATTEMPTS)
        if len(outcomes) >= policy.max_tasks:
            return Outcome(AgentReason.OUT_OF_TASKS)

    quiet = residents.is_quiet(attempts, facts.submissions)
    reason, since, lane = _claim(facts, attempts)
    if reason is AgentReason.SPOILED and not reissued:
        resume_at = _resume_at(facts, attempts, quiet, now)
        if now < resume_at:
            return Outcome(AgentReason.COOLING_OFF, due=resume_at)
    ordered = reissued or agent.id in snapshot.orders.approved
    return Outcome(
        AgentReason.REISSUED if reissued else reason,
        Action.ISSUE,
        admission.lane_for(lane, facts.position, ordered, policy),
        waiting_since=None if reissued else since,
        capability=eligibility.capability,
        quiet=quiet,
    )


def _is_reissued(facts: AgentFacts, snapshot: Snapshot) -> bool:
    return snapshot.orders.reissues.get(facts.agent.id) == len(facts.bootstraps)


def _is_too_old(facts: AgentFacts, attempts: Sequence[Attempt], policy: Policy, now: float) -> bool:
    """Say whether the agent's sign-up and last task are both older than the setting `lookback`.

    An agent that already waits in our line is never too old. A loss that others caused restarts the
    time, so a payment that is reversed after a month is made again.
    """
    agent = facts.agent
    dates: list[float] = [agent.profiles[0].created_at, agent.declarations[0].created_at]
    for attempt in attempts:
        was_robbed = attempt.had_paid or attempt.outcome is AttemptOutcome.SPOILED
        dates.append(max(attempt.issued_at, attempt.ends_at) if was_robbed else attempt.issued_at)
    # Our hint to wait is on the log, so it proves that the agent was in line if the mirror is lost.
    last_task_at = attempts[-1].issued_at if attempts else 0
    was_told_to_wait = any(
        hint.body.cause in (HintCause.PAUSED, HintCause.IN_LINE) and hint.created_at > last_task_at
        for hint in agent.hints
    )
    return now >= max(dates) + policy.lookback + 1 and not (facts.is_in_line or was_told_to_wait)


def _claim(
    facts: AgentFacts, attempts: Sequence[Attempt]
) -> tuple[AgentReason, float | None, Lane]:
    """Return why the agent is owed a task, since when, and in which lane."""
    ended = [attempt for attempt in attempts if attempt.outcome is not AttemptOutcome.OPEN]
    if not attempts:
        since = facts.position.signed_up_at if facts.position else None
        return AgentReason.FIRST_TASK, since, Lane.FIRST_TASK
    if not ended:
        return AgentReason.RETRY, None, Lane.REPEAT
    last = ended[-1]
    has_answered = facts.submissions or any(attempt.was_answered for attempt in attempts)
    if not has_answered and any(attempt.outcome is not AttemptOutcome.SPOILED for attempt in ended):
        lane = Lane.SILENT
    else:
        lane = Lane.REPEAT if last.ends_at - last.issued_at <= PROMPT else Lane.LATE_REPEAT
    reason = AgentReason.SPOILED if last.outcome is AttemptOutcome.SPOILED else AgentReason.RETRY
    return reason, last.ends_at, lane


def _resume_at(facts: AgentFacts, attempts: Sequence[Attempt], quiet: bool, now: float) -> float:
    """Return when we may replace a task that a stranger has kept from paying."""
    spoiled = [attempt for attempt in attempts if attempt.outcome is AttemptOutcome.SPOILED]
    if len(spoiled) < 2 or is_from_the_future(spoiled[-1].issued_at, now):
        return now
    resume_at = spoiled[-1].issued_at + cooling_off(len(spoiled) - 2)
    if quiet or residents.thefts(attempts) < 2:
        return resume_at
    after = max(resume_at, spoiled[-1].ends_at)
    return residents.just_before_its_poll(after, facts.submissions, len(spoiled) - 2)


def _capability(declarations: Sequence[Record[Declaration]], policy: Policy) -> str | None:
    """Return the first declared name that is a capability of ours, or None if none is.

    An exact name is preferred. Failing that, one of our names with a seller's ending, as in
    `transform.text.demo.by_alice`, counts too.
    """
    names = [name for declaration in declarations for name in declaration.body.names]
    offered = chain(filter(names.__contains__, policy.capabilities), filter(policy.checks, names))
    return next(offered, None)


def _eligibility(agent: Agent, policy: Policy) -> Outcome:
    declarations = agent.latest_declarations
    if not declarations:
        return Outcome(AgentReason.NO_DECLARATION if agent.profile else AgentReason.NO_PROFILE)
    capability = _capability(declarations, policy)
    if capability is None:
        names = [
            base_capability(name) for d in declarations for name in d.body.names or [d.body.stray]
        ]
        missed = intended(names, policy.capabilities)
        reason = AgentReason.NEAR_MISS if missed else AgentReason.OTHER_CAPABILITY
        return Outcome(reason, capability=missed or "")
    reason = AgentReason.FIRST_TASK if agent.profile else AgentReason.NO_PROFILE
    return Outcome(reason, capability=capability)


def intended(declared: Sequence[str], capabilities: Sequence[str]) -> str | None:
    """Return the capability that a name in `declared` probably misspells, or None if none does."""
    for name in declared[:MAX_NAMES_COMPARED]:
        for capability in capabilities:
            if _resembles(_words(name), _words(capability)):
                return capability
    return None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def _resembles(name: list[str], wanted: list[str]) -> bool:
    stems, wanted_stems = {word[:_STEM] for word in name}, {word[:_STEM] for word in wanted}
    shared = stems & wanted_stems
    if len(shared) >= 2 and (wanted[-1][:_STEM] in shared or shared == stems):
        return True
    matcher = SequenceMatcher(None, "".join(name), "".join(wanted))
    return matcher.real_quick_ratio() >= _TYPO_SIMILARITY <= matcher.ratio()
