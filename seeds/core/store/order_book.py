"""Stores the operator's orders, both those on the log and those that have yet to reach it.

An order on the log has one row for each key that signed it, so that no key can overwrite another's.
That row's id is the order's id, a space and the key.
"""

import json
from collections.abc import Collection

from seeds.core.domain.orders import KEEP, RETIRE, is_authorised
from seeds.core.domain.policy import Policy
from seeds.core.store.database import Database, placeholders
from seeds.protocol.bodies import Order
from seeds.protocol.events import load_json
from seeds.protocol.reading import order_of

_OF_ONE_ORDER = "FROM orders WHERE (id = ?1 OR id BETWEEN ?1 || ' ' AND ?1 || ' g')"


class OrderBook:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._unsent: dict[str, Order] | None = None
        self._kept: dict[str | None, set[str]] = {}

    def add(self, order: Order, author: str | None = None) -> bool:
        """Store the order as signed by `author` on the log, and say whether it is new to us."""
        authors = {known for (known,) in self._db.run(f"SELECT author {_OF_ONE_ORDER}", [order.id])}
        if author in authors or (authors and author is None):
            return False
        row_id = f"{order.id} {author}" if author else order.id
        self._db.run("DELETE FROM orders WHERE id = ? AND author IS NULL", (order.id,))
        self._db.run("INSERT OR IGNORE INTO orders VALUES (?, ?, ?)", (row_id, author, dump(order)))
        if self._unsent is not None and author:
            self._unsent.pop(order.id, None)
        elif self._unsent is not None:
            self._unsent[order.id] = order
        if order.verb in KEEP.values() and author in self._kept:
            self._kept[author].update(order.ids)
        return None not in authors

    def in_force(self, policy: Policy) -> list[Order]:
        """Return the orders that were given here, or that a present key of ours has signed."""
        rows = self._signed_by([*policy.present_keys])
        return [order for author, order in rows if is_authorised(order, author, policy)]

    def given_by(self, authors: Collection[str]) -> list[Order]:
        """Return the orders that were given here, or that one of these keys has signed."""
        return [order for _, order in self._signed_by([*authors])]

    def successors(self, key: str) -> set[str]:
        """Return the keys that this key has consented to be replaced by."""
        rows = self._db.run("SELECT body FROM orders WHERE id > ?1 AND id < ?1 || 'g'", (key,))
        orders = (self._order(body) for (body,) in rows)
        return {order.ids[1] for order in orders if order.verb in RETIRE.values()}

    def keeps(self, event_id: str, policy: Policy) -> bool:
        """Say whether a present key of ours has listed a retired key's event as one that counts."""
        return any(event_id in self._kept_by(author) for author in (None, *policy.present_keys))

    def unsent(self) -> list[Order]:
        """Return the orders that the log lacks, with those that name the fewest agents first."""
        if self._unsent is None:
            self._unsent = {order.id: order for order in self.given_by(())}
        return sorted(self._unsent.values(), key=lambda order: len(order.ids))

    def is_on_the_log(self, order_id: str) -> bool | None:
        """Say whether the log has the order, or return None if we do not know of it."""
        row = self._db.one(f"SELECT author IS NOT NULL {_OF_ONE_ORDER}", (order_id,))
        return bool(row[0]) if row else None

    def note_log_is_lost(self, authors: Collection[str]) -> None:
        """Keep only these keys' orders, to be sent again unless the log turns out to have them."""
        orders = self.given_by(authors)
        self._db.run("DELETE FROM orders")
        self._unsent, self._kept = None, {}
        for order in orders:
            self.add(order)

    def _kept_by(self, author: str | None) -> set[str]:
        if author not in self._kept:
            rows = self._db.run("SELECT body FROM orders WHERE author IS ?", (author,))
            orders = (self._order(body) for (body,) in rows)
            self._kept[author] = {i for o in orders if o.verb in KEEP.values() for i in o.ids}
        return self._kept[author]

    def _signed_by(self, authors: list[str]) -> list[tuple[str | None, Order]]:
        rows = self._db.run(
            f"""SELECT author, body FROM orders
                WHERE author IS NULL OR author IN ({placeholders(authors)})""",
            authors,
        )
        return [(author, self._order(body)) for author, body in rows]

    def _order(self, body: str) -> Order:
        if order := order_of(load_json(body)):
            return order
        raise self._db.damaged("an order is unreadable")


def dump(order: Order) -> str:
    return json.dumps(order.as_fields())
