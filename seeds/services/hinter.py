"""The TaskRequester's kind 2s: notices first, then hints within their hourly cap."""

import math
from collections.abc import Collection

from attrs import define

from seeds.economy import hints, messages
from seeds.economy.hints import Message
from seeds.economy.lanes import Lane, Pace
from seeds.economy.policy import HOUR
from seeds.economy.snapshot import Errand, Purpose, Snapshot
from seeds.protocol.bodies import Role
from seeds.queries.facts import Facts
from seeds.relay.publisher import Job
from seeds.services import holds
from seeds.services.catalogue import Catalogue
from seeds.services.intake import Intake
from seeds.store.cases import Key, Topic
from seeds.store.mirror import Mirror


@define(eq=False)
class Hinter:
    _mirror: Mirror
    _intake: Intake
    _catalogue: Catalogue

    @property
    def errands(self) -> Collection[Errand]:
        return (Errand.HINT,)

    def next_job(self, slowest: Pace, snapshot: Snapshot, now: float) -> Job | float:
        busy = {purpose.agent for purpose in snapshot.unconfirmed if purpose.errand is Errand.HINT}
        head = self._mirror.cases.first(Topic.HINT, skip=busy)
        if head is None or head.lane.pace > slowest:
            return math.inf
        if until := self._capped_until(head.lane, snapshot, now):
            return until - now
        agent = head.subject
        message = next(iter(self._owed(agent, snapshot, now)), None)
        if message is None or message.lane is not head.lane:
            self._intake.reconcile([Key(agent)])
            return 0
        subject, cause = holds.of_hint(agent), message.cause.value
        purpose = Purpose(
            Errand.HINT, subject, cause, head.lane, basis=message.replies_to, agent=agent
        )
        example = self._catalogue.output_example(message.capability)
        return Job(messages.hint(message, example), purpose)

    def still_wants(self, purpose: Purpose, snapshot: Snapshot, now: float) -> bool:
        owed = {(m.cause.value, m.replies_to) for m in self._owed(purpose.agent, snapshot, now)}
        is_capped = self._capped_until(purpose.lane, snapshot, now)
        return (purpose.reason, purpose.basis) in owed and not is_capped

    def _owed(self, agent: str, snapshot: Snapshot, now: float) -> list[Message]:
        owed = hints.owed(*Facts(self._mirror).agent(agent, snapshot, now), snapshot, now)
        return [message for message in owed if hints.is_due(message, now)]

    def _capped_until(self, lane: Lane, snapshot: Snapshot, now: float) -> float | None:
        """The budget already bounds notices, and strangers' slips must not crowd them out."""
        if not snapshot.policy.hints_per_hour:
            return math.inf
        if lane is Lane.NOTICE:
            return None
        sent = self._mirror.events.dates_by(snapshot.policy.issuers, now - HOUR, [Role.HINT])
        unconfirmed = sum(purpose.lane is Lane.HINT for purpose in snapshot.unconfirmed)
        return hints.capped_until(sent, unconfirmed, snapshot.policy.hints_per_hour)
