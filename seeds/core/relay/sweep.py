"""Makes the mirror complete.

The relay's count of each kind says whether we lack anything. A shortfall is looked for among the
newest events, then further and further back. What two such searches leave missing is a gap: it is
reported, and allowed for from then on. A surplus means that the relay has lost events.
"""

from collections.abc import Sequence
from contextlib import suppress

import trio

from seeds.core.logs import log
from seeds.core.relay.client import Query, RelayClient
from seeds.core.relay.history import History
from seeds.core.relay.receiver import Receiver
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import Clock
from seeds.core.store.mirror import Mirror
from seeds.protocol.events import MAX_BACKDATING, Kind
from seeds.protocol.reading import KINDS_READ

_OVERLAP = 2
_SAVE_EVERY = 60
_BEARING_ON_A_VERDICT = {Kind.RESULT, Kind.VERDICT, Kind.CANCEL, Kind.FLAG, Kind.REVOCATION}
_ANY_DATE = 2**53  # After its clock is set back, the relay holds events from its own future.


class Rewound(Exception):
    """Says that the relay lacks events that we had from it."""


class Sweep:
    def __init__(
        self,
        client: RelayClient,
        history: History,
        receiver: Receiver,
        mirror: Mirror,
        clock: Clock,
    ) -> None:
        self._client = client
        self._history = history
        self._receiver = receiver
        self._mirror = mirror
        self._clock = clock
        self.load()

    def load(self) -> None:
        self.complete_at: float = self._mirror.db.recall("complete_at", 0)
        """Holds the last time at which the mirror was known to have every event."""
        self._scanned_at = self._saved_at = self.complete_at
        self._gaps: dict[str, int] = self._mirror.db.recall("gaps", {})
        self._unexplained: dict[int, int] = {}

    @property
    def missing(self) -> int:
        return sum(gap for gap in self._gaps.values() if gap > 0)

    async def check_continuity(self) -> None:
        """Raise `Rewound` if the relay lacks our newest events.

        Counts alone would miss a restored relay that has since grown by as much as it lost.
        """
        for event in self._mirror.events.newest():
            if not await self._client.has(event):
                raise Rewound

    async def scan_newest(self, kinds: Sequence[int] = KINDS_READ) -> None:
        started = self._clock.now()
        await self._scan(kinds, min(self._scanned_at, started) - _OVERLAP, None)
        self._scanned_at = started

    async def balance(self, at_least: int, scan_every: float) -> bool:
        """Fetch the events that the relay has counted and the mirror lacks.

        Return False if the next sweep must search again. `at_least` is the total from `/health`. If
        `/stats` gives a lower total, its answer came from a cache.
        """
        short = await self._shortfall(at_least)
        if not short:
            return True
        await self.check_continuity()
        now = self._clock.now()
        floors = [now - 600, now - 86400, min(now, self.complete_at) - MAX_BACKDATING - 3600]
        if not self.missing:
            floors.append(0)  # Only an import adds older events, so look there once.
        ceiling, grew = None, False
        for floor in floors:
            await self._dig(list(short), floor, ceiling, scan_every)
            earlier, short, ceiling = short, await self._shortfall(at_least), floor
            if not short:
                return True
            grew |= any(count > earlier.get(kind, 0) for kind, count in short.items())
        await self._check_pages_are_fresh(min(short))
        # An event that arrived in a stretch already scanned must not be taken for a gap.
        if not grew and short == self._unexplained:
            self._accept_gap(short)
            short = {}
        self._unexplained = short
        return not short

    def mark_complete(self, started: float) -> None:
        self.complete_at = self._scanned_at = started
        if abs(started - self._saved_at) > _SAVE_EVERY:
            self._mirror.db.remember("complete_at", started)
            self._saved_at = started

    async def _shortfall(self, at_least: int) -> dict[int, int]:
        """Fetch the newest events that we lack, and return how many of each kind remain.

        We count our own events both before and after asking, because more arrive in between.
        """
        ours, gaps = self._mirror.events, self._receiver.gaps
        before = {kind: ours.count(kind) for kind in KINDS_READ}
        counts = await self._client.counts()
        if sum(counts.values()) < at_least:
            raise self._client.stale("stats")
        theirs = {kind: counts.get(str(kind), 0) for kind in KINDS_READ}
        for kind in KINDS_READ:
            if before[kind] > theirs[kind]:
                raise Rewound
            room = theirs[kind] - before[kind] - ours.rejected(kind)
            if room < self._gaps.get(str(kind), 0):
                self._set_gap(kind, room)

        def short() -> dict[int, int]:
            lacking = {k: theirs[k] - self._accounted_for(k) for k in KINDS_READ}
            return {kind: count for kind, count in lacking.items() if count > 0}

        if short():
            await self.scan_newest(list(short()))
        if _BEARING_ON_A_VERDICT.isdisjoint(short()):
            self._receiver.release_results(gaps)
        return short()

    async def _check_pages_are_fresh(self, kind: int) -> None:
        """Raise if a page lacks a kind that the relay has counted, as a cached page would."""
        page = await self._client.page(Query([kind], -_ANY_DATE, _ANY_DATE), limit=1)
        others = [raw for raw in page.rest if not isinstance(raw, dict) or raw.get("kind") != kind]
        if others or not page.length:
            raise self._client.stale("events")

    async def _dig(
        self, kinds: Sequence[int], floor: float, ceiling: float | None, scan_every: float
    ) -> None:
        """Scan old events, and keep up with new ones meanwhile in case the stream is dead."""
        failure = None

        async def keep_up() -> None:
            while True:
                await trio.sleep(scan_every)
                # If a failure lasts, the search beside this task reports it.
                with suppress(RelayError, Rewound):
                    await self._shortfall(0)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_up)
            try:
                await self._scan(kinds, floor, ceiling)
            except RelayError as error:
                failure = error
            nursery.cancel_scope.cancel()
        if failure:
            raise failure

    async def _scan(self, kinds: Sequence[int], since: float, until: float | None) -> None:
        query = Query(kinds, max(int(since), 0), _ANY_DATE if until is None else int(until))
        await self._history.scan(query, self.complete_at)

    def _accounted_for(self, kind: int) -> int:
        ours = self._mirror.events
        withheld = self._receiver.count_withheld() if kind == Kind.RESULT else 0
        return ours.count(kind) + withheld + ours.rejected(kind) + self._gaps.get(str(kind), 0)

    def _accept_gap(self, short: dict[int, int]) -> None:
        for kind, count in short.items():
            self._set_gap(kind, self._gaps.get(str(kind), 0) + count)
        if self.missing:
            log.error("the relay holds events that cannot be fetched", missing_by_kind=self._gaps)

    def _set_gap(self, kind: int, size: int) -> None:
        self._gaps[str(kind)] = size
        self._mirror.db.remember("gaps", self._gaps)
