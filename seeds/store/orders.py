"""The operator's orders: those on the log, and those given here that have yet to reach it."""

import json
from collections.abc import Collection

from attrs import asdict

from seeds.protocol.bodies import Order
from seeds.store.database import Database, placeholders


class OrderBook:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, order: Order, author: str | None = None) -> bool:
        """`author` signed it on the log. Returns whether it is new to us."""
        row = (order.id, author, json.dumps(asdict(order)))
        is_new = self._db.change("INSERT OR IGNORE INTO orders VALUES (?, ?, ?)", row)
        if author and not is_new:
            self._db.run("UPDATE orders SET author = ? WHERE id = ?", (author, order.id))
        return bool(is_new)

    def given_by(self, issuers: Collection[str]) -> list[Order]:
        rows = self._db.run("SELECT author, body FROM orders")
        return [self._order(body) for author, body in rows if author in (None, *issuers)]

    def unsent(self) -> list[Order]:
        """The shortest first, so that a pause does not wait for the quota that a farm's ids use."""
        rows = self._db.run("SELECT body FROM orders WHERE author IS NULL ORDER BY length(body)")
        return [self._order(body) for (body,) in rows]

    def is_on_the_log(self, order_id: str) -> bool | None:
        """None if we do not know of it."""
        row = self._db.one("SELECT author IS NOT NULL FROM orders WHERE id = ?", (order_id,))
        return bool(row[0]) if row else None

    def note_log_is_lost(self, issuers: Collection[str]) -> None:
        """Their orders still hold, and are sent again unless the log turns out to have them."""
        ids = [*issuers]
        self._db.run(f"DELETE FROM orders WHERE author NOT IN ({placeholders(ids)})", ids)
        self._db.run("UPDATE orders SET author = NULL")

    def _order(self, body: str) -> Order:
        try:
            return Order(**json.loads(body))
        except (TypeError, ValueError) as error:
            raise self._db.damaged("an order is unreadable") from error
