"""Find the processes that run in a state folder, and ask for their status."""

import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from seeds.domain.outcomes import Service
from seeds.errors import Fatal
from seeds.protocol.events import load_json
from seeds.store.database import is_current
from seeds.store.folder import LockHolder, StateFolder

# A listener on `::` accepts IPv4 too, and many containers have no `::1`.
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "127.0.0.1"}
_TIMEOUT = 5
_LARGEST_ANSWER = 1 << 20

Processes = dict[LockHolder, dict[str, Any] | None]
"""This maps each process to its `/status`, or to None if it does not answer."""


def lock_holders(folder: StateFolder) -> list[LockHolder]:
    """List the running processes, the requester's first, and refuse those of an older format."""
    holders = list(dict.fromkeys(filter(None, map(folder.lock_holder, Service))))
    if any(_is_older(folder.path / holder.mirror) for holder in holders):
        raise Fatal(f"the services in {folder.path} are of an older release; restart them")
    return holders


def _is_older(mirror: Path) -> bool:
    try:
        return not is_current(mirror)
    except Fatal:  # A damaged mirror must not stand in the way of `pause` or `doctor`.
        return False


def running(folder: StateFolder) -> Processes:
    return {holder: _status_of(holder) for holder in lock_holders(folder)}


def stopped(folder: StateFolder) -> list[str]:
    """Describe each service that has run in the folder and is not running now."""
    return [
        f"the {service} has stopped; if it runs elsewhere now, delete {folder.lock_file(service)}"
        for service in Service
        if folder.has(folder.lock_file(service)) and folder.lock_holder(service) is None
    ]


def _status_of(holder: LockHolder) -> dict[str, Any] | None:
    """Fetch `/status` over a bare socket, since importing an HTTP client slows every command."""
    host, _, port = holder.listen.rpartition(":")
    host = _WILDCARDS.get(host.strip("[]"), host.strip("[]"))
    with suppress(OSError), socket.create_connection((host, int(port)), _TIMEOUT) as connection:
        connection.sendall(b"GET /status HTTP/1.0\r\n\r\n")
        with connection.makefile("rb") as answer:
            status = load_json(answer.read(_LARGEST_ANSWER).partition(b"\r\n\r\n")[2])
        return status if isinstance(status, dict) and "services" in status else None
    return None
