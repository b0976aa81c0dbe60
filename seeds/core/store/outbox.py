"""Stores one key's signed events until the log has them.

An event is on disk before it is first sent, so after any crash the same bytes can be sent again.
"""

import json
from collections.abc import Collection
from pathlib import Path

from attrs import asdict, define

from seeds.core.domain.decisions import PendingEvent
from seeds.core.domain.reasons import BlockedReason
from seeds.core.store import migrations, schema
from seeds.core.store.database import Database
from seeds.errors import SetupError
from seeds.protocol.events import Event, InvalidEvent, load_json, verify


@define
class OutboxEntry:
    """Holds a signed event and the state of its resends, with times on trio's clock."""

    event: Event
    pending: PendingEvent
    failures: int = 0
    due: float = float("-inf")
    in_doubt_until: float = float("-inf")
    """Gives the time until which a request that got no answer may still reach the relay."""
    refused: bool = False
    """Says that the relay has refused this signed event, so that resending it is useless."""
    blocked: BlockedReason | None = None
    """Gives the reason why the event that replaces this one must wait."""


class Outbox:
    def __init__(self, path: Path, owner: str, former_owners: Collection[str] = ()) -> None:
        self.db = Database(path, schema.OUTBOX, migrations.OUTBOX, durable=True)
        self._settled: list[tuple[str]] = []
        try:
            self.db.check_integrity()
            self._claim(owner, former_owners)
            self.entries = {entry.event.id: entry for entry in load_entries(self.db)}
        except BaseException:
            self.db.close()
            raise

    def add(self, entry: OutboxEntry) -> None:
        row = (entry.event.id, entry.event.to_wire(), _to_json(entry.pending))
        with self.db.transaction():
            self._delete_settled()
            self.db.run("INSERT OR REPLACE INTO outbox VALUES (?, ?, ?)", row)
        self.entries[entry.event.id] = entry

    def confirm(self, event_id: str) -> OutboxEntry | None:
        """Forget an event that the log now has.

        Return its entry, or None if the outbox does not hold it. Its row is deleted with the next
        write. If a crash leaves it, we find the event on the log.
        """
        entry = self.entries.pop(event_id, None)
        if entry:
            self._settled.append((event_id,))
        return entry

    def drop(self, event_id: str) -> None:
        self.confirm(event_id)
        with self.db.transaction():
            self._delete_settled()

    def close(self) -> None:
        self.db.close()

    def _delete_settled(self) -> None:
        self.db.run_many("DELETE FROM outbox WHERE id = ?", self._settled)
        self._settled = []

    def _claim(self, owner: str, former_owners: Collection[str]) -> None:
        if rightful_owner(self.db, owner, former_owners) == owner:
            return
        with self.db.transaction():
            self.db.run("DELETE FROM outbox")
            self.db.remember("owner", owner)


def rightful_owner(db: Database, owner: str, former_owners: Collection[str]) -> str | None:
    """Return the key that last used this outbox, or None if the outbox is new.

    Raise `SetupError` if that key is neither `owner` nor one of `former_owners`.
    """
    known: str | None = db.recall("owner")
    if known not in (None, owner, *former_owners):
        raise SetupError(
            f"{db.path} belongs to another key, {known}. Restore that key; or, to change keys, "
            "list the retired one in that service's former_ids, or else delete this file"
        )
    return known


def load_entries(db: Database) -> list[OutboxEntry]:
    rows = db.run("SELECT event, purpose FROM outbox ORDER BY rowid")
    try:
        return [OutboxEntry(verify(load_json(e)), _from_json(p)) for e, p in rows]
    except (InvalidEvent, TypeError, ValueError) as error:
        raise db.damaged("an entry is unreadable") from error


def _to_json(pending: PendingEvent) -> str:
    """Write the event's type under the key `errand`, which is its name in released files."""
    fields = asdict(pending)
    return json.dumps({"errand": fields.pop("event_type"), **fields})


def _from_json(text: str) -> PendingEvent:
    fields = {**load_json(text)}
    return PendingEvent(fields.pop("errand", None), **fields)
