"""Getting one key's events onto the log, each exactly once.

- Work is asked for only when there is quota for it, so nothing goes stale in a queue.
- An event is signed once and stored. The same bytes are sent until the log has them.
- Before a resend, the service is asked whether it still wants the event. If not, or if it has grown
  stale, it is dropped, but only once the relay has said that it does not have it.
- Requests go one at a time, or two while nobody else keeps the relay busy. An event that waits
  long for its turn is decided again.

Waits are on trio's clock, and a `Source` gives them as seconds from now.
"""

import math
from typing import Protocol

import trio
from attrs import define, field, frozen

from seeds.economy.lanes import Pace
from seeds.economy.outcomes import Service
from seeds.economy.reasons import Hold
from seeds.economy.snapshot import Purpose
from seeds.monitoring.logs import log
from seeds.protocol import work
from seeds.protocol.events import Draft, Event, Kind
from seeds.protocol.requests import RATE_WINDOW, Cause
from seeds.relay.answers import RelayError
from seeds.relay.client import RelayClient
from seeds.relay.pacer import Pacer
from seeds.relay.receiver import Receiver, Sink
from seeds.relay.setbacks import Setbacks
from seeds.relay.signer import Signer
from seeds.relay.timing import Clock, Signals, backoff, wait
from seeds.settings import RelaySettings
from seeds.store.events import Events, Stub
from seeds.store.outbox import Entry, Outbox

_IN_DOUBT_FOR = {Cause.NO_ANSWER: 30, Cause.BAD_RESPONSE: 5, Cause.SERVER_ERROR: 5}
"""For how long after such a failure the request may still reach the relay."""
_ASK_AGAIN = 1
_SWEEP_FIRST = 0.5  # a refusal may mean that the relay's clock has moved
_DECISION_STANDS_FOR = 0.05  # no staler than the trip to the relay makes any decision
_NOT_COUNTED = (Cause.UNREACHABLE, Cause.UNAVAILABLE, Cause.FORBIDDEN, Cause.REFUSED)
_ABOUT_THE_KEY = (Cause.UNAVAILABLE, Cause.FORBIDDEN, Cause.RATE_LIMITED)


@frozen
class Job:
    draft: Draft
    purpose: Purpose


class Source(Protocol):
    """A service, as its publisher sees it."""

    @property
    def limits(self) -> RelaySettings: ...

    def next_job(self, slowest: Pace) -> Job | float:
        """The most urgent job of at least that pace, or else in how long to ask again."""

    def still_wants(self, purpose: Purpose) -> bool | None:
        """None until a check or a lookup has told."""

    def published(self, entry: Entry) -> None: ...
    def dropped(self, entry: Entry) -> None: ...
    def keeps_failing(self, purpose: Purpose, seconds: float) -> None: ...


class Leadership(Protocol):
    @property
    def is_held(self) -> bool:
        """Whether this process may publish at this very moment."""


@define(eq=False)
class Publisher:
    _service: Service
    signer: Signer
    outbox: Outbox
    _source: Source
    _client: RelayClient
    _sink: Sink
    _receiver: Receiver
    _events: Events
    _leadership: Leadership
    _clock: Clock
    _signals: Signals
    pacer: Pacer = field(init=False, factory=Pacer)
    setbacks: Setbacks = field(init=False, factory=Setbacks)
    _sending: set[str] = field(init=False, factory=set)
    _prefers_new: bool = field(init=False, default=False)
    _signs_since: int = field(init=False, default=0)
    _read_up_to: tuple[int, int] = field(init=False, default=(-1, 0))
    """The catch-up after which we have looked for this key's events, and the last of them all."""

    async def run(self) -> None:
        """May be cancelled and run again, as the Lease comes and goes."""
        while not self._sink.live:
            await self._signals.changed.upcoming.wait()
        self._take_over()
        async with trio.open_nursery() as nursery:
            while True:
                entry = await self._next_entry()
                decided_at = trio.current_time()
                while len(self._sending) >= self._requests_allowed():
                    await self._signals.changed.upcoming.wait()
                if self._may_send(entry, waited=trio.current_time() - decided_at):
                    self._sending.add(entry.event.id)
                    on_the_wire = trio.Event()
                    nursery.start_soon(self._send, entry, on_the_wire)
                    await on_the_wire.wait()
                else:
                    await trio.lowlevel.checkpoint()

    def _take_over(self) -> None:
        """From an earlier run or another replica, whose requests still count at the relay."""
        now, moment = self._clock.now(), trio.current_time()
        dates = self._events.dates_by([self.signer.id], now - RATE_WINDOW - 2)
        ages = [max(now - date - 2, 0) for date in dates if date < now + RATE_WINDOW]
        untraced = [0.0] * min(2, self._source.limits.events_per_minute // 10) if ages else []
        self.pacer.forget()
        self.pacer.assume_sent(moment - age for age in ages + untraced)  # beats leave no trace
        self._signs_since, self._read_up_to = int(now), (-1, 0)
        for event_id in self._events.held(list(self.outbox.entries)):
            self.outbox.confirm(event_id)

    def _may_act(self) -> bool:
        if self._sink.live and self._clock.in_doubt:
            self._sink.suspend()
            self._signals.doubt.fire()
        return self._sink.live and self._leadership.is_held

    def _requests_allowed(self) -> int:
        """A second one keeps an idle relay working while we read an echo, but slows a busy one."""
        is_calm = self.setbacks.last_error is None and self._receiver.hears_only(self.signer.id)
        return 2 if is_calm else 1

    def _may_send(self, entry: Entry, waited: float) -> bool:
        if not self._may_act() or trio.current_time() < self.setbacks.resume_at:
            return False
        if waited < _DECISION_STANDS_FOR or entry.event.kind == Kind.BEAT:
            return True
        return bool(self._source.still_wants(entry.purpose))

    def _read_own_events(self) -> None:
        for event_id in self._events.held(list(self.outbox.entries)):
            self._confirm(event_id)
        catch_up, seq = self._read_up_to
        self._read_up_to = self._sink.suspensions, self._events.last_seq()
        if catch_up == self._sink.suspensions:
            for event in self._events.added_after(seq, self.signer.id):
                if event.kind == Kind.ORDER:  # a command or a standby may send one
                    self.pacer.assume_sent([trio.current_time()])
                elif event.created_at >= self._signs_since:
                    self.signer.saw(event)

    def _confirm(self, event_id: str) -> None:
        if entry := self.outbox.confirm(event_id):
            if entry.event.kind == Kind.TASK:
                self.setbacks.note_outworked(False)
            self._source.published(entry)

    async def _next_entry(self) -> Entry:
        while True:
            changed = self._signals.changed.upcoming
            found = await self._look_for_entry() if self._may_act() else math.inf
            if isinstance(found, Entry):
                return found
            if found > 0:
                await wait(changed, found)
            else:
                await trio.lowlevel.checkpoint()

    async def _look_for_entry(self) -> Entry | float:
        self._read_own_events()
        now, limit = trio.current_time(), self._source.limits.events_per_minute
        if now < self.setbacks.resume_at:
            return self.setbacks.resume_at - now
        slowest = self.pacer.slowest_open(limit, now)
        found: Entry | float = math.inf
        if slowest is not None:
            # Lesser work is not prepared ahead, where it would stand before a newcomer's.
            found = await self._pick(min(slowest, Pace.STEADY) if self._sending else slowest)
        if isinstance(found, Entry) or slowest is Pace.SPARE:
            return found
        return min(found, self.pacer.next_easing(limit, now) - now)

    async def _pick(self, slowest: Pace) -> Entry | float:
        waiting = [
            entry
            for entry in self.outbox.entries.values()
            if entry.event.id not in self._sending and entry.purpose.lane.pace <= slowest
        ]
        earliest = min(waiting, key=lambda entry: entry.due, default=None)
        resend_in = earliest.due - trio.current_time() if earliest else math.inf
        # Resends and new work take turns, so that neither can starve the other.
        if resend_in > 0 or self._prefers_new:
            self._prefers_new = False
            job = self._source.next_job(slowest)
            if isinstance(job, Job):
                return await self._sign(job) or 0
            return min(job, resend_in)
        assert earliest is not None
        self._prefers_new = True
        return earliest if await self._should_resend(earliest) else 0

    async def _sign(self, job: Job) -> Entry | None:
        changed = self._signals.changed.upcoming
        entry = Entry(await self.signer.sign(job.draft), job.purpose)
        if changed.is_set() and not (self._may_act() and self._source.still_wants(job.purpose)):
            return None
        if entry.event.kind != Kind.BEAT:  # which the log never has
            self.outbox.add(entry)
        return entry

    async def _should_resend(self, entry: Entry) -> bool:
        event, purpose = entry.event, entry.purpose
        is_fresh = abs(self._clock.now() - event.created_at) < purpose.fresh_for
        if is_wanted := is_fresh and not entry.refused and self._source.still_wants(purpose):
            return True
        if is_wanted is None or trio.current_time() < entry.in_doubt_until:
            entry.due = max(entry.in_doubt_until, trio.current_time() + _ASK_AGAIN)
            return False
        try:
            stub = Stub(event.id, event.kind, event.agent_id, event.created_at)
            on_the_log = await self._client.has(stub)
        except RelayError:
            entry.failures += 1
            entry.due = trio.current_time() + backoff(entry.failures, 0.25, 15)
            return False
        if on_the_log or self._events.has(event.id):
            self._accepted(event)
        elif event.id in self.outbox.entries:
            self.outbox.drop(event.id)
            self._source.dropped(entry)
        return False

    async def _send(self, entry: Entry, on_the_wire: trio.Event) -> None:
        error_before, counted = self.setbacks.last_error, True
        self.pacer.take()
        try:
            await self._client.publish(entry.event, on_the_wire)
        except RelayError as error:
            counted = error.cause not in _NOT_COUNTED
            self._failed(entry, error, error_before)
        else:
            self.setbacks.succeeded(error_before)
            if entry.event.kind == Kind.BEAT:
                self._source.published(entry)
            elif entry.event.id in self.outbox.entries:  # the echo nearly always came first
                self._accepted(entry.event)
        finally:
            self.pacer.answered(trio.current_time(), counted=counted)
            self._sending.remove(entry.event.id)
        on_the_wire.set()
        self._signals.changed.fire()

    def _accepted(self, event: Event) -> None:
        self._sink.store([event], self._clock.now())
        self._confirm(event.id)

    def _failed(self, entry: Entry, error: RelayError, error_before: RelayError | None) -> None:
        event, purpose, now = entry.event, entry.purpose, trio.current_time()
        about = {"service": self._service.value, "kind": event.kind, "id": event.id}
        log.warning("publishing failed", **about, subject=purpose.subject, error=str(error))
        if error.cause is Cause.REFUSED:
            entry.refused, entry.hold = True, self._hold_for(event, error)
            if entry.hold is None:
                return
        entry.failures += 1
        entry.due = now + (_SWEEP_FIRST if entry.refused else backoff(entry.failures, 0.25, 15))
        entry.in_doubt_until = max(entry.in_doubt_until, now + _IN_DOUBT_FOR.get(error.cause, 0))
        self.setbacks.failed(purpose.subject, error, error_before)
        if error.cause not in _ABOUT_THE_KEY:
            self._signals.doubt.fire()  # the relay, or its clock, may have changed
        if entry.failures > 2 and event.id in self.outbox.entries:
            self._source.keeps_failing(purpose, entry.due - now + 1)

    def _hold_for(self, event: Event, error: RelayError) -> Hold | None:
        """None if more proof of work will mend the refusal, and we can do it."""
        bits, service = work.bits_demanded(str(error)), self._service.value
        if bits <= max(map(int, event.tag_values("pow")), default=bits):
            return Hold.RELAY_REFUSED
        if bits > self._source.limits.max_pow_bits:
            message = "the relay wants more proof of work than relay.max_pow_bits"
            log.error(message, service=service, bits=bits)
            if event.kind == Kind.TASK:
                self.setbacks.note_outworked(True)
            return Hold.WORK_TOO_HARD
        if bits > self.signer.bits:
            log.warning("the relay has raised its proof of work", service=service, bits=bits)
            self.signer.bits = bits
        return None
