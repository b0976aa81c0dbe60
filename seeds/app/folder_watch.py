"""Reads the operator's orders, such as `pause`, which commands leave in the state folder.

Linux reports new files through inotify, which cuts an idle process's CPU from 0.6% to under 0.2%.
Where that is missing, the node polls quickly instead. A slow poll goes on in any case, since
inotify does not see what another host writes to a shared disk.
"""

import ctypes
import math
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import trio

from seeds.core.domain.orders import AGENTS_PER_ORDER
from seeds.core.domain.policy import Service
from seeds.core.engine.parts import Engine
from seeds.core.logs import log
from seeds.core.store.folder import StateFolder
from seeds.core.store.order_book import Inbox
from seeds.errors import Fatal

_SLOW_POLL = 3
_IN_MOVED_TO, _IN_CREATE = 0x80, 0x100
_AGENTS_PER_LOOK = 3 * AGENTS_PER_ORDER  # More at once would hold up the event loop.


class OrderReader:
    """Reads the orders in the state folder, and removes their files once the log has them."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._inbox = Inbox(StateFolder(engine.config.settings.state_dir))
        self._read: dict[str, str] = {}
        """Maps the name of each file that has been read to the id of the order in that file."""
        self._has_started = False
        self._trouble = ""

    def look(self) -> bool:
        """Store the new orders, and return True if the caller should call again for more.

        The first call stores them all, since nothing may be published without them.

        Later calls also remove the files of orders that the log has, if we are the running
        TaskRequester. If they cannot list the folder, they log that and return False.
        """
        if not self._has_started:
            self._has_started = True
            if self._engine.config.orders.paused:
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
                self._engine.ingester.store_order(order)
        return room <= 0

    def _tidy(self, names: list[str]) -> None:
        """Remove the files of the orders that the log has, if we are the running TaskRequester."""
        if Service.REQUESTER not in self._engine.config.services or self._engine.activity.dry_run:
            return
        for name in names:
            if name in self._read and self._engine.mirror.orders.is_on_the_log(self._read[name]):
                with suppress(Fatal):  # A file that cannot be removed does no harm.
                    self._inbox.remove(name)
                    del self._read[name]


async def watch(folder: Path, every: float, look: Callable[[], Awaitable[None]]) -> None:
    """Call `look` whenever a file appears in `folder`, or each `every` seconds without inotify.

    With inotify, `look` is also called after `_SLOW_POLL` seconds with no new file. If `every` is
    at least that long, inotify is not used. This never returns.
    """
    descriptor = _inotify(folder) if every < _SLOW_POLL else None
    while descriptor is None:
        await trio.sleep(every)
        await look()
    async with trio.lowlevel.FdStream(descriptor) as changes:
        while True:
            with trio.move_on_after(_SLOW_POLL):
                await changes.receive_some()
            await look()


def _inotify(folder: Path) -> int | None:
    """Return a descriptor that is readable once a file appears, or None if none can be had."""
    libc = ctypes.CDLL(None)
    descriptor: int = libc.inotify_init1(os.O_CLOEXEC) if hasattr(libc, "inotify_init1") else -1
    if descriptor < 0:
        return None
    if libc.inotify_add_watch(descriptor, bytes(folder), _IN_MOVED_TO | _IN_CREATE) < 0:
        os.close(descriptor)
        return None
    return descriptor
