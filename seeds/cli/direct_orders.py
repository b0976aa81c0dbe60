"""A command's own requests to the relay, for orders that no running service will carry."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress

import trio

from seeds.core.domain import messages
from seeds.core.domain.lanes import Pace
from seeds.core.metrics import Metrics
from seeds.core.publishing.pacer import Pacer
from seeds.core.relay.client import RelayClient
from seeds.core.relay.responses import RelayError
from seeds.core.relay.same_relay import require_same_relay
from seeds.core.store.landmarks import Landmarks
from seeds.protocol.bodies import Order
from seeds.protocol.events import Event, Key
from seeds.protocol.requests import RATE_WINDOW, Cause
from seeds.settings import Settings

_PATIENCE = 3


def relay_time(settings: Settings) -> float | None:
    """Return the end of the relay's present second, which is later than any order so far."""

    async def ask() -> float | None:
        async with aclosing(RelayClient(settings.relay, Metrics())) as client:
            with trio.move_on_after(_PATIENCE), suppress(RelayError):
                return (await client.health()).time + 0.999
        return None

    return trio.run(ask)


def confirm_relay(settings: Settings, known: Landmarks) -> bool:
    """Refuse a relay that is not the mirror's. Return False if it does not answer."""

    async def ask() -> bool:
        async with aclosing(RelayClient(settings.relay, Metrics())) as client:
            with trio.move_on_after(_PATIENCE), suppress(RelayError):
                await require_same_relay(known, client)
                return True
        return False

    with ThreadPoolExecutor(1) as thread:  # `doctor` and `probe` call this from inside trio.
        return thread.submit(trio.run, ask).result()


def send_orders(settings: Settings, key: Key, orders: Sequence[Order], now: float) -> str:
    """Publish the orders in turn, within the key's quota, and return what went wrong, if any."""

    async def send() -> str:
        pacer, limit, started = Pacer(), settings.relay.events_per_minute, trio.current_time()
        async with aclosing(RelayClient(settings.relay, Metrics())) as client:
            try:
                for order in orders:
                    await trio.sleep_until(pacer.opens_at(Pace.SLACK, limit, trio.current_time()))
                    date = int(now + trio.current_time() - started)
                    await _publish(client, key.sign(messages.order(order), date))
                    pacer.assume_sent([trio.current_time()])
            except RelayError as error:
                return error.found
        return ""

    return trio.run(send)


async def _publish(client: RelayClient, event: Event) -> None:
    """Publish the event, and wait out one window if others have used up the quota."""
    give_up_at = trio.current_time() + RATE_WINDOW
    while True:
        try:
            return await client.publish(event)
        except RelayError as error:
            if error.cause is not Cause.RATE_LIMITED or trio.current_time() > give_up_at:
                raise
        await trio.sleep(_PATIENCE)
