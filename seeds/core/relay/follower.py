"""Follows the log, by the stream for speed and by the sweep for completeness.

The same sweep serves a start, a reconnection and an outage. If it fails, decisions stop until the
next has ended, so that nothing is decided on a log that may have moved on without us.
"""

import trio

from seeds.core.logs import log
from seeds.core.metrics import Metrics
from seeds.core.relay.client import Health, RelayClient
from seeds.core.relay.history import History
from seeds.core.relay.receiver import Decisions, Receiver, Sink
from seeds.core.relay.responses import RelayError
from seeds.core.relay.stream import Stream, retry_for_ever
from seeds.core.relay.sweep import Rewound, Sweep
from seeds.core.relay.timing import Cadence, Clock, Signals, wait
from seeds.core.store.events import Need
from seeds.core.store.mirror import Mirror
from seeds.protocol.events import Kind

_LEAST_PAUSE = 0.25
_A_TICK = 1.1  # The relay tells the time in whole seconds.
_A_STEP = 5
_PROGRESS_EVERY = 5


class Follower:
    def __init__(
        self,
        client: RelayClient,
        mirror: Mirror,
        sink: Sink,
        decisions: Decisions,
        history: History,
        receiver: Receiver,
        clock: Clock,
        signals: Signals,
        metrics: Metrics,
        cadence: Cadence,
    ) -> None:
        self._client = client
        self._mirror = mirror
        self._sink = sink
        self._decisions = decisions
        self._receiver = receiver
        self._clock = clock
        self._signals = signals
        self._metrics = metrics
        self._cadence = cadence
        self.stream = Stream(client, receiver, signals.resync_needed, metrics)
        self.sweep = Sweep(client, history, receiver, mirror, clock)
        self.failure: RelayError | None = None
        self.relay_events = 0
        self._resync_needed = signals.resync_needed.upcoming
        self._balanced_total: int | None = None
        self._trust_basis: tuple[int, float] | None = None
        self._trust_was_read = True
        self._connections: list[int | None] = [None, None]
        """Says which connection was open at the start of each of the last two sweeps."""

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.stream.run)
            nursery.start_soon(self._keep_fetching)
            nursery.start_soon(self._report_first_catch_up)
            while True:
                await retry_for_ever(0.25, 10, "waiting for the relay")(self.catch_up)
                await trio.sleep(_LEAST_PAUSE)
                cadence, streaming = self._cadence, self.stream.connection is not None
                pause = cadence.sweep if streaming else cadence.sweep_without_stream
                await wait(self._resync_needed, pause - _LEAST_PAUSE)

    async def catch_up(self) -> None:
        """Sweep once. If the relay fails, stop decisions, hang up the stream and raise."""
        try:
            looks_rewound = False
            while True:
                try:
                    await self._sweep_once(looks_rewound)
                    return
                except Rewound:
                    self._decisions.suspend()
                    # The loss has now been seen twice, the second time in fresh answers.
                    if looks_rewound:
                        self._start_afresh()
                    looks_rewound = not looks_rewound
        except RelayError as error:
            self.failure = error
            self._decisions.suspend()
            self.stream.let_go()
            raise
        finally:
            self._receiver.signatures.close()

    async def fetch_wanted(self, least: Need = Need.IN_TIME) -> None:
        while event_id := self._mirror.wanted.first(least):
            event = self._receiver.looked_up(event_id, await self._client.event(event_id))
            self._sink.store_wanted(event_id, event)

    async def _keep_fetching(self) -> None:
        while True:
            work_available = self._signals.work_available.upcoming
            if self._decisions.live:
                await retry_for_ever(1, 60, "cannot look up an event")(self.fetch_wanted)
            await work_available.wait()

    async def _report_first_catch_up(self) -> None:
        await trio.sleep(_PROGRESS_EVERY)
        while not self._decisions.live:
            if self.failure is None:
                read, left = self._mirror.events.total(), self._mirror.items.undecided()
                log.info("reading the log", events=read, of_at_most=self.relay_events, to_do=left)
            await trio.sleep(_PROGRESS_EVERY)

    def _start_afresh(self) -> None:
        log.error("the relay has lost events that we saw; reading its log afresh")
        self._metrics.rebuilds.inc()
        self._receiver.forget_results()
        self._sink.forget_the_log()
        self.sweep.load()
        self._trust_basis = None

    async def _sweep_once(self, suspicious: bool) -> None:
        was_asked_for, gaps = self._resync_needed.is_set(), self._receiver.gaps
        self._resync_needed = self._signals.resync_needed.upcoming
        health, suspensions = await self._read_health(suspicious)
        self.failure, self.relay_events = None, health.events
        started = self._clock.now() - self._clock.latency
        if started < self.sweep.complete_at - _A_STEP:
            self._decisions.reconsider()  # The clock was set back, so timers would stall.
        self.stream.permit()
        self._judge_stream()

        catching_up = not self._decisions.live
        if catching_up or was_asked_for or self._went_unwatched(health.events):
            await self.sweep.check_continuity()
        if catching_up:
            await self.sweep.scan_newest()
        balanced = True
        if catching_up or was_asked_for or health.events != self._balanced_total:
            balanced = await self.sweep.balance(health.events, self._cadence.sweep)
            self._balanced_total = health.events if balanced else None
        # Store the withheld results even if the sweep left some events missing.
        self._receiver.release_results(gaps)
        if balanced:
            self.sweep.mark_complete(started)
        await self._refresh_trust()
        if catching_up:
            self._receiver.signatures.close()  # This frees its memory before the decisions begin.
            await self.fetch_wanted(Need.BEFORE_DECIDING)
            await self._decisions.resume(suspensions)
            if self._decisions.live:
                log.info("caught up with the relay", relay=self._client.url)

    async def _read_health(self, suspicious: bool) -> tuple[Health, int]:
        """Read `/health` and set our clock by it. Return it with the count of suspensions.

        A cached answer looks like a clock that was set back, so check that the relay's time
        moves on.
        """
        asked_at, suspensions = trio.current_time(), self._decisions.suspensions
        health = await self._client.health()
        error = self._clock.error(health.time, asked_at)
        if error or suspicious:
            if abs(error) > _A_STEP:
                self._decisions.suspend()
            await trio.sleep(_A_TICK)
            asked_at, suspensions = trio.current_time(), self._decisions.suspensions
            earlier, health = health, await self._client.health()
            if health.time == earlier.time:
                raise self._client.stale("health")
        self._clock.follow(health.time, asked_at)
        if error:
            self._signals.changed.fire()
        return health, suspensions

    def _went_unwatched(self, total: int) -> bool:
        return self.stream.connection is None and total != self._balanced_total

    def _judge_stream(self) -> None:
        """Reconnect if the stream has missed events. Its pings go on even when it brings none."""
        connection, missed = self.stream.connection, self._receiver.count_missed()
        if missed and connection is not None and self._connections == [connection, connection]:
            log.warning("the stream missed events; reconnecting", missed=missed)
            self.stream.reconnect()
        self._connections = [self._connections[1], connection]

    async def _refresh_trust(self) -> None:
        """Read trust scores after each vote, and on a timer because they decay.

        They matter because one flag from a trusted key hides an event.
        """
        votes = self._mirror.events.count(Kind.TRUST_VOTE)
        matters, is_unknown = self._mirror.moderation.trust_wanted()
        basis = (votes, trio.current_time() // self._cadence.trust)
        is_due = basis != self._trust_basis or (is_unknown and self._trust_was_read)
        if votes and matters and is_due:
            self._trust_basis, self._trust_was_read = basis, False
            try:
                scores = await self._client.trust_scores()
            except RelayError as error:
                log.warning("cannot read trust scores; keeping the last ones", error=str(error))
            else:
                self._trust_was_read = True
                await self._sink.store_trust(scores)
