"""Taking the operator's orders from the state folder to the log.

An order is the same however often it is signed, so any replica may send it, leader or not.
"""

import trio
from attrs import define, field

from seeds.domain import messages
from seeds.engine.ingester import Ingester
from seeds.engine.loop import ReconcileLoop
from seeds.monitoring.logs import log
from seeds.protocol.bodies import Order
from seeds.protocol.events import Event
from seeds.protocol.keys import Key
from seeds.protocol.requests import RATE_WINDOW, Cause
from seeds.relay.client import RelayClient
from seeds.relay.responses import RelayError
from seeds.relay.timing import Clock, Signal, backoff
from seeds.store.orders import OrderBook


@define(eq=False)
class OrderPublisher:
    _key: Key
    _book: OrderBook
    _ingester: Ingester
    _loop: ReconcileLoop
    _client: RelayClient
    _clock: Clock
    _work_available: Signal
    _signed: dict[str, Event] = field(init=False, factory=dict)
    """By order, so that a lost answer leads to the same bytes being sent again."""
    _refused: set[str] = field(init=False, factory=set)

    async def run(self) -> None:
        failures = 0
        while True:
            work_available = self._work_available.upcoming
            if error := await self._deliver_all():
                failures += 1
                first = 2 if error.cause is Cause.RATE_LIMITED else 0.25
                pause = max(backoff(failures, first, RATE_WINDOW / 4), error.retry_after)
                with trio.move_on_after(pause):
                    if error.cause is not Cause.REFUSED:
                        await trio.sleep_forever()
                    await self._a_new_order()
            else:
                failures = 0
                self._signed.clear()
                await work_available.wait()

    async def _a_new_order(self) -> None:
        await trio.lowlevel.checkpoint()
        while all(order.id in self._refused for order in self._book.unsent()):
            await self._work_available.upcoming.wait()

    async def _deliver_all(self) -> RelayError | None:
        """An order that the relay refuses does not hold up the others."""
        refusal, self._refused = None, set()
        for order in self._book.unsent() if self._loop.live else ():
            try:
                await self._deliver(order)
            except RelayError as error:
                log.warning("cannot record an order; it holds here", error=str(error))
                if error.cause is not Cause.REFUSED:
                    return error
                refusal = error
                self._refused.add(order.id)
                del self._signed[order.id]  # its date may have gone stale
        return refusal

    async def _deliver(self, order: Order) -> None:
        if self._book.is_on_the_log(order.id):
            return
        if order.id not in self._signed:
            self._signed[order.id] = self._key.sign(messages.order(order), int(self._clock.now()))
        await self._client.publish(self._signed[order.id])
        self._ingester.store([self._signed.pop(order.id)], self._clock.now())
        self._ingester.store_order(order, self._key.id)
