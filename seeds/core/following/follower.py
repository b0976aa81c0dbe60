"""Follows the log, by the stream for speed and by the sweep for completeness.

A sweep compares the mirror with the relay and fetches what is missing, whether after a start, a
reconnection or an outage. If a sweep fails, decisions stop until the next one has ended, so that
nothing is decided on a log that may have moved on without us.
"""

import trio
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from seeds.core.engine.parts import Engine
from seeds.core.following.receiver import Receiver, look_up
from seeds.core.following.sweep import Rewound, Sweep, require_same_relay
from seeds.core.logs import log
from seeds.core.relay.client import Health
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import backoff, wait
from seeds.core.store.events import Need, keep_address, landmarks
from seeds.protocol.events import Cause, Defect, Kind

_LEAST_PAUSE = 0.25
_A_TICK = 1.1  # The relay tells the time in whole seconds.
_A_STEP = 5
_PROGRESS_EVERY = 5
_PROVEN_AFTER = 30  # A connection that closes sooner than this does not reset the back-off.


class Follower:
    """Keeps the mirror up to date, and tells the reconcile loop when it may decide."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._loop = engine, engine.loop
        self._receiver = Receiver(engine)
        self.stream = Stream(engine, self._receiver)
        self.sweep = Sweep(engine, self._receiver)
        self.failure: RelayError | None = None
        self.relay_events = 0
        self._resync_needed = engine.signals.resync_needed.upcoming
        self._balanced_total: int | None = None
        self._trust_basis: tuple[int, float] | None = None
        self._trust_was_read = True

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.stream.run)
            nursery.start_soon(self._keep_fetching)
            nursery.start_soon(self._report_first_catch_up)
            while True:
                await _retry_for_ever(0.25, 10, "waiting for the relay")(self.catch_up)
                await trio.sleep(_LEAST_PAUSE)
                cadence, streaming = self._engine.cadence, self.stream.connection is not None
                pause = cadence.sweep if streaming else cadence.sweep_without_stream
                await wait(self._resync_needed, pause - _LEAST_PAUSE)

    async def catch_up(self) -> None:
        """Fetch whatever the mirror lacks, and resume decisions.

        If the relay is twice seen to have lost events, empty the mirror and read the log afresh. If
        the relay fails, stop decisions, close the stream and raise the `RelayError`.
        """
        looks_rewound = False
        try:
            while True:
                try:
                    return await self._sweep_once(looks_rewound)
                except Rewound:
                    self._loop.suspend()
                    # The loss has now been seen twice, the second time in fresh answers.
                    if looks_rewound:
                        self._start_afresh()
                    looks_rewound = not looks_rewound
        except RelayError as error:
            self.failure = error
            self._loop.suspend()
            self.stream.let_go()
            raise
        finally:
            self._receiver.signatures.close()

    async def fetch_wanted(self, least: Need = Need.IN_TIME) -> None:
        """Ask the relay, by id, for the missing events that `mirror.wanted` lists.

        Events that are needed less urgently than `least` are left for later.
        """
        while event_id := self._engine.mirror.wanted.first(least):
            self._engine.ingester.store_wanted(event_id, await look_up(self._engine, event_id))

    async def _keep_fetching(self) -> None:
        wanted, work_available = self._engine.mirror.wanted, self._engine.signals.work_available
        while True:
            await work_available.until(lambda: self._loop.live and wanted.first(Need.IN_TIME))
            await _retry_for_ever(1, 60, "cannot look up an event")(self.fetch_wanted)

    async def _report_first_catch_up(self) -> None:
        mirror = self._engine.mirror
        await trio.sleep(_PROGRESS_EVERY)
        while not self._loop.live:
            if self.failure is None:
                read, left = mirror.events.total(), mirror.items.undecided()
                log.info("reading the log", events=read, of_at_most=self.relay_events, to_do=left)
            await trio.sleep(_PROGRESS_EVERY)

    def _start_afresh(self) -> None:
        log.error("the relay has lost events that we saw; reading its log afresh")
        self._engine.metrics.rebuilds.inc()
        self._receiver.forget_results()
        self._engine.ingester.forget_the_log()
        self.sweep.load()
        self._trust_basis = None

    async def _sweep_once(self, suspicious: bool) -> None:
        """Compare the mirror with the relay, fetch what is missing, and then resume decisions.

        `suspicious` says that the last try found events lost, so the relay's answers must be shown
        to be fresh. Raise `Rewound` if the relay lacks events that we have.
        """
        mirror, client = self._engine.mirror, self._engine.client
        was_asked_for, gaps = self._resync_needed.is_set(), self._receiver.gaps
        self._resync_needed = self._engine.signals.resync_needed.upcoming
        health, suspensions = await self._read_health(suspicious)
        # A dry run's mirror is a throwaway, and has events that no relay has.
        if not (self._loop.live or self._engine.activity.dry_run):
            await require_same_relay(landmarks(mirror.db), client)
            keep_address(mirror.db, client.url)
        self.failure, self.relay_events = None, health.events
        now, latency = self._engine.clock.now(), self._engine.clock.latency
        if (step := self.sweep.complete_at - now) > _A_STEP:  # The relay's clock was set back.
            mirror.ledger.note_clock_set_back(now, step)
            mirror.items.defer_all()  # Every timer must be set again, or it would stall.
            self._loop.wake()
        self.stream.note_sweep()

        catching_up = not self._loop.live
        has_grown = health.events != self._balanced_total
        if catching_up or was_asked_for or (has_grown and self.stream.connection is None):
            await self.sweep.check_continuity()
        if catching_up:
            await self.sweep.scan_newest()
        balanced = True
        if catching_up or was_asked_for or has_grown:
            balanced = await self.sweep.balance(health.events)
            self._balanced_total = health.events if balanced else None
        # Store the withheld results even if the sweep left some events missing.
        self._receiver.release_results(gaps)
        if balanced:
            self.sweep.mark_complete(now - latency)  # That is when this sweep began.
        await self._refresh_trust()
        if catching_up:
            self._receiver.signatures.close()  # This frees its memory before the decisions begin.
            await self.fetch_wanted(Need.BEFORE_DECIDING)
            await self._loop.resume(suspensions)
            if self._loop.live:
                log.info("caught up with the relay", relay=client.url)

    async def _read_health(self, suspicious: bool) -> tuple[Health, int]:
        """Set our clock by `/health`. Return that answer, and `loop.suspensions` when we asked.

        A cached answer looks like a clock that was set back, so if the clocks disagree or
        `suspicious` is set, we ask twice and raise `RelayError` unless the relay's time moves on. A
        large disagreement also stops decisions.
        """
        asked_at, suspensions = trio.current_time(), self._loop.suspensions
        health = await self._engine.client.health()
        error = self._engine.clock.error(health.time, asked_at)
        if error or suspicious:
            if abs(error) > _A_STEP:
                self._loop.suspend()
            await trio.sleep(_A_TICK)
            asked_at, suspensions = trio.current_time(), self._loop.suspensions
            earlier, health = health, await self._engine.client.health()
            if health.time == earlier.time:
                raise self._engine.client.stale("health")
        self._engine.clock.follow(health.time, asked_at)
        if error:
            self._engine.signals.changed.fire()
        return health, suspensions

    async def _refresh_trust(self) -> None:
        """Read trust scores after each vote, and on a timer because they decay.

        The scores matter because one flag from a trusted key hides an event. Nothing is read unless
        the log has a vote and we track some agent's trust. If the request fails, the old scores
        stay.
        """
        votes = self._engine.mirror.events.count(Kind.TRUST_VOTE)
        matters, is_unknown = self._engine.mirror.moderation.trust_wanted()
        basis = (votes, trio.current_time() // self._engine.cadence.trust)
        is_due = basis != self._trust_basis or (is_unknown and self._trust_was_read)
        if votes and matters and is_due:
            self._trust_basis, self._trust_was_read = basis, False
            try:
                scores = await self._engine.client.trust_scores()
            except RelayError as error:
                log.warning("cannot read trust scores; keeping the last ones", error=str(error))
            else:
                self._trust_was_read = True
                await self._engine.ingester.store_trust(scores)


class Stream:
    """Listens to the relay's stream, which is quick but can lose events without a sign."""

    def __init__(self, engine: Engine, receiver: Receiver) -> None:
        self._engine = engine
        self._receiver = receiver
        self._permitted = trio.Event()
        self._scope = trio.CancelScope()
        self._attempts = 0
        self.connection: int | None = None
        """Identifies the open connection, and is None while there is none."""
        self._connections: list[int | None] = [None, None]
        """Says which connection was open at the start of each of the last two sweeps."""

    def note_sweep(self) -> None:
        """Note that a sweep has reached the relay, so the stream may connect.

        If the open stream has missed events, reconnect it.

        The stream's pings go on even when it brings no events, so only a sweep can tell.
        """
        self._permitted.set()
        connection, missed = self.connection, self._receiver.count_missed()
        if missed and connection is not None and self._connections == [connection, connection]:
            log.warning("the stream missed events; reconnecting", missed=missed)
            self._scope.cancel()
        self._connections = [self._connections[1], connection]

    def let_go(self) -> None:
        """Hang up until the next sweep, because an open stream keeps the relay from exiting."""
        if self._permitted.is_set():
            self._permitted = trio.Event()
        self._scope.cancel()

    async def run(self) -> None:
        while True:
            await _retry_for_ever(0.25, 30, "no stream; the sweep covers for it")(self._listen)

    def _note_gap(self) -> None:
        """Note that the stream may have lost some events, and ask for a sweep to fetch them."""
        self._receiver.gaps += 1
        self._engine.signals.resync_needed.fire()

    async def _listen(self) -> None:
        while not self._permitted.is_set():
            await self._permitted.wait()
        if self._attempts:
            self._engine.metrics.reconnects.inc()
        self._attempts += 1
        started = trio.current_time()
        failure = RelayError(Cause.NO_ANSWER, "we hung up")
        try:
            with trio.CancelScope() as self._scope:
                async with self._engine.client.stream() as frames:
                    self.connection = self._attempts
                    self._note_gap()
                    async for frame in frames:
                        if isinstance(frame, Defect):
                            self._note_gap()
                        self._receiver.take_frame(frame)
                        await trio.lowlevel.checkpoint()  # One read can hold hundreds of frames.
        except RelayError as error:
            failure = error
        was_open, self.connection = self.connection is not None, None
        if was_open:
            self._engine.signals.resync_needed.fire()
        if not was_open or trio.current_time() - started < _PROVEN_AFTER:
            raise failure


def _retry_for_ever(first: float, longest: float, message: str) -> AsyncRetrying:
    """Return a retrier that backs off after each `RelayError`, or waits as the relay asks."""

    def delay(state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        assert isinstance(error, RelayError)
        seconds = max(backoff(state.attempt_number, first, longest), error.retry_after)
        log.warning(message, error=str(error), retry_in=round(seconds, 2))
        return seconds

    return AsyncRetrying(retry=retry_if_exception_type(RelayError), wait=delay, sleep=trio.sleep)
