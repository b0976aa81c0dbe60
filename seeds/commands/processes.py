"""The processes that run in a state folder, as a command finds them."""

import socket
from contextlib import suppress
from typing import Any

from seeds.domain.outcomes import Service
from seeds.protocol.events import load_json
from seeds.store.folder import LockHolder, StateFolder

_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_TIMEOUT = 5
_LARGEST_ANSWER = 1 << 20

Processes = dict[LockHolder, dict[str, Any] | None]
"""Each with its `/status`, if it answers."""


def lock_holders(folder: StateFolder) -> list[LockHolder]:
    """The requester's first."""
    return list(dict.fromkeys(filter(None, map(folder.lock_holder, Service))))


def running(folder: StateFolder) -> Processes:
    return {holder: _status_of(holder) for holder in lock_holders(folder)}


def stopped(folder: StateFolder) -> list[str]:
    """A problem for each service that has run in the folder and is not running."""
    return [
        f"the {service} has stopped; if it runs elsewhere now, delete {folder.lock_file(service)}"
        for service in Service
        if folder.has(folder.lock_file(service)) and folder.lock_holder(service) is None
    ]


def _status_of(holder: LockHolder) -> dict[str, Any] | None:
    """On a bare socket, because importing an HTTP client would slow every command."""
    host, _, port = holder.listen.rpartition(":")
    host = _WILDCARDS.get(host.strip("[]"), host.strip("[]"))
    with suppress(OSError), socket.create_connection((host, int(port)), _TIMEOUT) as connection:
        connection.sendall(b"GET /status HTTP/1.0\r\n\r\n")
        with connection.makefile("rb") as answer:
            status = load_json(answer.read(_LARGEST_ANSWER).partition(b"\r\n\r\n")[2])
        return status if isinstance(status, dict) and "services" in status else None
    return None
