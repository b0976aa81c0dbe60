"""Gets one key's events onto the log, each exactly once.

The relay stores a repeated event only once, but it takes a newly signed copy for a new event. So
the publisher signs an event once, saves it in the outbox, and sends those same bytes until the log
has them. After a crash, it finds them in the outbox and carries on.

It asks the scheduler for an event only when the relay's quota has room for one, so nothing goes
stale in a queue. Before each resend it asks whether the event is still wanted. One that is not, or
that has grown too old, is dropped, but only after the relay has said that it does not have it.

The next event is signed while a request is under way, and two go at once while nobody else keeps
the relay busy. Without both overlaps, a backlog would lose a quarter to a third of its rate. An
event that has waited long for its turn is decided again. All waits are in seconds on trio's clock.
"""

import math
from collections.abc import Callable

import trio
from attrs import Factory, define

from seeds.core.domain.lanes import Pace
from seeds.core.domain.policy import Service
from seeds.core.domain.reasons import BlockedReason
from seeds.core.engine.parts import Engine
from seeds.core.logs import log
from seeds.core.publishing.gate import Gate
from seeds.core.publishing.pacer import Pacer, PublishBackoff
from seeds.core.publishing.signer import Signer
from seeds.core.publishing.sources import Publication, Scheduler
from seeds.core.relay.client import TIME_TO_LEAVE
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import backoff, wait
from seeds.core.store.events import Stub
from seeds.core.store.outbox import Outbox, OutboxEntry
from seeds.protocol import work
from seeds.protocol.events import Cause, Event, Kind
from seeds.settings.table import RelaySettings

_IN_DOUBT_FOR = {Cause.NO_ANSWER: 30, Cause.BAD_RESPONSE: 5, Cause.SERVER_ERROR: 5}
"""Gives, for each cause of failure, the seconds in which the request may still reach the relay."""
_ASK_AGAIN = 1
_SWEEP_FIRST = 0.5  # A refusal may mean that the relay's clock has moved.
# An event that has waited fewer seconds than this is sent without being decided again.
_DECISION_STANDS_FOR = 0.05
_ABOUT_THE_KEY = (Cause.UNAVAILABLE, Cause.FORBIDDEN, Cause.RATE_LIMITED)


@define(eq=False)
class Publisher:
    _engine: Engine
    service: Service
    signer: Signer
    outbox: Outbox
    _scheduler: Scheduler
    _note_beat: Callable[[], None]
    gate: Gate
    backoff: PublishBackoff
    pacer: Pacer = Factory(Pacer)
    _sending: set[str] = Factory(set)
    _prefers_new: bool = False
    _signs_since: int = 0
    _read_up_to: tuple[int, int] = (-1, 0)
    """Holds `loop.suspensions` and the mirror's `last_seq` as `_read_own_events` last saw them."""

    async def run(self) -> None:
        """Publish until cancelled. This is called again each time the process becomes leader."""
        await self._engine.loop.wait_until_live()
        self._take_over()
        async with trio.open_nursery() as nursery:
            while True:
                entry = await self._next_entry()
                decided_at = trio.current_time()
                await self._engine.signals.changed.until(self._has_room)
                if self._may_send(entry, waited=trio.current_time() - decided_at):
                    self._sending.add(entry.event.id)
                    nursery.start_soon(self._send, entry)
                await trio.sleep(TIME_TO_LEAVE)

    @property
    def _limits(self) -> RelaySettings:
        return self._engine.config.settings.relay

    def _take_over(self) -> None:
        """Carry on from an earlier run or another replica, whose requests still use the quota.

        The count of requests is rebuilt from the log, and events that the log already has leave the
        outbox.
        """
        now, limit = self._engine.clock.now(), self._limits.events_per_minute
        self.pacer.read_the_log(self._engine.mirror.events, self.signer.id, now, limit)
        self._signs_since, self._read_up_to, self._sending = int(now), (-1, 0), set()
        for event_id in self._engine.mirror.events.held(list(self.outbox.entries)):
            self.outbox.confirm(event_id)

    def _may_act(self) -> bool:
        loop = self._engine.loop
        if loop.live and self._engine.clock.needs_reading:
            loop.resync()
        return loop.live and self._engine.term.is_held and self.gate.check()

    def _has_room(self) -> bool:
        """Say whether another request to publish may start now.

        One may always start if none is under way. A second, which is the most, may start only if
        there is no recent failure and the latest events are all ours.
        """
        if len(self._sending) != 1 or self.backoff.last_error:
            return not self._sending
        return self._engine.mirror.events.latest_authors() == {self.signer.id}

    def _may_send(self, entry: OutboxEntry, waited: float) -> bool:
        if not self._may_act() or trio.current_time() < self.backoff.resume_at:
            return False
        if waited < _DECISION_STANDS_FOR or entry.event.kind == Kind.BEAT:
            return True
        return bool(self._scheduler.still_wants(entry.pending))

    def _read_own_events(self) -> None:
        """Confirm our events that the log now has, and notice any that another process signed."""
        for event_id in self._engine.mirror.events.held(list(self.outbox.entries)):
            self._confirm(event_id)
        catch_up, seq = self._read_up_to
        self._read_up_to = self._engine.loop.suspensions, self._engine.mirror.events.last_seq()
        if catch_up == self._engine.loop.suspensions:
            for event in self._engine.mirror.events.added_after(seq, self.signer.id):
                if event.kind != Kind.ORDER and event.created_at >= self._signs_since:
                    self.signer.saw(event)
                elif event.kind == Kind.ORDER and not self.signer.has_signed(event.id):
                    # A command or a standby has sent it, and it has used our quota.
                    self.pacer.assume_sent([trio.current_time()])

    def _confirm(self, event_id: str) -> None:
        if entry := self.outbox.confirm(event_id):
            engine, event, pending = self._engine, entry.event, entry.pending
            if event.kind == Kind.TASK:
                self.backoff.note_outworked(False)
            engine.retries.release(pending.subject)
            engine.activity.published(self.service, event, pending, engine.clock.now())

    async def _next_entry(self) -> OutboxEntry:
        while True:
            changed = self._engine.signals.changed.upcoming
            found = await self._look_for_entry() if self._may_act() else math.inf
            if isinstance(found, OutboxEntry):
                return found
            if found > 0:
                await wait(changed, found)
            else:
                await trio.lowlevel.checkpoint()

    async def _look_for_entry(self) -> OutboxEntry | float:
        self._read_own_events()
        now, limit = trio.current_time(), self._limits.events_per_minute
        if now < self.backoff.resume_at:
            return self.backoff.resume_at - now
        slowest = self.pacer.slowest_open(limit, now)
        found: OutboxEntry | float = math.inf
        if slowest is not None:
            # Slow work is not signed ahead of its turn, where it would delay a newcomer.
            found = await self._pick(min(slowest, Pace.STEADY) if self._sending else slowest)
        if isinstance(found, OutboxEntry) or slowest is Pace.SPARE:
            return found
        return min(found, self.pacer.next_easing(limit, now) - now)

    async def _pick(self, slowest: Pace) -> OutboxEntry | float:
        others = (entry for id_, entry in self.outbox.entries.items() if id_ not in self._sending)
        waiting = (entry for entry in others if entry.pending.lane.pace <= slowest)
        earliest = min(waiting, key=lambda entry: entry.due, default=None)
        resend_in = earliest.due - trio.current_time() if earliest else math.inf
        # Resends and new work take turns, so that neither can starve the other.
        if resend_in > 0 or self._prefers_new:
            self._prefers_new = False
            publication = self._scheduler.next_event(slowest)
            if isinstance(publication, Publication):
                return await self._sign(publication) or 0
            return min(publication, resend_in)
        assert earliest is not None
        self._prefers_new = True
        return earliest if await self._should_resend(earliest) else 0

    async def _sign(self, publication: Publication) -> OutboxEntry | None:
        changed, pending = self._engine.signals.changed.upcoming, publication.pending
        entry = OutboxEntry(await self.signer.sign(publication.draft), pending)
        if changed.is_set() and not (self._may_act() and self._scheduler.still_wants(pending)):
            return None
        if entry.event.kind != Kind.BEAT:  # The relay stores no beat, so none is ever confirmed.
            self.outbox.add(entry)
        return entry

    async def _should_resend(self, entry: OutboxEntry) -> bool:
        """Say whether to send an event from the outbox again.

        It is sent again if it is fresh, still wanted and has not been refused. If not, the event is
        confirmed as on the log, dropped, or left to be looked at later. It is dropped only once the
        relay has said that it lacks it, and its agent or task is then decided again.
        """
        event, pending = entry.event, entry.pending
        is_fresh = abs(self._engine.clock.now() - event.created_at) < pending.fresh_for
        if is_wanted := is_fresh and not entry.refused and self._scheduler.still_wants(pending):
            return True
        if is_wanted is None or trio.current_time() < entry.in_doubt_until:
            entry.due = max(entry.in_doubt_until, trio.current_time() + _ASK_AGAIN)
            return False
        try:
            stub = Stub(event.id, event.kind, event.agent_id, event.created_at)
            on_the_log = await self._engine.client.has(stub)
        except RelayError:
            entry.failures += 1
            entry.due = trio.current_time() + backoff(entry.failures, 0.25, 15)
            return False
        if on_the_log or self._engine.mirror.events.has(event.id):
            self._accepted(event)
        elif event.id in self.outbox.entries:
            self.outbox.drop(event.id)
            self._engine.activity.dropped(self.service, event, pending)
            self._scheduler.put_back(pending, entry.blocked)
        return False

    async def _send(self, entry: OutboxEntry) -> None:
        if error := await self.pacer.send(self._engine.client, entry.event):
            self._failed(entry, error)
        else:
            self.backoff.succeeded()
            if entry.event.kind == Kind.BEAT:
                self._note_beat()
            elif entry.event.id in self.outbox.entries:
                # The stream has not yet brought this event back, so store it ourselves.
                self._accepted(entry.event)
        self._sending.remove(entry.event.id)
        self._engine.signals.changed.fire()

    def _accepted(self, event: Event) -> None:
        self._engine.ingester.store([event], self._engine.clock.now())
        self._confirm(event.id)

    def _failed(self, entry: OutboxEntry, error: RelayError) -> None:
        event, pending, now = entry.event, entry.pending, trio.current_time()
        about = {"service": self.service.value, "kind": event.kind, "id": event.id}
        log.warning("publishing failed", **about, subject=pending.subject, error=str(error))
        if error.cause is Cause.REFUSED:
            entry.refused, entry.blocked = True, self._blocked_by(event, error)
            if entry.blocked is None:
                return
        entry.failures += 1
        entry.due = now + (_SWEEP_FIRST if entry.refused else backoff(entry.failures, 0.25, 15))
        entry.in_doubt_until = max(entry.in_doubt_until, now + _IN_DOUBT_FOR.get(error.cause, 0))
        self.backoff.failed(pending.subject, error)
        if error.cause not in _ABOUT_THE_KEY:
            self._engine.signals.resync_needed.fire()  # The relay or its clock may have changed.
        if entry.failures > 2 and event.id in self.outbox.entries:
            self._scheduler.put_back(pending, BlockedReason.RELAY_REFUSED, entry.due - now + 1)

    def _blocked_by(self, event: Event, error: RelayError) -> BlockedReason | None:
        """Return why a refused event must wait, or None if more proof of work will mend it.

        If the relay asks for more work and the settings allow it, the signer does that much from
        now on.
        """
        bits, service = work.bits_demanded(str(error)), self.service.value
        if bits <= max(map(int, event.tag_values("pow")), default=bits):
            return BlockedReason.RELAY_REFUSED
        if bits > self._limits.max_pow_bits:
            message = "the relay wants more proof of work than relay.max_pow_bits"
            log.error(message, service=service, bits=bits)
            if event.kind == Kind.TASK:
                self.backoff.note_outworked(True)
            return BlockedReason.WORK_TOO_HARD
        if bits > self.signer.bits:
            log.warning("the relay has raised its proof of work", service=service, bits=bits)
            self.signer.bits_demanded = bits
        return None
