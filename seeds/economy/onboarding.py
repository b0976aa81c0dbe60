"""What the TaskRequester decides about one agent.

| Its latest bootstrap                         | Then                                          |
| -------------------------------------------- | --------------------------------------------- |
| none                                         | issue                                         |
| open, or answered and awaiting a verdict     | wait                                          |
| any of them pays it                          | done                                          |
| timed out, or its own result failed          | issue again at once, using an attempt         |
| spoiled by others                            | issue again, with growing delays, for free    |

The budget applies to the line as a whole, so it is decided apart, in `budget`.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, IntEnum, auto

from attrs import frozen

from seeds.capabilities import Assessment
from seeds.economy import near_miss
from seeds.economy.facts import Agent, Hidden, Record
from seeds.economy.judging import is_checkable
from seeds.economy.ledger import Settlement, State, cancelled_at
from seeds.economy.outcomes import Action, Outcome
from seeds.economy.policy import Policy
from seeds.economy.reasons import Reason

_FIRST_DELAY = 5
_DELAY_GROWTH = 3
_MAX_DELAY = 6 * 3600


class Stage(IntEnum):
    """How far an agent has come down the funnel."""

    SEEN = 1
    ELIGIBLE = 2
    ISSUED = 3
    ANSWERED = 4
    PAID = 5


class Fate(Enum):
    OPEN = auto()
    ANSWERED = auto()
    UNCHECKED = auto()
    OWN_FAULT = auto()
    SPOILED = auto()


_WAITS = {Fate.OPEN: Reason.AWAITING_RESULT, Fate.ANSWERED: Reason.AWAITING_VERDICT}


@frozen
class AgentFacts:
    agent: Agent
    bootstraps: Sequence[Settlement]
    """Our credit tasks reserved for it, oldest first."""
    checks: Mapping[str, Assessment]
    """By result id. `Reason.CHECKING` asks the caller to add those of `results_to_check`."""
    reissue: bool = False
    """An operator has asked for one more task."""


def decide_agent(facts: AgentFacts, policy: Policy, now: float) -> Outcome:
    agent, bootstraps = facts.agent, facts.bootstraps
    if agent.id in policy.issuers or agent.id == policy.verifier:
        return Outcome(Reason.OURS)
    if _is_paid(facts):
        return Outcome(Reason.PAID)
    if agent.id in policy.ignore:
        return Outcome(Reason.IGNORED)

    fates = [_fate(task, facts, policy, now) for task in bootstraps]
    if fates and fates[-1] in _WAITS:
        due = _lapses_at(bootstraps[-1], policy) if fates[-1] is Fate.OPEN else None
        return Outcome(_WAITS[fates[-1]], due=due)

    eligibility = _eligibility(agent, policy)
    if eligibility.action is None:
        return eligibility
    if facts.reissue:
        return Outcome(Reason.REISSUED, Action.ISSUE, capability=eligibility.capability)
    records: list[Record[object] | None] = [agent.profile, *agent.declarations]
    records += [task.thread.task for task in bootstraps]
    too_old_at = max(record.created_at for record in records if record) + policy.lookback + 1
    if now >= too_old_at:
        return Outcome(Reason.TOO_OLD)
    if Fate.UNCHECKED in fates:
        return Outcome(Reason.CHECKING)
    if fates.count(Fate.OWN_FAULT) >= policy.max_attempts:
        return Outcome(Reason.OUT_OF_ATTEMPTS)
    if len(fates) >= policy.max_tasks:
        return Outcome(Reason.OUT_OF_TASKS)

    reason = Reason.RETRY if fates else Reason.FIRST_TASK
    if fates and fates[-1] is Fate.SPOILED:
        reason, spoils = Reason.SPOILED, fates.count(Fate.SPOILED)
        delay = min(_FIRST_DELAY * _DELAY_GROWTH ** max(spoils - 2, 0), _MAX_DELAY)
        resume_at = bootstraps[-1].thread.task.created_at + delay
        if spoils > 1 and now < resume_at:
            return Outcome(Reason.COOLING_OFF, due=resume_at)
    return Outcome(reason, Action.ISSUE, due=too_old_at, capability=eligibility.capability)


def results_to_check(facts: AgentFacts, policy: Policy, now: float) -> list[Settlement]:
    return [task for task in facts.bootstraps if _fate(task, facts, policy, now) is Fate.UNCHECKED]


def stage(facts: AgentFacts, outcome: Outcome) -> Stage | None:
    if outcome.reason is Reason.OURS:
        return None
    if outcome.reason is Reason.PAID:
        return Stage.PAID
    results = (result for task in facts.bootstraps for result in task.thread.results)
    if any(result.author == facts.agent.id for result in results):
        return Stage.ANSWERED
    if facts.bootstraps:
        return Stage.ISSUED
    return Stage.ELIGIBLE if outcome.action or outcome.reason is Reason.TOO_OLD else Stage.SEEN


def declared_capability(agent: Agent, policy: Policy) -> str | None:
    names = {name for declaration in agent.declarations for name in declaration.body.names}
    return next((name for name in policy.capabilities if name in names), None)


def missed_capability(agent: Agent, policy: Policy) -> str | None:
    bodies = [declaration.body for declaration in agent.declarations]
    names = [name for body in bodies for name in body.names or [body.stray]]
    return near_miss.intended(names, policy.capabilities)


def _is_paid(facts: AgentFacts) -> bool:
    return any(task.pays and task.payee == facts.agent.id for task in facts.bootstraps)


def _eligibility(agent: Agent, policy: Policy) -> Outcome:
    if not agent.declarations:
        return Outcome(Reason.NO_DECLARATION if agent.profile else Reason.NO_PROFILE)
    capability = declared_capability(agent, policy)
    if capability is None:
        missed = missed_capability(agent, policy)
        return Outcome(
            Reason.NEAR_MISS if missed else Reason.OTHER_CAPABILITY, capability=missed or ""
        )
    if agent.profile is None:
        return Outcome(Reason.NO_PROFILE, capability=capability)
    return Outcome(Reason.FIRST_TASK, Action.ISSUE, capability=capability)


def _lapses_at(task: Settlement, policy: Policy) -> int:
    request = task.thread.task
    deadline = request.body.deadline
    if deadline is None:
        deadline = request.created_at + policy.deadline
    return deadline + policy.grace + 1


def _was_free_until_its_deadline(task: Settlement) -> bool:
    """A result can be dated ahead, so its own date does not show that it came late."""
    deadline = task.thread.task.body.deadline
    if deadline is None or task.result is None:
        return False
    dates = [task.result.created_at, int(task.result.seen_at)]
    return min(dates + [verdict.created_at for verdict in task.verdicts]) > deadline


def _fate(task: Settlement, facts: AgentFacts, policy: Policy, now: float) -> Fate:
    thread, newcomer = task.thread, facts.agent.id
    own_results = [result for result in thread.results if result.author == newcomer]
    flagged = any(r.hidden is Hidden.FLAGGED for r in (*own_results[:1], *thread.verdicts))
    if thread.task.hidden or flagged or cancelled_at(thread) is not None:
        return Fate.SPOILED
    judged = task.state in (State.FAILED, State.DISPUTED)
    if task.result is None:
        if judged:
            return Fate.OWN_FAULT if own_results else Fate.SPOILED  # it revoked its result
        return Fate.OPEN if now < _lapses_at(task, policy) else Fate.OWN_FAULT
    if task.payee != newcomer:
        return Fate.OWN_FAULT if _was_free_until_its_deadline(task) else Fate.SPOILED
    if not is_checkable(task, policy):
        return Fate.SPOILED  # the operator has dropped its capability, so no pass will come
    if not judged:
        return Fate.ANSWERED
    if task.is_late():
        return Fate.OWN_FAULT
    # Any key can say `failed`, so only the check tells a wrong answer from a spoiled task.
    check = facts.checks.get(task.result.id)
    if check is None:
        return Fate.UNCHECKED
    return Fate.SPOILED if check.passed else Fate.OWN_FAULT
