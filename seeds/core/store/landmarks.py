"""Reads what a mirror of any format knows about the relay that it came from."""

from typing import NamedTuple

from seeds.core.store.database import Database
from seeds.core.store.events import Stub
from seeds.protocol.events import Kind

_KINDS = (Kind.PROFILE, Kind.DECLARATION, Kind.TASK, Kind.RESULT, Kind.ORDER)
_STUB = "SELECT id, kind, author, created_at FROM events"


class Landmarks(NamedTuple):
    address: str | None
    """Gives the URL at which we last found the relay."""
    oldest: list[Stub]
    """Lists a few of its oldest events, which even an early backup has."""
    read_at: float
    """Gives the time at which the mirror was last known to be complete."""


def landmarks(db: Database) -> Landmarks:
    rows = db.run(f"{_STUB} ORDER BY seq LIMIT 2")
    for kind in _KINDS:
        rows += db.run(f"{_STUB} WHERE kind = ? ORDER BY created_at LIMIT 2", (kind,))
    oldest = [Stub(*row) for row in dict.fromkeys(rows)]
    return Landmarks(_address(db), oldest, db.recall("complete_at", 0))


def keep_address(db: Database, address: str | None = None) -> None:
    """Save the relay's address. If none is given, save the one that the last run used."""
    if (address := address or _address(db)) != db.recall("relay"):
        db.remember("relay", address)


def _address(db: Database) -> str | None:
    address: str | None = db.recall("relay") or db.recall("settings", {}).get("relay.url")
    return address
