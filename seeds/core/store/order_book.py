"""Stores the operator's orders, from the command that gives one until the log has it.

A command leaves an order as a file in the `Inbox`, where it stays through an outage and a restart.
The `OrderBook` in the mirror has one row for each key that signed the order, so that no key can
overwrite another's. That row's id is the order's id, a space and the key.
"""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from seeds.core.domain.orders import KEEP, RETIRE, Verb, is_authorised
from seeds.core.domain.policy import Policy
from seeds.core.store.database import Database, placeholders
from seeds.core.store.folder import StateFolder, sync_folder
from seeds.protocol.bodies import Order
from seeds.protocol.events import load_json
from seeds.protocol.reading import order_of

_OF_ONE_ORDER = "FROM orders WHERE (id = ?1 OR id BETWEEN ?1 || ' ' AND ?1 || ' g')"

_ORDER, _RELOAD = "order-", "reload-"
_FORMAT_1_PAUSE = "paused"
_FORMAT_1_REISSUE = re.compile(r"reissue-([0-9a-f]{64})-([0-9]{1,9})")


class OrderBook:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._unsent: dict[str, Order] | None = None
        self._kept: dict[str | None, set[str]] = {}

    def add(self, order: Order, author: str | None = None) -> bool:
        """Store the order, and return True if it is news to this mirror.

        `author` is the key that signed the order on the log, or None for a local command. The
        result is False for a copy that is already stored, and for the log's copy of an order that a
        local command gave.
        """
        authors = set(self._db.column(f"SELECT author {_OF_ONE_ORDER}", [order.id]))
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
        """Return the orders that a local command gave, or that a present key of ours has signed."""
        rows = self._signed_by(policy.present_keys)
        return [order for author, order in rows if is_authorised(order, author, policy)]

    def given_by(self, authors: Collection[str]) -> list[Order]:
        """Return the local orders that are not yet on the log, and those that `authors` signed."""
        return [order for _, order in self._signed_by(authors)]

    def successors(self, key: str) -> set[str]:
        """Return the new keys that `key` has agreed, in a signed order, may replace it."""
        orders = (order for _, order in self._select("id > ?1 AND id < ?1 || 'g'", key))
        return {order.ids[1] for order in orders if order.verb in RETIRE.values()}

    def keeps(self, event_id: str, policy: Policy) -> bool:
        """Say whether this event still counts as ours, although its key has been retired.

        It does if one of our orders lists its id, as the orders from `rotate` do.
        """
        return any(event_id in self._kept_by(author) for author in (None, *policy.present_keys))

    def unsent(self) -> list[Order]:
        """Return the orders that the log lacks, with those that name the fewest agents first."""
        if self._unsent is None:
            self._unsent = {order.id: order for order in self.given_by(())}
        return sorted(self._unsent.values(), key=lambda order: len(order.ids))

    def is_on_the_log(self, order_id: str) -> bool | None:
        """Say whether the log has the order, or return None if no order with this id is stored."""
        row = self._db.one(f"SELECT author IS NOT NULL {_OF_ONE_ORDER}", (order_id,))
        return bool(row[0]) if row else None

    def note_log_is_lost(self, authors: Collection[str]) -> None:
        """After the relay has lost its log, keep only these authors' orders, marked as unsent.

        Local orders that were never sent are kept too.
        """
        orders = self.given_by(authors)
        self._db.run("DELETE FROM orders")
        self._unsent, self._kept = None, {}
        for order in orders:
            self.add(order)

    def _kept_by(self, author: str | None) -> set[str]:
        if author not in self._kept:
            orders = (order for _, order in self._select("author IS ?", author))
            self._kept[author] = {i for o in orders if o.verb in KEEP.values() for i in o.ids}
        return self._kept[author]

    def _signed_by(self, authors: Collection[str]) -> Iterator[tuple[str | None, Order]]:
        return self._select(f"author IS NULL OR author IN ({placeholders(authors)})", *authors)

    def _select(self, where: str, *values: object) -> Iterator[tuple[str | None, Order]]:
        for author, body in self._db.run(f"SELECT author, body FROM orders WHERE {where}", values):
            if not (order := order_of(load_json(body))):
                raise self._db.damaged("an order is unreadable")
            yield author, order


def dump(order: Order) -> str:
    return json.dumps(order.as_fields())


class Inbox:
    """Reads and writes the files through which commands reach the services."""

    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder

    def orders(self) -> dict[str, Order]:
        """Return the waiting orders by file name, leaving out any file with no valid order."""
        found = {name: self.order_in(name) for name in self.order_files()}
        return {name: order for name, order in found.items() if order}

    def order_files(self) -> list[str]:
        starts = (_ORDER, _FORMAT_1_PAUSE, "reissue-")
        return [name for name in self._names() if name.startswith(starts)]

    def order_in(self, name: str) -> Order | None:
        path = self._folder.path / name
        with suppress(OSError):  # The service may have just removed the file.
            if name.startswith(_ORDER):
                return order_of(load_json(path.read_bytes())) if path.is_file() else None
            given = path.stat()
            order_id = f"{name[:24]}-{given.st_mtime_ns}"
            if name == _FORMAT_1_PAUSE:
                return Order(order_id, given.st_mtime, Verb.PAUSE)
            if reissue := _FORMAT_1_REISSUE.fullmatch(name):
                return Order(order_id, given.st_mtime, Verb.REISSUE, [reissue[1]], int(reissue[2]))
        return None

    def leave_order(self, order: Order) -> str:
        """Save the order for the services to find, and return its file's name."""
        return self._write(f"{_ORDER}{order.id}", dump(order))

    def reload_requests(self) -> list[str]:
        return [name for name in self._names() if name.startswith(_RELOAD)]

    def request_reload(self) -> str:
        return self._write(f"{_RELOAD}{os.urandom(8).hex()}", "")

    def remove(self, name: str) -> None:
        with self._folder.writing():
            (self._folder.path / name).unlink(missing_ok=True)

    def _names(self) -> list[str]:
        if not self._folder.has(self._folder.path):
            return []
        with self._folder.using():
            return sorted(path.name for path in self._folder.path.iterdir())

    def _write(self, name: str, text: str) -> str:
        """Write a file in the state folder whole or not at all, and return its name.

        The services can read the file even if root wrote it.
        """
        draft = self._folder.path / f".{name}"
        with self._folder.writing():
            with draft.open("x") as file:
                os.fchmod(file.fileno(), 0o644)
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            sync_folder(draft.rename(self._folder.path / name).parent)
        return name
