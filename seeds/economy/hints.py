"""Slips that leave an agent unpaid, and that a reply can set right.

A hint goes out once per agent and cause, and only about an event of the last hour.
"""

import math
from collections.abc import Container, Sequence

from attrs import frozen

from seeds.economy.budget import HOUR
from seeds.economy.facts import Record
from seeds.economy.ledger import Settlement
from seeds.economy.onboarding import AgentFacts
from seeds.economy.outcomes import Outcome
from seeds.economy.policy import Policy
from seeds.economy.reasons import Reason

FRESH_FOR = HOUR
_PROFILE_MAY_FOLLOW = 5  # a kind 4 may come first, and its kind 0 takes proof of work


@frozen
class Slip:
    cause: Reason
    event: Record[object]
    capability: str
    task_id: str = ""

    @property
    def agent(self) -> str:
        return self.event.author

    @property
    def due(self) -> float:
        return self.event.seen_at + (_PROFILE_MAY_FOLLOW if self.cause is Reason.NO_PROFILE else 0)


def own_slips(facts: AgentFacts, outcome: Outcome, tagged_task: Settlement | None) -> list[Slip]:
    """`tagged_task` is the issuer's task, if any, that its result with no `task_id` points at."""
    agent, slips = facts.agent, []
    if outcome.reason in (Reason.NEAR_MISS, Reason.NO_PROFILE) and agent.declarations:
        slips.append(Slip(outcome.reason, agent.declarations[-1], outcome.capability))
        if outcome.reason is Reason.NEAR_MISS and agent.profile is None:
            slips.append(Slip(Reason.NO_PROFILE, agent.declarations[-1], outcome.capability))
    task = facts.bootstraps[-1] if outcome.reason is Reason.AWAITING_RESULT else tagged_task
    if agent.stray_result and task:
        request = task.thread.task.body
        if request.reserved_for not in (None, agent.id):
            slips.append(Slip(Reason.NOT_YOUR_TASK, agent.stray_result, request.capability))
        elif task.result is None:
            slips.append(Slip(Reason.NO_TASK_ID, agent.stray_result, request.capability, task.id))
    return slips


def intrusions(facts: AgentFacts) -> list[Slip]:
    """Other agents' answers to this newcomer's tasks."""
    return [
        Slip(Reason.NOT_YOUR_TASK, result, task.thread.task.body.capability, task.id)
        for task in facts.bootstraps
        for result in task.thread.results
        if result.author != facts.agent.id
    ]


def capped_until(sent: Sequence[int], unconfirmed: int, per_hour: int) -> float | None:
    """`sent` has the dates of the last hour's hints, in order. None if one more may go."""
    if len(sent) + unconfirmed < per_hour:
        return None
    return sent[0] + HOUR + 1 if sent else math.inf


def is_fresh(slip: Slip, now: float) -> bool:
    return now - slip.event.created_at <= FRESH_FOR


def is_owed(slip: Slip, causes_hinted: Container[str], policy: Policy, now: float) -> bool:
    return (
        is_fresh(slip, now)
        and slip.cause not in causes_hinted
        and slip.agent not in (*policy.issuers, policy.verifier)
        and slip.agent not in policy.ignore
    )
