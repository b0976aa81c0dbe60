"""A command's own trips to the relay, for an order that no running service will carry."""

from collections.abc import Sequence
from contextlib import aclosing, suppress

import trio

from seeds.domain import messages
from seeds.monitoring.metrics import Metrics
from seeds.protocol.bodies import Order
from seeds.protocol.keys import Key
from seeds.relay.client import RelayClient
from seeds.relay.responses import RelayError
from seeds.settings import Settings

_PATIENCE = 3


def relay_time(settings: Settings) -> float | None:
    """The end of its present second, so that this order comes after any given within it."""

    async def ask() -> float | None:
        async with aclosing(RelayClient(settings.relay, Metrics())) as client:
            with trio.move_on_after(_PATIENCE), suppress(RelayError):
                return (await client.health()).time + 0.999
        return None

    return trio.run(ask)


def send_orders(settings: Settings, key: Key, orders: Sequence[Order], now: float) -> str:
    """Returns what went wrong, if anything."""

    async def send() -> str:
        async with aclosing(RelayClient(settings.relay, Metrics())) as client:
            try:
                for order in orders:
                    await client.publish(key.sign(messages.order(order), int(now)))
            except RelayError as error:
                return error.found
        return ""

    return trio.run(send)
