"""What an agent should be told: its own mistakes, and what became of its tasks.

A hint goes out once for each agent and sort of mistake. A notice goes out once for each lost task,
and once for each task that replaces one. Nothing is sent about what happened over an hour ago.
"""

import math
from collections.abc import Iterator, Sequence

from attrs import frozen

from seeds.core.domain.decisions import Outcome, Snapshot
from seeds.core.domain.lanes import BULK_LANES, PROMPT, Lane
from seeds.core.domain.policy import HOUR, Policy
from seeds.core.domain.reasons import AgentReason, HintCause, Notice
from seeds.core.domain.records import Submission, Target
from seeds.protocol.bodies import MalformedResult
from seeds.requester.rules.attempts import Attempt, AttemptOutcome
from seeds.requester.rules.onboarding import AgentFacts, is_ignored

FRESH_FOR = HOUR
_PROFILE_MAY_FOLLOW = 5  # A kind 4 may come first, while the kind 0 is being mined.
_TASK_MAY_FOLLOW = 60  # A notice waits this long, so that it can give the new task's id.


@frozen
class Message:
    cause: HintCause | Notice
    agent: str
    replies_to: str
    dated: float
    capability: str
    task_id: str = ""
    """Names the task that the agent should answer."""
    due: float = -math.inf

    @property
    def lane(self) -> Lane:
        return Lane.NOTICE if isinstance(self.cause, Notice) else Lane.HINT

    @property
    def about(self) -> str:
        """Return the tag that tells this notice from others with the same cause."""
        if isinstance(self.cause, HintCause):
            return ""
        return f"{'new' if self.task_id else 'closed'}:{self.replies_to}"


def owed(facts: AgentFacts, outcome: Outcome, snapshot: Snapshot, now: float) -> list[Message]:
    """Return the hints and notices that the agent has not been sent, the most pressing first.

    Any that are not yet due come last, and any about something over an hour old are left out. Our
    own keys and ignored agents get none.
    """
    agent, policy = facts.agent, snapshot.policy
    if policy.is_ours(agent.id) or is_ignored(agent.id, snapshot):
        return []
    sent = {(hint.body.cause, hint.body.about) for hint in agent.hints}
    found = [*_notices(facts, outcome, policy, now), *slips(facts, outcome, policy)]
    found += _waits(facts, outcome, snapshot)
    messages = [m for m in found if now - m.dated <= FRESH_FOR and (m.cause, m.about) not in sent]
    return sorted(messages, key=lambda message: not is_due(message, now))


def is_due(message: Message, now: float) -> bool:
    """Say whether a hint may be sent yet.

    One that is due more than `PROMPT` seconds from now may be sent at once, since so long a wait
    means that the clock was set back.
    """
    return not now < message.due <= now + PROMPT


def slips(facts: AgentFacts, outcome: Outcome, policy: Policy) -> list[Message]:
    """Return the mistakes that the agent should be told about.

    Only its latest mistake of each sort is included, and only if the agent has not mended it.
    """
    agent, found = facts.agent, {}
    if outcome.reason in (AgentReason.NEAR_MISS, AgentReason.NO_PROFILE) and agent.declarations:
        kind_4 = agent.declarations[0]
        about = (agent.id, kind_4.id, kind_4.created_at, outcome.capability)
        if outcome.reason is AgentReason.NEAR_MISS:
            found[HintCause.NEAR_MISS] = Message(HintCause.NEAR_MISS, *about)
        if agent.profile is None:
            due = kind_4.seen_at + _PROFILE_MAY_FOLLOW
            found[HintCause.NO_PROFILE] = Message(HintCause.NO_PROFILE, *about, due=due)
    if agent.requests and (request := agent.requests[0]).body.lacks_payment_method:
        cause = HintCause.NO_PAYMENT_METHOD
        found[cause] = Message(cause, agent.id, request.id, request.created_at, "")
    own_task = None
    if outcome.reason is AgentReason.AWAITING_RESULT:
        unanswered = [task for task in facts.bootstraps if task.result is None]
        own_task = Target(unanswered[-1].thread.task, is_unanswered=True)
    for submission in facts.submissions:
        for cause, target in _slips_in(submission, own_task):
            if cause not in found and target.task.author in policy.issuers:
                record, task = submission.record, target.task
                about = (agent.id, record.id, record.created_at, task.body.capability)
                found[cause] = Message(cause, *about, task_id=task.id)
    return list(found.values())


def capped_until(sent: Sequence[int], unconfirmed: int, per_hour: int) -> float | None:
    """Return when one more hint may go, or None if it may go now.

    `sent` has the dates of the last hour's hints, in order. `unconfirmed` counts those that we have
    signed and the log does not yet have.
    """
    if len(sent) + unconfirmed < per_hour:
        return None
    return sent[0] + HOUR + 1 if sent else math.inf


def _slips_in(
    submission: Submission, own_task: Target | None
) -> Iterator[tuple[HintCause, Target]]:
    body, author = submission.record.body, submission.record.author
    named, tagged = submission.named, submission.tagged
    if isinstance(body, MalformedResult) and body.is_reply:
        if tagged and tagged.is_unanswered and tagged.task.body.reserved_for == author:
            yield HintCause.ANSWERED_BY_REPLY, tagged
        return
    meant = named or tagged
    if meant and meant.task.body.reserved_for not in (None, author):
        yield HintCause.NOT_YOUR_TASK, meant
    if tagged and tagged.is_unanswered and tagged.task.body.reserved_for in (None, author):
        target: Target | None = tagged
    else:
        target = None if named else own_task
    if target:
        has_task_id = not isinstance(body, MalformedResult) or body.has_task_id
        yield HintCause.WRONG_TASK_ID if has_task_id else HintCause.NO_TASK_ID, target


def _waits(facts: AgentFacts, outcome: Outcome, snapshot: Snapshot) -> Iterator[Message]:
    """Yield a hint that the agent must wait, due at once in a pause or else after ten minutes.

    Agents that signed up in a rush, or that never answer, get none, as they would use up the hourly
    cap on hints. Nor does an agent that has ever been told to wait.
    """
    since = outcome.waiting_since
    if outcome.action is None or since is None or outcome.lane in BULK_LANES:
        return
    agent, waits = facts.agent, (HintCause.PAUSED, HintCause.IN_LINE)
    if not any(hint.body.cause in waits for hint in agent.hints):
        cause, due = (waits[0], since) if snapshot.orders.paused else (waits[1], since + PROMPT)
        yield Message(cause, agent.id, agent.declarations[0].id, due, outcome.capability, due=due)


def _notices(facts: AgentFacts, outcome: Outcome, policy: Policy, now: float) -> Iterator[Message]:
    if not facts.bootstraps or facts.payment:
        return
    attempts = facts.attempts(policy, now)
    last = attempts[-1]
    about = (facts.agent.id, last.task.id)
    capability = last.task.thread.task.body.capability
    ended = [a for a in attempts if a.outcome not in (AttemptOutcome.OPEN, AttemptOutcome.ANSWERED)]
    if outcome.reason in (AgentReason.OUT_OF_ATTEMPTS, AgentReason.OUT_OF_TASKS):
        yield Message(Notice(outcome.reason), *about, last.ends_at, capability)
    elif ended and (cause := _misfortune(ended[-1])):
        if last is not ended[-1]:
            yield Message(cause, *about, last.issued_at, capability, task_id=last.task.id)
        else:
            due = last.ends_at + _TASK_MAY_FOLLOW
            yield Message(cause, *about, last.ends_at, capability, due=due)


def _misfortune(ended: Attempt) -> Notice | None:
    if ended.had_paid:
        return Notice.PAYMENT_REVERSED
    if ended.task.thief:
        return Notice.TASK_STOLEN
    return Notice.TASK_SPOILED if ended.outcome is AttemptOutcome.SPOILED else None
