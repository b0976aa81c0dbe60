"""The processes that run in a state folder, as a command finds them."""

import http.client
import json
from contextlib import closing, suppress
from typing import Any

from seeds.economy.outcomes import Service
from seeds.store.folder import LockHolder, StateFolder

_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_TIMEOUT = 5


def lock_holders(folder: StateFolder) -> list[LockHolder]:
    """The requester's first."""
    return list(dict.fromkeys(filter(None, map(folder.lock_holder, Service))))


def running(folder: StateFolder) -> dict[LockHolder, dict[str, Any] | None]:
    """Each process, with its `/status` if it answers."""
    return {holder: _status_of(holder) for holder in lock_holders(folder)}


def stopped(folder: StateFolder) -> list[str]:
    """A problem for each service that has run in the folder and is not running."""
    return [
        f"the {service} has stopped; if it runs elsewhere now, delete {folder.lock_file(service)}"
        for service in Service
        if folder.has(folder.lock_file(service)) and folder.lock_holder(service) is None
    ]


def _status_of(holder: LockHolder) -> dict[str, Any] | None:
    host, _, port = holder.listen.rpartition(":")
    host = _WILDCARDS.get(host.strip("[]"), host.strip("[]"))
    with (
        suppress(OSError, http.client.HTTPException, ValueError),
        closing(http.client.HTTPConnection(host, int(port), timeout=_TIMEOUT)) as connection,
    ):
        connection.request("GET", "/status")
        response = connection.getresponse()
        return json.load(response) if response.status == 200 else None
    return None
