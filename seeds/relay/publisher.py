"""Getting one key's events onto the log, each exactly once.

- Work is asked for only when there is quota for it, so nothing goes stale in a queue.
- An event is signed once and stored. The same bytes are sent until the log has them.
- Before a resend, the service is asked whether it still wants the event. If not, or if it has grown
  stale, it is dropped, but only once the relay has said that it does not have it.
- A failing event backs off by itself. The whole key slows down only when several fail.
- Requests go one at a time, or two while nobody else keeps the relay busy. An event that waits
  long for its turn is decided again.
"""

import math
from collections import deque
from typing import Protocol

import trio
from attrs import frozen

from seeds.economy.outcomes import Priority, Service
from seeds.economy.reasons import Reason
from seeds.monitoring.logs import log
from seeds.monitoring.metrics import Metrics
from seeds.protocol import work
from seeds.protocol.events import Draft, Event, Kind
from seeds.protocol.keys import Key
from seeds.protocol.requests import Cause
from seeds.relay.client import RelayClient, RelayError
from seeds.relay.follower import Follower, Sink
from seeds.relay.pacer import WINDOW, Pacer
from seeds.relay.timing import Clock, Signal, backoff, wait
from seeds.store.outbox import Entry, Outbox, Purpose

_IN_DOUBT_FOR = {Cause.NO_ANSWER: 30, Cause.BAD_RESPONSE: 5, Cause.SERVER_ERROR: 5}
"""For how long after such a failure the request may still reach the relay."""
_FAILURE_STANDS_FOR = 45  # while there is anything to send, the next try ends sooner
_SWEEP_FIRST = 0.5  # a refusal may mean that the relay's clock has moved
_DECISION_STANDS_FOR = 0.05  # no staler than the trip to the relay makes any decision
_STUCK_AFTER = 30
_OUTWORKED_FOR = 600  # longer than any wait between two tries
_NOT_COUNTED = (Cause.UNREACHABLE, Cause.UNAVAILABLE, Cause.FORBIDDEN, Cause.REFUSED)
_ABOUT_THE_KEY = (Cause.UNAVAILABLE, Cause.FORBIDDEN, Cause.RATE_LIMITED)


@frozen
class Job:
    draft: Draft
    purpose: Purpose


class Source(Protocol):
    """A service, as its publisher sees it."""

    def next_job(self, lowest: Priority, now: float) -> Job | float:
        """The most urgent job of at least that priority, or else when to ask again."""

    def still_wants(self, purpose: Purpose, now: float) -> bool: ...
    def published(self, entry: Entry) -> None: ...
    def refused(self, purpose: Purpose, reason: Reason, until: float | None = None) -> None: ...


@frozen
class Link:
    """What the publishers of one process share."""

    client: RelayClient
    follower: Follower
    sink: Sink
    changed: Signal
    clock: Clock
    metrics: Metrics


class Publisher:
    def __init__(
        self,
        service: Service,
        key: Key,
        outbox: Outbox,
        source: Source,
        link: Link,
        pacer: Pacer,
        max_bits: int,
    ) -> None:
        self.key = key
        self.outbox = outbox
        self.pacer = pacer
        self.bits = min(work.STOCK_BITS, max_bits)
        self.signed: deque[str] = deque(outbox.entries, maxlen=1000)
        """Our latest ids, to tell a late echo from another process's event."""
        self._service = service
        self._source = source
        self._link = link
        self._max_bits = max_bits
        self._log = log.bind(service=service.value)
        self._sending: set[str] = set()
        self._resume_at = 0.0
        self._failing: set[str] = set()
        """The events that have failed since the last success."""
        self._failing_since = math.inf
        self._last_error: RelayError | None = None
        self._rate_limits = 0
        self._outworked_until = 0.0
        self._prefer_new = False
        link.clock.on_step.append(self._shift_waits)

    def problem(self) -> str | None:
        now, error = self._link.clock.now(), self._last_error
        if now < self._outworked_until:
            return f"the {self._service} is stuck: {Reason.WORK_TOO_HARD.meaning}"
        if error is None or now > self._resume_at + _FAILURE_STANDS_FOR:
            return None
        shut_out = error.cause in (Cause.UNAVAILABLE, Cause.FORBIDDEN)
        if shut_out or (len(self._failing) > 1 and now - self._failing_since > _STUCK_AFTER):
            return f"the {self._service} cannot publish: {error.cause}"
        return None

    def confirm(self, event_id: str) -> None:
        if entry := self.outbox.confirm(event_id):
            if entry.event.kind == Kind.TASK:
                self._outworked_until = 0
            self._source.published(entry)

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                entry = await self._next_entry()
                decided_at = trio.current_time()
                while len(self._sending) >= self._requests_allowed():
                    await self._link.changed.upcoming.wait()
                if self._may_send(entry, waited=trio.current_time() - decided_at):
                    self._sending.add(entry.event.id)
                    on_the_wire = trio.Event()
                    nursery.start_soon(self._send, entry, on_the_wire)
                    await on_the_wire.wait()
                else:
                    await trio.lowlevel.checkpoint()

    def _requests_allowed(self) -> int:
        """A second one keeps an idle relay working while we read an echo, but slows a busy one."""
        return 2 if self._last_error is None and self._link.follower.hears_only(self.key.id) else 1

    def _may_send(self, entry: Entry, waited: float) -> bool:
        now = self._link.clock.now()
        if not self._link.sink.live or now < self._resume_at:
            return False
        if waited < _DECISION_STANDS_FOR or entry.event.kind == Kind.BEAT:
            return True
        return self._source.still_wants(entry.purpose, now)

    def _shift_waits(self, seconds: float) -> None:
        """A wait keeps its length when the relay's clock is set back or forward."""
        self.pacer.shift(seconds)
        self._resume_at += seconds
        self._failing_since += seconds
        self._outworked_until += seconds
        for entry in self.outbox.entries.values():
            entry.due += seconds
            entry.in_doubt_until += seconds

    async def _next_entry(self) -> Entry:
        while True:
            changed, now = self._link.changed.upcoming, self._link.clock.now()
            lowest = self.pacer.lowest_allowed(now)
            if not self._link.sink.live:
                found: Entry | float = math.inf
            elif now < self._resume_at:
                found = self._resume_at
            elif lowest is None:
                found = self.pacer.next_easing(now)
            else:
                # Lesser work is not prepared ahead, where it would stand before a newcomer's.
                found = await self._pick(
                    min(lowest, Priority.ANNOUNCEMENT) if self._sending else lowest
                )
            if isinstance(found, Entry):
                return found
            if found <= now:
                await trio.lowlevel.checkpoint()
            else:
                await wait(changed, min(found, self.pacer.next_easing(now)) - now)

    async def _pick(self, lowest: Priority) -> Entry | float:
        now = self._link.clock.now()
        waiting = [
            entry
            for entry in self.outbox.entries.values()
            if entry.event.id not in self._sending and entry.purpose.priority <= lowest
        ]
        earliest = min(waiting, key=lambda entry: entry.due, default=None)
        resend_at = earliest.due if earliest else math.inf
        # Resends and new work take turns, so that neither can starve the other.
        if resend_at > now or self._prefer_new:
            self._prefer_new = False
            job = self._source.next_job(lowest, now)
            if isinstance(job, Job):
                return await self._sign(job) or now
            return min(job, resend_at)
        assert earliest is not None
        self._prefer_new = True
        return earliest if await self._should_resend(earliest, now) else now

    async def _sign(self, job: Job) -> Entry | None:
        draft, clock = job.draft, self._link.clock
        created_at = max(int(clock.now()), draft.after + 1)
        if draft.kind in work.KINDS_NEEDING_WORK:
            changed = self._link.changed.upcoming
            for proven in work.search(draft, self.key.id, created_at, self.bits):
                if proven:
                    draft = proven
                else:
                    await trio.lowlevel.checkpoint()
            if changed.is_set() and not self._source.still_wants(job.purpose, clock.now()):
                return None
        entry = Entry(self.key.sign(draft, created_at), job.purpose)
        if draft.kind != Kind.BEAT:  # a beat is never on the log, so there is nothing to await
            self.signed.append(entry.event.id)
            self.outbox.add(entry)
        return entry

    async def _should_resend(self, entry: Entry, now: float) -> bool:
        event, purpose = entry.event, entry.purpose
        fresh = now < event.created_at + purpose.fresh_for
        if fresh and not entry.refused and self._source.still_wants(purpose, now):
            return True
        if now < entry.in_doubt_until:
            entry.due = entry.in_doubt_until
            return False
        try:
            on_the_log = await self._link.client.has(event.id)
        except RelayError:
            entry.failures += 1
            entry.due = self._link.clock.now() + backoff(entry.failures, 0.25, 15)
            return False
        if on_the_log:
            self._accepted(event)
        elif event.id in self.outbox.entries:
            self._log.warning("dropped an unsent event", id=event.id, reason=purpose.reason.value)
            self._link.metrics.outbox_dropped.labels(self._service).inc()
            self.outbox.drop(event.id)
            if entry.hold:
                self._source.refused(purpose, entry.hold)
        return False

    async def _send(self, entry: Entry, on_the_wire: trio.Event) -> None:
        clock, error_before = self._link.clock, self._last_error
        self.pacer.take(clock.now())
        try:
            await self._link.client.publish(entry.event, on_the_wire.set)
        except RelayError as error:
            self.pacer.answered(clock.now(), counted=error.cause not in _NOT_COUNTED)
            if error.cause is Cause.RATE_LIMITED and self._last_error is error_before:
                self._rate_limits += 1  # once for two requests that were under way together
            self._failed(entry, error, clock.now())
        else:
            self.pacer.answered(clock.now(), counted=True)
            if self._last_error is error_before:  # or else the failure is the later news
                self._failing.clear()
                self._failing_since, self._last_error, self._rate_limits = math.inf, None, 0
            if entry.event.kind == Kind.BEAT:
                self._source.published(entry)
            elif entry.event.id in self.outbox.entries:  # the echo nearly always came first
                self._accepted(entry.event)
        self._sending.remove(entry.event.id)
        on_the_wire.set()
        self._link.changed.fire()

    def _accepted(self, event: Event) -> None:
        self._link.sink.store([event], self._link.clock.now())
        self.confirm(event.id)

    def _failed(self, entry: Entry, error: RelayError, now: float) -> None:
        event = entry.event
        self._log.warning("publishing failed", kind=event.kind, id=event.id, error=str(error))
        if error.cause is Cause.REFUSED:
            entry.refused, entry.hold = True, self._hold_for(event, error, now)
            if entry.hold is None:
                return
        entry.failures += 1
        entry.due = now + (_SWEEP_FIRST if entry.refused else backoff(entry.failures, 0.25, 15))
        self._failing.add(entry.purpose.subject)
        self._failing_since, self._last_error = min(self._failing_since, now), error
        pause = backoff(len(self._failing), 0.05, 10)
        if error.cause is Cause.RATE_LIMITED:
            # Even a refused request uses the address's quota, which newcomers share.
            pause = backoff(max(self._rate_limits, 1), 2, WINDOW)
        doubt = _IN_DOUBT_FOR.get(error.cause, 0)
        entry.in_doubt_until = max(entry.in_doubt_until, now + doubt)
        self._resume_at = max(self._resume_at, now + max(pause, error.retry_after))
        if error.cause not in _ABOUT_THE_KEY:
            self._link.follower.sweep_soon()  # the relay, or its clock, may have changed
        if entry.failures > 2 and event.id in self.outbox.entries:
            self._source.refused(entry.purpose, Reason.RELAY_REFUSED, until=entry.due + 1)

    def _hold_for(self, event: Event, error: RelayError, now: float) -> Reason | None:
        """None if more proof of work will mend the refusal, and we can do it."""
        bits = work.bits_demanded(str(error))
        if bits <= max(map(int, event.tag_values("pow")), default=bits):
            return Reason.RELAY_REFUSED
        if bits > self._max_bits:
            self._log.error("the relay wants more proof of work than relay.max_pow_bits", bits=bits)
            if event.kind == Kind.TASK:
                self._outworked_until = now + _OUTWORKED_FOR
            return Reason.WORK_TOO_HARD
        if bits > self.bits:
            self._log.warning("the relay has raised its proof of work", bits=bits)
            self.bits = bits
        return None
