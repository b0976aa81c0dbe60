"""A dry run's key and client. Everything else is the real service, on a throwaway mirror."""

import httpx
import trio
from attrs import evolve

from seeds.core.metrics import Metrics
from seeds.core.relay.client import RelayClient
from seeds.protocol.events import Draft, Event, Key
from seeds.settings import RelaySettings


class DryRunKey(Key):
    """Marks each event, so that none shares an id with one that a real instance publishes."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self.id = key.id

    def sign(self, draft: Draft, created_at: int) -> Event:
        return self._key.sign(evolve(draft, tags=(*draft.tags, ("dry-run",))), created_at)


class DryRunClient(RelayClient):
    """Sends nothing. The publisher then adds the event to the mirror, so what follows is shown."""

    def __init__(
        self,
        settings: RelaySettings,
        metrics: Metrics,
        transport: httpx.AsyncBaseTransport | None,
        pretended: set[str],
    ) -> None:
        super().__init__(settings, metrics, transport)
        self._pretended = pretended

    async def publish(self, event: Event, sent: trio.Event | None = None) -> None:
        self._pretended.add(event.id)
        await trio.lowlevel.checkpoint()
