"""Waking a process when a command leaves a file in its state folder, so that it need not poll.

Linux reports new files through inotify. Where that is missing, the node polls quickly instead. A
slow poll goes on in any case, since inotify does not see what another host writes to a shared disk.
"""

import ctypes
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import trio
from attrs import evolve

from seeds.core.relay.timing import Cadence

_SLOW_POLL = 3
_IN_MOVED_TO, _IN_CREATE = 0x80, 0x100


@asynccontextmanager
async def open_watch(
    folder: Path, cadence: Cadence, look: Callable[[], Awaitable[None]]
) -> AsyncIterator[Cadence]:
    """Call `look` whenever a file appears, and yield the cadence at which the node should poll."""
    descriptor = _watch(folder) if cadence.inbox < _SLOW_POLL else None
    if descriptor is None:
        yield cadence
        return

    async def keep_looking(changes: trio.lowlevel.FdStream) -> None:
        async for _ in changes:
            await look()

    async with trio.lowlevel.FdStream(descriptor) as changes, trio.open_nursery() as nursery:
        nursery.start_soon(keep_looking, changes)
        yield evolve(cadence, inbox=_SLOW_POLL)
        nursery.cancel_scope.cancel()


def _watch(folder: Path) -> int | None:
    """Return a descriptor that is readable once a file appears, or None if none can be had."""
    libc = ctypes.CDLL(None)
    descriptor: int = libc.inotify_init1(os.O_CLOEXEC) if hasattr(libc, "inotify_init1") else -1
    if descriptor < 0:
        return None
    if libc.inotify_add_watch(descriptor, bytes(folder), _IN_MOVED_TO | _IN_CREATE) < 0:
        os.close(descriptor)
        return None
    return descriptor
