"""Following the log. The stream and the sweep feed one path: verify, store, wake whoever cares.

Start, reconnect and catch-up are the same sweep. Whenever one fails, decisions stop until the next
one has ended, so that nothing is decided on a log that may have moved on without us.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import trio

from seeds.monitoring.logs import log
from seeds.monitoring.metrics import Metrics
from seeds.protocol.bodies import KINDS_READ
from seeds.protocol.events import Defect, Event, InvalidEvent, Kind, is_id, load_json, verify
from seeds.relay.client import RelayClient, RelayError
from seeds.relay.stream import Stream, retry_for_ever
from seeds.relay.sweep import Rewound, Sweep
from seeds.relay.timing import Cadence, Clock, wait
from seeds.relay.verifying import verify_all
from seeds.store.mirror import Mirror

_EVENTS_PER_TURN_WHEN_LIVE = 8  # a few milliseconds
_MAX_AWAITED = 5000
_LEAST_PAUSE = 0.25


class Sink(Protocol):
    @property
    def live(self) -> bool:
        """Whether decisions are being taken."""

    def store(self, events: Sequence[Event], arrived_after: float) -> None: ...
    def store_trust(self, scores: Mapping[str, float]) -> None: ...
    def suspend(self) -> None: ...
    async def resume(self) -> None: ...
    def forget_everything(self) -> None: ...
    def wake(self) -> None: ...


class Follower:
    def __init__(
        self,
        client: RelayClient,
        mirror: Mirror,
        sink: Sink,
        clock: Clock,
        metrics: Metrics,
        cadence: Cadence,
    ) -> None:
        self._client = client
        self._log = mirror.log
        self._sink = sink
        self._clock = clock
        self._metrics = metrics
        self._cadence = cadence
        self.stream = Stream(client, metrics, self._take_frame, self.sweep_soon)
        self.sweep = Sweep(client, mirror, clock, metrics, self._take_page)
        self.failure: RelayError | None = None
        self.latency = 0.0
        self._latest_authors: deque[str] = deque(maxlen=8)
        self._doubt = trio.Event()
        self._balanced_total: int | None = None
        self._trust_basis: tuple[int, int, float] | None = None
        self._awaited: set[str] = set()
        """Events that a sweep found. The stream has until the next sweep to bring them too."""
        self._connections: list[int | None] = [None, None]
        """Which connection was open at the start of each of the last two sweeps."""

    def sweep_soon(self) -> None:
        self._doubt.set()

    def hears_only(self, agent: str) -> bool:
        """Whether the stream's latest events, if any, all came from this agent."""
        return all(author == agent for author in self._latest_authors)

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.stream.run)
            while True:
                await retry_for_ever(0.25, 10, "waiting for the relay")(self.catch_up)
                await trio.sleep(_LEAST_PAUSE)
                cadence, streaming = self._cadence, self.stream.connection is not None
                pause = cadence.sweep if streaming else cadence.sweep_without_stream
                await wait(self._doubt, pause - _LEAST_PAUSE)

    async def catch_up(self) -> None:
        try:
            while True:
                try:
                    await self._sweep_once()
                    return
                except Rewound:
                    log.error("the relay has lost events that we saw; reading its log afresh")
                    self._metrics.rebuilds.inc()
                    self._sink.forget_everything()
                    self.sweep.load()
                    self._trust_basis = None
                await trio.sleep(_LEAST_PAUSE)
        except RelayError as error:
            self.failure = error
            self._sink.suspend()
            self.stream.let_go()
            raise

    async def _sweep_once(self) -> None:
        in_doubt, self._doubt = self._doubt.is_set(), trio.Event()
        asked_at = self._clock.now()
        health = await self._client.health()
        self.failure, self.latency = None, self._clock.now() - asked_at
        if self._clock.follow(health.time, asked_at):
            self._sink.wake()
        started = self._clock.now() - self.latency
        self.stream.permit()
        self._judge_stream()

        catching_up = not self._sink.live
        if catching_up or in_doubt or self._went_unwatched(health.events):
            await self.sweep.check_continuity()
        if catching_up:
            await self.sweep.scan_newest()
        balanced = True
        if catching_up or in_doubt or health.events != self._balanced_total:
            balanced = await self.sweep.balance(self._cadence.sweep)
            self._balanced_total = health.events if balanced else None
        if balanced:
            self.sweep.mark_complete(started)
        await self._refresh_trust()
        if catching_up:
            await self._sink.resume()
            log.info("caught up with the relay", relay=self._client.url)

    def _went_unwatched(self, total: int) -> bool:
        return self.stream.connection is None and total != self._balanced_total

    def _judge_stream(self) -> None:
        """Pings prove nothing. Only an event that the stream failed to bring shows it is dead."""
        connection = self.stream.connection
        if self._awaited:
            self._metrics.events_missed.inc(len(self._awaited))
            if connection is not None and self._connections == [connection, connection]:
                log.warning("the stream missed events; reconnecting", missed=len(self._awaited))
                self.stream.reconnect()
            self._awaited.clear()
        self._connections = [self._connections[1], connection]

    async def _refresh_trust(self) -> None:
        """A trusted key can hide an event alone. Trust decays, so it is also read on a timer."""
        votes, flags = self._log.count(Kind.TRUST_VOTE), self._log.count(Kind.FLAG)
        basis = (votes, flags, self._clock.now() // self._cadence.trust)
        if votes and flags and basis != self._trust_basis:
            self._trust_basis = basis
            try:
                self._sink.store_trust(await self._client.trust_scores())
            except RelayError as error:
                log.warning("cannot read trust scores; keeping the last ones", error=str(error))

    def _take_frame(self, data: str) -> None:
        raw = load_json(data)
        try:
            if raw is None:
                raise InvalidEvent(Defect.BROKEN_FRAME)
            event = verify(raw)
        except InvalidEvent as error:
            self._reject(error.defect)
            return
        self._awaited.discard(event.id)
        self._latest_authors.append(event.agent_id)
        if event.kind in KINDS_READ:
            self._sink.store([event], self._clock.now())

    async def _take_page(self, page: list[Any], arrived_after: float) -> None:
        claimed = [raw.get("id") if isinstance(raw, dict) else None for raw in page]
        held = self._log.held(list(filter(is_id, claimed)))
        unknown = [r for r, i in zip(page, claimed, strict=True) if not (is_id(i) and i in held)]
        while unknown:
            turn = unknown[:_EVENTS_PER_TURN_WHEN_LIVE] if self._sink.live else unknown
            unknown, events = unknown[len(turn) :], []
            for raw, event in zip(turn, verify_all(turn), strict=True):
                if isinstance(event, Defect):
                    self._reject_from_history(raw, event)
                elif event.kind in KINDS_READ:
                    events.append(event)
            self._store_swept(events, arrived_after)
            await trio.lowlevel.checkpoint()

    def _store_swept(self, events: list[Event], arrived_after: float) -> None:
        if self._sink.live:
            missed = [event.id for event in events if not self._log.has(event.id)]
            if len(self._awaited) < _MAX_AWAITED:
                self._awaited.update(missed)
            else:
                self._metrics.events_missed.inc(len(missed))
        self._sink.store(events, arrived_after)

    def _reject_from_history(self, raw: Any, defect: Defect) -> None:
        """The relay counts it, so we must too, or the two counts would never meet."""
        kind = raw.get("kind") if isinstance(raw, dict) else None
        counted = type(kind) is int and kind in KINDS_READ
        if not counted or self._log.add_rejected(ascii(raw.get("id"))[1:-1][:80], raw["kind"]):
            self._reject(defect)

    def _reject(self, defect: Defect) -> None:
        self._metrics.events_rejected.labels(defect).inc()
        log.debug("skipped an event", reason=defect.value)
