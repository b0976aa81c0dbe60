"""Finds the processes that run in a state folder, and asks for their status.

It also checks that a command is aimed at the same relay as the folder's services.
"""

import socket
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from seeds.core.domain.policy import Service
from seeds.core.store.database import Database, is_current
from seeds.core.store.events import Landmarks, landmarks
from seeds.core.store.folder import LockHolder, StateFolder
from seeds.errors import Fatal, SetupError
from seeds.protocol.events import load_json
from seeds.settings.table import Settings
from seeds.settings.values import without_password

# A listener on `::` accepts IPv4 too, and many containers have no `::1`.
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "127.0.0.1"}
_TIMEOUT = 5
_LARGEST_ANSWER = 1 << 20

Processes = dict[LockHolder, dict[str, Any] | None]
"""This maps each process to its `/status`, or to None if it does not answer."""


def lock_holders(folder: StateFolder) -> list[LockHolder]:
    """List the processes that are running in the state folder, with the TaskRequester's first.

    Raise `Fatal` if one belongs to an older release, whose mirror has another format.
    """
    holders = list(dict.fromkeys(filter(None, map(folder.lock_holder, Service))))
    is_older = False
    for holder in holders:
        with suppress(Fatal):  # A damaged mirror must not stand in the way of `pause` or `doctor`.
            is_older |= not is_current(folder.path / holder.mirror)
    if is_older:
        raise Fatal(f"the services in {folder.path} are of an older release; restart them")
    return holders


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
    """Return a process's `/status`, or None if the process gives no proper answer.

    This uses a bare socket, since importing an HTTP client slows every command.
    """
    host, _, port = holder.listen.rpartition(":")
    host = _WILDCARDS.get(host.strip("[]"), host.strip("[]"))
    with suppress(OSError), socket.create_connection((host, int(port)), _TIMEOUT) as connection:
        connection.sendall(b"GET /status HTTP/1.0\r\n\r\n")
        with connection.makefile("rb") as answer:
            status = load_json(answer.read(_LARGEST_ANSWER).partition(b"\r\n\r\n")[2])
        return status if isinstance(status, dict) and "services" in status else None
    return None


def running_mirrors(settings: Settings, holders: Iterable[LockHolder]) -> list[Path]:
    """Return the paths of the running services' mirrors.

    Raise an error if `relay.url` is set and cannot be confirmed to be the services' relay. A
    command that was given no relay acts on theirs.
    """
    files = [settings.state_dir / holder.mirror for holder in holders]
    for file in files if "relay.url" in settings.origins else ():
        with closing(Database(file)) as db:
            address = db.recall("settings")["relay.url"]
            if address == without_password(settings.relay.url):
                continue
            known = landmarks(db)._replace(address=address)
        if not (known.oldest and _is_confirmed(settings, known)):
            raise _cannot_tell(settings, known)
    return files


def check_stopped(settings: Settings) -> None:
    """Raise an error if the settings name another relay than the folder's stopped services used.

    This may ask the relay. If none answers, raise only if `relay.url` is set to another address
    than the services used.
    """
    folder = StateFolder(settings.state_dir)
    for service in Service:
        known = None
        with suppress(Fatal), closing(Database(folder.mirror_file([service]))) as db:
            known = landmarks(db) if db.format else None  # Damage must not prevent a pause.
        if known and known.oldest and not _is_confirmed(settings, known):
            is_new = known.address != without_password(settings.relay.url)
            if is_new and "relay.url" in settings.origins:
                raise _cannot_tell(settings, known)


def _is_confirmed(settings: Settings, known: Landmarks) -> bool:
    from seeds.cli import offline  # It imports the HTTP client, which is slow.

    return offline.confirm_relay(settings, known)


def _cannot_tell(settings: Settings, known: Landmarks) -> SetupError:
    return SetupError(
        f"{settings.state_dir} is used with the relay at {known.address}, and we cannot confirm "
        f"that {without_password(settings.relay.url)} is the same one. Correct relay.url"
    )
