"""Puts the orders that commands leave in the state folder into force."""

import math
from contextlib import suppress

from attrs import define, field

from seeds.core.domain.orders import AGENTS_PER_ORDER
from seeds.core.engine.config import LiveConfig
from seeds.core.engine.ingester import Ingester
from seeds.core.logs import log
from seeds.core.store.inbox import Inbox
from seeds.core.store.order_book import OrderBook
from seeds.errors import Fatal

_AGENTS_PER_LOOK = 3 * AGENTS_PER_ORDER  # More at once would hold up the event loop.


@define(eq=False)
class OrderReader:
    """Reads the orders in the state folder, and removes their files once the log has them."""

    _inbox: Inbox
    _book: OrderBook
    _ingester: Ingester
    _config: LiveConfig
    _tidies: bool
    """Says whether this process is the one that removes the files."""
    _read: dict[str, str] = field(init=False, factory=dict)
    """Gives the id of the order in each file that has been read."""
    _has_started: bool = field(init=False, default=False)
    _trouble: str = field(init=False, default="")

    def look(self) -> bool:
        """Take in the new orders, and say whether some are left for another look.

        The first look takes them all, since nothing may be published without them.
        """
        if not self._has_started:
            self._has_started = True
            if self._config.orders.paused:
                log.warning("issuance is paused")
            return self._take(self._inbox.order_files(), math.inf)
        try:
            names = self._inbox.order_files()
            self._tidy(names)
        except Fatal as error:  # Payments can go on, as their files are open already.
            if str(error) != self._trouble:
                log.error("cannot look for orders", error=str(error))
            self._trouble = str(error)
            return False
        self._trouble = ""
        return self._take(names, _AGENTS_PER_LOOK)

    def _take(self, names: list[str], room: float) -> bool:
        self._read = {name: self._read[name] for name in names if name in self._read}
        for name in names:
            order = None if name in self._read else self._inbox.order_in(name)
            if order and (room > 0 or len(order.ids) < AGENTS_PER_ORDER):
                room -= len(order.ids)
                self._read[name] = order.id
                self._ingester.store_order(order)
        return room <= 0

    def _tidy(self, names: list[str]) -> None:
        for name in names if self._tidies else ():
            if name in self._read and self._book.is_on_the_log(self._read[name]):
                with suppress(Fatal):  # A file that cannot be removed does no harm.
                    self._inbox.remove(name)
                    del self._read[name]
