"""A dry run's key and client. All else is the real thing, on a throwaway mirror."""

from collections.abc import Callable

import trio
from attrs import evolve

from seeds.protocol.events import Draft, Event
from seeds.protocol.keys import Key
from seeds.relay.client import RelayClient


class RehearsalKey(Key):
    """Marks each event, so that none shares an id with one that a real instance publishes."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self.id = key.id

    def sign(self, draft: Draft, created_at: int) -> Event:
        return self._key.sign(evolve(draft, tags=(*draft.tags, ("dry-run",))), created_at)


class RehearsalClient(RelayClient):
    """Sends nothing. The publisher then adds the event to the mirror, so what follows is shown."""

    rehearsed: set[str]

    async def publish(self, event: Event, on_sent: Callable[[], None] = lambda: None) -> None:
        self.rehearsed.add(event.id)
        await trio.lowlevel.checkpoint()
