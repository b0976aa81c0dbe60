"""Pages through a history that has no cursor.

Pages come newest first, and bounds are whole seconds. So each page ends where the next begins, and
a second that fills a page is split by kind, topic and author. What still cannot be fetched shows
up later, in the counts.
"""

from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import trio
from attrs import evolve

from seeds.core.domain.policy import Policy
from seeds.core.relay.client import PAGE, Page, Query, RelayClient
from seeds.core.relay.receiver import Receiver
from seeds.core.relay.responses import RelayError
from seeds.core.store.events import Events

_AUTHORS_PER_QUERY = 50
_CROWD_REACH, _CROWD_AUTHORS = 300, 5000


class History:
    def __init__(
        self, client: RelayClient, receiver: Receiver, events: Events, policy: Callable[[], Policy]
    ) -> None:
        self._client = client
        self._receiver = receiver
        self._policy = policy
        self._events = events

    async def scan(self, query: Query, arrived_after: float) -> None:
        untaken: list[Any] = []
        take = partial(self._receiver.take_page, arrived_after=arrived_after, checking=deque())
        while query.until >= query.since:
            page = await self._fetch_while_taking(query, untaken, partial(take, is_last=False))
            untaken, oldest = page.rest, page.oldest
            if page.length < PAGE:
                break
            if oldest >= query.until:
                await take(untaken)
                untaken, oldest = [], query.until - 1
                for part in self._parts(evolve(query, since=query.until)):
                    await self.scan(part, arrived_after)
            query = evolve(query, until=oldest)
        await take(untaken)

    async def _fetch_while_taking(
        self, query: Query, previous: list[Any], take: Callable[[list[Any]], Awaitable[None]]
    ) -> Page:
        """Fetch a page, and store the previous one while the relay builds it."""
        sent = trio.Event()

        async def take_once_asked() -> None:
            await sent.wait()
            await take(previous)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(take_once_asked)
            try:
                return await self._client.page(
                    query, PAGE, take, sent, self._receiver.unknown_among
                )
            except RelayError as error:
                failure = error  # It is raised outside the nursery, which would wrap it in a group.
            finally:
                sent.set()
        raise failure

    def _parts(self, second: Query) -> list[Query]:
        if len(second.kinds) > 1:
            return [evolve(second, kinds=[kind]) for kind in second.kinds]
        if len(second.authors) > 1:
            return [evolve(second, authors=[author]) for author in second.authors]
        if second.authors or second.topic:
            return []
        authors = self._likely_authors(second.until)
        return [evolve(second, topic=topic) for topic in self._policy().capabilities] + [
            evolve(second, authors=authors[start : start + _AUTHORS_PER_QUERY])
            for start in range(0, len(authors), _AUTHORS_PER_QUERY)
        ]

    def _likely_authors(self, second: int) -> list[str]:
        """Return keys that may have posted in this second, starting with our own.

        Ours matter most, because the budget and the promise to pay once rest on their events.
        """
        policy, reach = self._policy(), (second - _CROWD_REACH, second + _CROWD_REACH)
        ours = sorted(policy.issuers | policy.verifiers)
        return list(dict.fromkeys(ours + self._events.authors_between(*reach, _CROWD_AUTHORS)))
