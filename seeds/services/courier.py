"""Taking the operator's orders from the state folder to the log.

An order is the same however often it is signed, so any replica may send it, leader or not.
"""

import trio
from attrs import define, field

from seeds.economy import messages
from seeds.monitoring.logs import log
from seeds.protocol.bodies import Order
from seeds.protocol.keys import Key
from seeds.protocol.requests import Cause
from seeds.relay.answers import RelayError
from seeds.relay.client import RelayClient
from seeds.relay.pacer import WINDOW
from seeds.relay.timing import Clock, Signal, backoff
from seeds.services.intake import Intake
from seeds.store.inbox import Inbox
from seeds.store.orders import OrderBook


@define(eq=False)
class OrderReader:
    """Puts each order that is left in the folder into force."""

    _inbox: Inbox
    _book: OrderBook
    _intake: Intake
    _tidies: bool
    """Whether this process removes a file once the log has its order."""
    _read: dict[str, str | None] = field(init=False, factory=dict)
    """The id of the order in each file."""

    def look(self) -> None:
        names = self._inbox.order_files()
        self._read = {name: self._read[name] for name in names if name in self._read}
        for name in names:
            if name not in self._read:
                order = self._inbox.order_in(name)
                self._read[name] = order.id if order else None
                if order:
                    self._intake.store_order(order)
            if self._tidies and self._book.is_on_the_log(self._read[name] or ""):
                self._inbox.remove(name)


@define(eq=False)
class Courier:
    _key: Key
    _book: OrderBook
    _intake: Intake
    _client: RelayClient
    _clock: Clock
    _chores: Signal

    async def run(self) -> None:
        while True:
            chores = self._chores.upcoming
            order = self._book.first_unsent() if self._intake.live else None
            await (self._deliver(order) if order else chores.wait())

    async def _deliver(self, order: Order) -> None:
        event, failures = self._key.sign(messages.order(order), int(self._clock.now())), 0
        while not self._book.is_on_the_log(order.id):
            try:
                await self._client.publish(event)
            except RelayError as error:
                log.warning("cannot record an order; it holds here", error=str(error))
                failures += 1
                first = 2 if error.cause is Cause.RATE_LIMITED else 0.25
                await trio.sleep(max(backoff(failures, first, WINDOW / 4), error.retry_after))
                if error.cause is Cause.REFUSED:  # its date may have gone stale
                    event = self._key.sign(messages.order(order), int(self._clock.now()))
            else:
                self._intake.store([event], self._clock.now())
                self._intake.store_order(order, self._key.id)
