"""Paging through a history that has no cursor.

Pages come newest first, and bounds are whole seconds. So each page ends where the next begins, a
second that fills a page is split by kind, topic and author, and an answer that is too large is
asked for in smaller pieces. What still cannot be fetched shows up later, in the counts.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import trio
from attrs import evolve

from seeds.monitoring.metrics import Metrics
from seeds.protocol.events import Defect
from seeds.relay.client import MAX_RESPONSE_BYTES, Query, RelayClient, RelayError, TooLarge

PAGE = 1000
_SHRINK = 4
_AUTHORS_PER_QUERY = 50

Take = Callable[[list[Any]], Awaitable[None]]


class History:
    def __init__(
        self,
        client: RelayClient,
        metrics: Metrics,
        topics: Sequence[str],
        likely_authors: Callable[[int], Sequence[str]],
    ) -> None:
        self._client = client
        self._oversized = metrics.events_rejected.labels(Defect.OVERSIZED_PAGE)
        self._topics = topics
        self._likely_authors = likely_authors

    async def scan(self, query: Query, take: Take, limit: int = PAGE) -> None:
        page: list[Any] = []
        while query.until >= query.since:
            fetched = await self._fetch_while_taking(query, limit, take, page)
            page = []
            if fetched is None and limit == 1:
                await self._go_around(query, take)
                return
            if fetched is None:
                limit = max(limit // _SHRINK, 1)
                continue
            page, size = fetched
            if len(page) < limit:
                break
            oldest = min(map(_date, page))
            if size < MAX_RESPONSE_BYTES // (2 * _SHRINK) and limit < PAGE and oldest < query.until:
                limit = min(limit * _SHRINK, PAGE)
            if oldest >= query.until:
                await take(page)
                page, oldest = [], query.until - 1
                await self._split(evolve(query, since=query.until), take)
            query = evolve(query, until=oldest)
        await take(page)

    async def _fetch_while_taking(
        self, query: Query, limit: int, take: Take, previous: list[Any]
    ) -> tuple[list[Any], int] | None:
        """The relay builds the next page while we check the last. None if it is too large."""
        asked = trio.Event()

        async def take_once_asked() -> None:
            await asked.wait()
            await take(previous)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(take_once_asked)
            try:
                return await self._client.page(query, limit, asked.set)
            except RelayError as error:
                failure = error  # raised out here, so that the nursery does not wrap it
            finally:
                asked.set()
        if not isinstance(failure, TooLarge):
            raise failure
        self._oversized.inc()
        return None

    async def _go_around(self, query: Query, take: Take) -> None:
        """The newest event in range is too large by itself. Halve the range to pin it down."""
        if query.since == query.until:
            await self._split(query, take)
            return
        middle = (query.since + query.until) // 2
        await self.scan(evolve(query, since=middle + 1), take, limit=1)
        await self.scan(evolve(query, until=middle), take, limit=1)

    async def _split(self, second: Query, take: Take) -> None:
        if len(second.kinds) > 1:
            parts = [evolve(second, kinds=[kind]) for kind in second.kinds]
        elif len(second.authors) > 1:
            parts = [evolve(second, authors=[author]) for author in second.authors]
        elif second.authors or second.topic:
            parts = []
        else:
            authors = self._likely_authors(second.until)
            parts = [evolve(second, topic=topic) for topic in self._topics]
            parts += [
                evolve(second, authors=authors[start : start + _AUTHORS_PER_QUERY])
                for start in range(0, len(authors), _AUTHORS_PER_QUERY)
            ]
        for part in parts:
            await self.scan(part, take)


def _date(raw: object) -> int:
    date = raw.get("created_at") if isinstance(raw, dict) else None
    return date if type(date) is int else 2**62
