"""Taking the operator's orders from the state folder to the log.

An order is the same however often it is signed, so any replica may send it, leader or not.
"""

import math
from contextlib import suppress

import trio
from attrs import define, field

from seeds.economy import messages
from seeds.economy.orders import AGENTS_PER_ORDER, standing
from seeds.errors import Fatal
from seeds.monitoring.logs import log
from seeds.protocol.bodies import Order
from seeds.protocol.events import Event
from seeds.protocol.keys import Key
from seeds.protocol.requests import RATE_WINDOW, Cause
from seeds.relay.answers import RelayError
from seeds.relay.client import RelayClient
from seeds.relay.timing import Clock, Signal, backoff
from seeds.services.intake import Intake
from seeds.store.inbox import Inbox
from seeds.store.orders import OrderBook

_AGENTS_PER_LOOK = 3 * AGENTS_PER_ORDER  # more at once would hold up the event loop


@define(eq=False)
class OrderReader:
    """Puts each order that is left in the folder into force."""

    _inbox: Inbox
    _book: OrderBook
    _intake: Intake
    _tidies: bool
    """Whether this process removes a file once the log has its order."""
    _read: dict[str, str] = field(init=False, factory=dict)
    """The id of the order in each file."""
    _has_started: bool = field(init=False, default=False)
    _trouble: str = field(init=False, default="")

    def look(self) -> None:
        """The first look takes in every order, as nothing may be published without them."""
        if not self._has_started:
            self._has_started = True
            if standing(self._book.given_by(self._intake.policy.issuers)).paused:
                log.warning("issuance is paused")
            self._take(self._inbox.order_files(), math.inf)
            return
        try:
            names = self._inbox.order_files()
            self._tidy(names)
        except Fatal as error:  # payments need nothing but the files that are open already
            if str(error) != self._trouble:
                log.error("cannot look for orders", error=str(error))
            self._trouble = str(error)
        else:
            self._trouble = ""
            self._take(names, _AGENTS_PER_LOOK)

    def _take(self, names: list[str], room: float) -> None:
        self._read = {name: self._read[name] for name in names if name in self._read}
        for name in names:
            order = None if name in self._read else self._inbox.order_in(name)
            if order and (room > 0 or len(order.agents) < AGENTS_PER_ORDER):
                room -= len(order.agents)
                self._read[name] = order.id
                self._intake.store_order(order)

    def _tidy(self, names: list[str]) -> None:
        for name in names if self._tidies else ():
            if name in self._read and self._book.is_on_the_log(self._read[name]):
                with suppress(Fatal):  # a file that stays is only read again
                    self._inbox.remove(name)
                    del self._read[name]


@define(eq=False)
class Courier:
    _key: Key
    _book: OrderBook
    _intake: Intake
    _client: RelayClient
    _clock: Clock
    _chores: Signal
    _signed: dict[str, Event] = field(init=False, factory=dict)
    """By order, so that a lost answer leads to the same bytes being sent again."""
    _refused: set[str] = field(init=False, factory=set)

    async def run(self) -> None:
        failures = 0
        while True:
            chores = self._chores.upcoming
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
                await chores.wait()

    async def _a_new_order(self) -> None:
        await trio.lowlevel.checkpoint()
        while all(order.id in self._refused for order in self._book.unsent()):
            await self._chores.upcoming.wait()

    async def _deliver_all(self) -> RelayError | None:
        """An order that the relay refuses does not hold up the others."""
        refusal, self._refused = None, set()
        for order in self._book.unsent() if self._intake.live else ():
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
        self._intake.store([self._signed.pop(order.id)], self._clock.now())
        self._intake.store_order(order, self._key.id)
