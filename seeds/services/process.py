"""A service process: the node, its endpoints, and a clean exit on a signal."""

import os
import signal
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, closing

import trio

from seeds.economy.outcomes import Service
from seeds.monitoring import endpoints, systemd
from seeds.monitoring.logs import log
from seeds.services.node import Node, open_node
from seeds.settings import Settings

_QUIET_FOR = 0.5


@asynccontextmanager
async def serving(node: Node) -> AsyncIterator[str]:
    """Runs the node and its endpoints, and yields their address."""
    with closing(endpoints.listen(node.settings.listen)) as listener:
        address = endpoints.address_of(listener)
        node.sign_in(address)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(node.run)
            pages = (node.metrics.registry, node.status, node.problems)
            nursery.start_soon(endpoints.serve, listener, *pages, lambda _: None)
            yield address
            nursery.cancel_scope.cancel()


async def serve(
    settings: Settings, services: Collection[Service], summarise: Callable[[Node], None] | None
) -> None:
    """With `summarise`, this is a dry run, which calls it whenever there is news."""
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with (
            open_node(settings, services, dry_run=summarise is not None) as node,
            serving(node) as address,
            trio.open_nursery() as nursery,
        ):
            ids = {service.value: duty.key.id for service, duty in node.duties.items()}
            log.info("started", relay=node.link.client.url, listen=address, **ids)
            nursery.start_soon(systemd.notify, os.environ, node.problems)
            if summarise:
                nursery.start_soon(_summarise_when_quiet, node, summarise)
            log.info("stopping", signal=signal.Signals(await anext(signals)).name)
            nursery.cancel_scope.cancel()


async def _summarise_when_quiet(node: Node, summarise: Callable[[Node], None]) -> None:
    shown, last = None, None
    while True:
        await trio.sleep(_QUIET_FOR)
        total = sum(duty.totals.total() for duty in node.duties.values())
        if node.intake.live and total == last != shown:
            summarise(node)
            shown = total
        last = total if node.intake.live else None
