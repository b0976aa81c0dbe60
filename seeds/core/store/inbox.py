"""Reads and writes the files through which commands send orders, and ask for a reload.

An order's file stays until the log has the order, so it holds through an outage and a restart.
"""

import os
import re
from contextlib import suppress

from seeds.core.domain.orders import Verb
from seeds.core.store.folder import StateFolder, sync_folder
from seeds.core.store.order_book import dump
from seeds.protocol.bodies import Order
from seeds.protocol.events import load_json
from seeds.protocol.reading import order_of

_ORDER, _RELOAD = "order-", "reload-"
_FORMAT_1_PAUSE = "paused"
_FORMAT_1_REISSUE = re.compile(r"reissue-([0-9a-f]{64})-([0-9]{1,9})")


class Inbox:
    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder

    def orders(self) -> dict[str, Order]:
        """Return the orders by file name, leaving out any file that holds none."""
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
        """Write the file whole or not at all. The services can read it even if root wrote it."""
        draft = self._folder.path / f".{name}"
        with self._folder.writing():
            with draft.open("x") as file:
                os.fchmod(file.fileno(), 0o644)
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            sync_folder(draft.rename(self._folder.path / name).parent)
        return name
