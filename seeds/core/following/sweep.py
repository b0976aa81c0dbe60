"""Finds and fetches the events that the relay has and the mirror lacks.

The relay's count of each kind says whether we lack anything. A shortfall is looked for among the
newest events, then further and further back. What two such searches leave missing is a gap: it is
reported, and allowed for from then on. A surplus means that the relay has lost events.

The relay's `/events` route has no cursor. Pages come newest first, and bounds are whole seconds. So
each page ends where the next begins, and a second that fills a page is split by kind, topic and
author.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import trio
from attrs import evolve

from seeds.core.engine.parts import Engine
from seeds.core.following.receiver import Receiver
from seeds.core.logs import log
from seeds.core.relay.client import PAGE, TIME_TO_LEAVE, Page, Query, RelayClient
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import beside
from seeds.core.store.events import Landmarks
from seeds.errors import SetupError
from seeds.protocol.events import MAX_BACKDATING, Kind
from seeds.protocol.reading import KINDS_READ

_OVERLAP = 2
_AUTHORS_PER_QUERY = 50
_CROWD_REACH, _CROWD_AUTHORS = 300, 5000
_BEARING_ON_A_VERDICT = {Kind.RESULT, Kind.VERDICT, Kind.CANCEL, Kind.FLAG, Kind.REVOCATION}
_ANY_DATE = 2**53  # After its clock is set back, the relay holds events from its own future.


class Rewound(Exception):
    """Says that the relay has lost events, as after a restore from a backup."""


async def require_same_relay(known: Landmarks, client: RelayClient) -> None:
    """Raise `SetupError` if the client's relay is not the one that `known` describes.

    A relay has no id, so we know it by its log: it must have one of the oldest events in the
    mirror. That holds at a new address, and after a restore from a backup. A relay with none of
    those events is accepted only at the same address, and only if it has no event from before the
    mirror was last complete.
    """
    if not known.oldest:
        return
    for event in known.oldest:
        if await client.has(event):
            return
    if known.address == client.url:
        past = await client.page(Query(KINDS_READ, 0, max(int(known.read_at) - 1, 0)), 1)
        if not past.length:
            return
    raise SetupError(
        f"the state folder belongs to another relay than the one at {client.url}: it was last used "
        f"with {known.address}. Correct relay.url, or give this relay a state folder of its own"
    )


class Sweep:
    def __init__(self, engine: Engine, receiver: Receiver) -> None:
        self._engine, self._mirror, self._client = engine, engine.mirror, engine.client
        self._receiver = receiver
        self.load()

    def load(self) -> None:
        """Load when the mirror was last complete, and how many events could not be fetched."""
        self.complete_at: float = self._mirror.db.recall("complete_at", 0)
        """Holds the last time at which the mirror was known to have every event."""
        self._scanned_at = self.complete_at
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
        started = self._engine.clock.now()
        await self._scan(kinds, min(self._scanned_at, started) - _OVERLAP, None)
        self._scanned_at = started

    async def balance(self, at_least: int) -> bool:
        """Fetch the events that the relay has counted and the mirror lacks.

        Return False if the next sweep must search again. `at_least` is the total from `/health`. If
        `/stats` gives a lower total, its answer came from a cache, and `RelayError` is raised.

        Events that two searches in a row cannot find are recorded as a gap, and True is returned.
        Raise `Rewound` if the relay has lost events.
        """
        short = await self._shortfall(at_least)
        if not short:
            return True
        await self.check_continuity()
        now = self._engine.clock.now()
        floors = [now - 600, now - 86400, min(now, self.complete_at) - MAX_BACKDATING - 3600]
        if not self.missing:
            floors.append(0)  # Only an import adds older events, so look there once.
        ceiling, grew = None, False
        for floor in floors:
            async with beside(self._keep_up):
                await self._scan(list(short), floor, ceiling)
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
        if started // 60 != self.complete_at // 60:  # An idle process writes only once a minute.
            self._mirror.db.remember("complete_at", started)
        self.complete_at = self._scanned_at = started

    async def _shortfall(self, at_least: int) -> dict[int, int]:
        """Fetch the newest events that we lack, and return how many of each kind are still missing.

        We count our own events both before and after asking, because more arrive in between.

        Raise `Rewound` if we have more of a kind than the relay, and `RelayError` if its total is
        below `at_least`. Withheld results are stored once nothing that bears on a verdict is
        missing.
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

    async def _keep_up(self) -> None:
        """Fetch the newest events during a long search of old ones, in case the stream is dead."""
        while True:
            await trio.sleep(self._engine.cadence.sweep)
            # If a failure lasts, the search beside this task reports it.
            with suppress(RelayError, Rewound):
                await self._shortfall(0)

    async def _scan(self, kinds: Sequence[int], since: float, until: float | None) -> None:
        query = Query(kinds, max(int(since), 0), _ANY_DATE if until is None else int(until))
        await self._page_through(query)

    async def _page_through(self, query: Query) -> None:
        """Store every event that the query selects and that the mirror lacks."""
        take = partial(self._receiver.take_page, arrived_after=self.complete_at, checking=deque())
        untaken: list[Any] = []
        while query.until >= query.since:
            page = await self._fetch_while_taking(query, untaken, partial(take, is_last=False))
            untaken, oldest = page.rest, page.oldest
            if page.length < PAGE:
                break
            if oldest >= query.until:
                await take(untaken, is_last=True)
                untaken, oldest = [], query.until - 1
                for part in self._parts(evolve(query, since=query.until)):
                    await self._page_through(part)
            query = evolve(query, until=oldest)
        await take(untaken, is_last=True)

    async def _fetch_while_taking(
        self, query: Query, previous: list[Any], take: Callable[[list[Any]], Awaitable[None]]
    ) -> Page:
        """Fetch and return a page. While the relay builds it, pass the `previous` events to `take`.

        Waiting for the relay would otherwise add a sixth to a cold start.
        """
        taken = trio.Event()

        async def take_previous() -> None:
            await trio.sleep(TIME_TO_LEAVE if previous else 0)
            await take(previous)
            taken.set()

        async with beside(take_previous):
            page = await self._client.page(query, PAGE, take, self._receiver.unknown_among)
            await taken.wait()
        return page

    def _parts(self, second: Query) -> list[Query]:
        """Split the query for a second that has more events than a page can hold.

        The split is by kind, and then by our topics and the likely authors, so the parts may miss
        some events. The list is empty if the query cannot be narrowed further.
        """
        if len(second.kinds) > 1:
            return [evolve(second, kinds=[kind]) for kind in second.kinds]
        if len(second.authors) > 1:
            return [evolve(second, authors=[author]) for author in second.authors]
        if second.authors or second.topic:
            return []
        authors = self._likely_authors(second.until)
        topics = self._engine.config.policy.capabilities
        return [evolve(second, topic=topic) for topic in topics] + [
            evolve(second, authors=authors[start : start + _AUTHORS_PER_QUERY])
            for start in range(0, len(authors), _AUTHORS_PER_QUERY)
        ]

    def _likely_authors(self, second: int) -> list[str]:
        """Return the keys that may have published an event dated `second`, starting with our own.

        Ours matter most, because the budget and the promise to pay once rest on their events.
        """
        policy, reach = self._engine.config.policy, (second - _CROWD_REACH, second + _CROWD_REACH)
        others = self._mirror.events.authors_between(*reach, _CROWD_AUTHORS)
        return list(dict.fromkeys([*sorted(policy.issuers | policy.verifiers), *others]))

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
