"""Publishes the operator's orders, such as `pause`, which commands leave in the state folder.

An order is the same however often it is signed, so any replica may send it, leader or not. Orders
use the key's quota at a slow pace, which leaves room for newcomers' tasks. Only a pause or a resume
goes at once.
"""

import math

import trio
from attrs import Factory, define

from seeds.core.domain import messages
from seeds.core.domain.lanes import Pace
from seeds.core.domain.orders import Verb, giver
from seeds.core.engine.parts import Engine
from seeds.core.logs import log
from seeds.core.publishing.publisher import Publisher
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import backoff, wait
from seeds.protocol.bodies import Order
from seeds.protocol.events import RATE_WINDOW, Cause, Event

_URGENT = (Verb.PAUSE, Verb.RESUME)


@define(eq=False)
class OrderSender:
    """Sends the orders that one key signs."""

    _engine: Engine
    _publisher: Publisher
    """Provides the key that signs the orders, and the count of that key's recent requests."""
    _signed: dict[str, Event] = Factory(dict)
    """Holds each order's event, so that the same bytes are sent again after a lost answer."""
    _refused_until: dict[str, float] = Factory(dict)
    _failures: int = 0

    async def run(self) -> None:
        while True:
            work_available = self._engine.signals.work_available.upcoming
            if self._engine.loop.live:
                self._publisher.gate.check()  # This is how a standby notices its key's retirement.
            found = self._next_order() if self._engine.loop.live else math.inf
            if isinstance(found, Order):
                await self._send(found)
            else:
                await wait(work_available, found)

    def _next_order(self) -> Order | float:
        """Return the order to send now, or else the seconds until one may be due."""
        engine, publisher = self._engine, self._publisher
        now, due, pacer = trio.current_time(), self._refused_until, publisher.pacer
        unsent = [o for o in engine.mirror.orders.unsent() if giver(o) is publisher.service]
        if not unsent:
            self._signed, self._refused_until = {}, {}
            return math.inf
        order = min(unsent, key=lambda o: (max(due.get(o.id, now), now), o.verb not in _URGENT))
        opens_at = due.get(order.id, now)
        if order.verb not in _URGENT:
            limit = engine.config.settings.relay.events_per_minute
            if not engine.term.is_held:  # The leader's requests show only on the log.
                key = publisher.signer.id
                pacer.read_the_log(engine.mirror.events, key, engine.clock.now(), limit)
            opens_at = max(opens_at, min(pacer.opens_at(Pace.SLACK, limit, now), now + 1))
        return order if opens_at <= now else opens_at - now

    async def _send(self, order: Order) -> None:
        engine, signer = self._engine, self._publisher.signer
        if order.id not in self._signed:
            self._signed[order.id] = await signer.sign(messages.order(order))
        if error := await self._publisher.pacer.send(engine.client, self._signed[order.id]):
            await self._back_off(order, error)
        else:
            self._failures = 0
            engine.ingester.store([self._signed.pop(order.id)], engine.clock.now())
            with engine.mirror.transaction():  # The mirror may have held the event already.
                engine.mirror.orders.add(order, signer.id)

    async def _back_off(self, order: Order, error: RelayError) -> None:
        """Wait after failing to send an order. If the relay refused it, only that order waits.

        Any other failure holds up all orders, because this call sleeps. A refused order is signed
        afresh for its next try.
        """
        log.warning("cannot record an order; it holds here", error=str(error))
        self._failures += 1
        first = 2 if error.cause is Cause.RATE_LIMITED else 0.25
        pause = max(backoff(self._failures, first, RATE_WINDOW / 4), error.retry_after)
        if error.cause is Cause.REFUSED:
            del self._signed[order.id]  # Its date may have gone stale.
            self._refused_until[order.id] = trio.current_time() + pause
        else:
            await trio.sleep(pause)
