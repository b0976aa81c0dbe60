"""Reports on the line of agents that wait for a task.

It says what holds each lane up, what one agent must wait for, and how much proof of work would put
an agent first.
"""

from attrs import frozen

from seeds.core.domain.decisions import Snapshot
from seeds.core.domain.lanes import CROWD_SIZE, REPEAT_LANES, TASK_LANES, Lane, Wait, merit
from seeds.core.domain.reasons import ISSUE_REASONS, AgentReason
from seeds.core.domain.records import QueuePosition
from seeds.core.store.mirror import Mirror
from seeds.core.store.work_items import ItemType
from seeds.protocol.events import RATE_WINDOW
from seeds.protocol.work import MAX_BITS
from seeds.requester.facts import AgentReader
from seeds.requester.rules import admission

_CONTENDED = (AgentReason.IN_CROWD, AgentReason.AWAITING_RESERVE)
_SPENT = (AgentReason.HOURLY_BUDGET, AgentReason.DAILY_BUDGET)


@frozen
class QueueEstimate:
    wait: Wait | None
    place_in_line: int
    """Gives the agent's place, where 1 is the front of the line."""
    expected_at: float | None
    """Says when the agent's turn should come, or is None if only the operator can end the wait."""
    bits_to_pass: int | None


class Line:
    def __init__(self, mirror: Mirror, snapshot: Snapshot, now: float) -> None:
        self._mirror = mirror
        self._snapshot = snapshot
        self._now = now
        self._issuance = AgentReader(mirror).issuance(snapshot.policy, now)

    def length(self, lane: Lane) -> int:
        return sum(self._mirror.items.count_in(lane, reason) for reason in ISSUE_REASONS)

    def wait(self, lane: Lane) -> Wait | None:
        """Return why and until when a task in `lane` must wait, or None if it may be issued now."""
        return admission.hold_up(lane, self._issuance, self._snapshot, self._now)

    def waits(self) -> dict[Lane, AgentReason]:
        """Return why each lane cannot move now. Empty lanes and moving lanes are left out."""
        waits = {lane: self.wait(lane) for lane in TASK_LANES if self.length(lane)}
        return {lane: wait.reason for lane, wait in waits.items() if wait}

    def used(self, window: int) -> int:
        return admission.used(self._issuance, self._snapshot, window, self._now)

    def estimate(
        self, agent: str, lane: Lane, position: QueuePosition | None, per_minute: int
    ) -> QueueEstimate:
        bits, rank = merit(position, self._snapshot.policy), position.rank if position else 0
        ahead = sum(self.length(earlier) for earlier in TASK_LANES if earlier < lane)
        items, first = self._mirror.items, Lane.FIRST_TASK
        ahead += items.ahead_in_lane(agent, lane, bits, rank)
        if lane is first:
            ahead += sum(items.outworking(agent, repeats, bits) for repeats in REPEAT_LANES)
        elif lane in REPEAT_LANES:
            passed = self.length(first) - items.outworking("", first, bits - 1)
            ahead, lane = ahead - passed, first if passed else lane
        expected_at = admission.expected_at(lane, self._issuance, self._snapshot, self._now, ahead)
        if expected_at is not None:  # The relay's quota also limits how fast the line moves.
            expected_at = max(expected_at, self._now + ahead * RATE_WINDOW / per_minute)
        to_pass = (
            None if lane in (Lane.ORDERED, Lane.SILENT) else self.bits_to_pass(agent, position)
        )
        return QueueEstimate(self.wait(lane), ahead + 1, expected_at, to_pass)

    def wait_of_a_new_sign_up(self, bits: int) -> Wait | None:
        rank = self._mirror.agents.rank_of(self._now)
        in_crowd = admission.is_crowd(self._mirror.agents.rivals("", rank, bits))
        position = QueuePosition(self._now, rank, bits, in_crowd)
        return self.wait(
            admission.lane_for(Lane.FIRST_TASK, position, False, self._snapshot.policy)
        )

    def advice(self) -> int | None:
        """Return the bits of proof of work to advise in our profile, or None if none would help.

        More work helps while newcomers wait because of a rush of sign-ups, the gradual release of
        the budget, or a long line.
        """
        waits = {lane: reason for lane, reason in self.waits().items() if lane is not Lane.SILENT}
        is_long = sum(map(self.length, waits)) > CROWD_SIZE
        reasons = _CONTENDED + _SPENT if is_long else _CONTENDED
        return self.bits_to_pass() if any(reason in reasons for reason in waits.values()) else None

    def bits_to_pass(self, agent: str = "", position: QueuePosition | None = None) -> int | None:
        """Return the fewest bits of proof of work that put `agent` first, even in a rush.

        Return None if no amount would. With no `agent`, the answer is for one that signs up now.
        """
        if not self._snapshot.policy.reserve:
            return None
        agents = self._mirror.agents
        heads = self._mirror.items.heads(ItemType.AGENT, skip=[agent])
        rivals = [head.merit for head in heads if head.lane not in (Lane.ORDERED, Lane.SILENT)]
        rank = position.rank if position else agents.rank_of(self._now)
        least = max([*rivals, position.bits if position else 0]) + 1
        enough = (
            bits
            for bits in range(least, MAX_BITS + 1)
            if not admission.is_crowd(agents.rivals(agent, rank, bits))
        )
        return next(enough, None)
