"""Takes the operator's orders from the state folder to the log.

An order is the same however often it is signed, so any replica may send it, leader or not. Orders
use the key's quota at a slow pace, which leaves room for newcomers' tasks. Only a pause or a resume
goes at once.
"""

import math
from collections.abc import Sequence

import trio
from attrs import define, field, frozen

from seeds.core.domain import messages
from seeds.core.domain.lanes import Pace
from seeds.core.domain.orders import Verb, giver
from seeds.core.domain.policy import Service
from seeds.core.engine.activity import Leadership
from seeds.core.engine.config import LiveConfig
from seeds.core.engine.ingester import Ingester
from seeds.core.engine.loop import ReconcileLoop
from seeds.core.logs import log
from seeds.core.publishing.gate import Gate
from seeds.core.publishing.pacer import NOT_COUNTED, Pacer
from seeds.core.publishing.signer import Signer
from seeds.core.relay.client import RelayClient
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import Clock, Signal, backoff, wait
from seeds.core.store.mirror import Mirror
from seeds.protocol.bodies import Order
from seeds.protocol.events import RATE_WINDOW, Cause, Event

_URGENT = (Verb.PAUSE, Verb.RESUME)


@define(eq=False)
class OrderSender:
    """Sends the orders that one key signs."""

    _service: Service
    _signer: Signer
    _pacer: Pacer
    _gate: Gate
    _mirror: Mirror
    _config: LiveConfig
    _ingester: Ingester
    _loop: ReconcileLoop
    _client: RelayClient
    _leadership: Leadership
    _clock: Clock
    _work_available: Signal
    _signed: dict[str, Event] = field(init=False, factory=dict)
    """Holds each order's event, so that the same bytes are sent again after a lost answer."""
    _refused_until: dict[str, float] = field(init=False, factory=dict)
    _failures: int = field(init=False, default=0)

    async def run(self) -> None:
        while True:
            work_available = self._work_available.upcoming
            if self._loop.live:
                self._gate.check()  # This is how a standby notices that its key is retired.
            found = self._next_order() if self._loop.live else math.inf
            if isinstance(found, Order):
                await self._send(found)
            else:
                await wait(work_available, found)

    def _next_order(self) -> Order | float:
        """Return the order to send now, or else the seconds until one may be due."""
        now, due = trio.current_time(), self._refused_until
        unsent = [order for order in self._mirror.orders.unsent() if giver(order) is self._service]
        if not unsent:
            self._signed, self._refused_until = {}, {}
            return math.inf
        order = min(unsent, key=lambda o: (max(due.get(o.id, now), now), o.verb not in _URGENT))
        opens_at = due.get(order.id, now)
        if order.verb not in _URGENT:
            limit = self._config.settings.relay.events_per_minute
            if not self._leadership.is_held:  # The leader's requests show only on the log.
                events, key = self._mirror.events, self._signer.id
                self._pacer.read_the_log(events, key, self._clock.now(), limit)
            opens_at = max(opens_at, min(self._pacer.opens_at(Pace.SLACK, limit, now), now + 1))
        return order if opens_at <= now else opens_at - now

    async def _send(self, order: Order) -> None:
        if order.id not in self._signed:
            self._signed[order.id] = await self._signer.sign(messages.order(order))
        failure = None
        self._pacer.take()
        try:
            await self._client.publish(self._signed[order.id])
        except RelayError as error:
            failure = error
        finally:
            counted = failure is None or failure.cause not in NOT_COUNTED
            self._pacer.answered(trio.current_time(), counted=counted)
        if failure:
            await self._back_off(order, failure)
        else:
            self._failures = 0
            self._ingester.store([self._signed.pop(order.id)], self._clock.now())
            with self._mirror.transaction():  # The mirror may have held the event already.
                self._mirror.orders.add(order, self._signer.id)

    async def _back_off(self, order: Order, error: RelayError) -> None:
        """Wait after a failure. An order that the relay refuses waits alone."""
        log.warning("cannot record an order; it holds here", error=str(error))
        self._failures += 1
        first = 2 if error.cause is Cause.RATE_LIMITED else 0.25
        pause = max(backoff(self._failures, first, RATE_WINDOW / 4), error.retry_after)
        if error.cause is Cause.REFUSED:
            del self._signed[order.id]  # Its date may have gone stale.
            self._refused_until[order.id] = trio.current_time() + pause
        else:
            await trio.sleep(pause)


@frozen
class OrderPublisher:
    _senders: Sequence[OrderSender]

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            for sender in self._senders:
                nursery.start_soon(sender.run)
