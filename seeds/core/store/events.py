"""Stores the log's events in the mirror, and lists the ids that must still be fetched.

It also keeps `Landmarks`, the facts by which we recognise the relay that the mirror was copied
from.
"""

from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from seeds.core.store.database import Database, Tallies, placeholders
from seeds.protocol.bodies import Role
from seeds.protocol.events import Event, Kind, compact
from seeds.protocol.reading import KINDS_READ, Reading

_KEPT_ELSEWHERE = (Role.MARK, Role.ORDER)
_IDS_PER_QUERY = 25  # SQLite caches one statement for each length of list.
_UNREJECT = "DELETE FROM rejected WHERE id = ? AND kind = ?"
_STUB = "SELECT id, kind, author, created_at FROM events"
_BY_DATE = f"{_STUB} WHERE kind = ? ORDER BY created_at"


class Stub(NamedTuple):
    """Holds the fields by which an event can be found on the relay."""

    id: str
    kind: int
    author: str
    created_at: int


class Arrival(NamedTuple):
    event: Event
    reading: Reading
    seen_at: float


class Filing(NamedTuple):
    """Holds an event's role, its author, and the agent or task that it is about.

    These decide which agent or task is reconciled when the event arrives or changes.
    """

    role: int
    subject: str | None
    author: str


class Events:
    def __init__(self, db: Database, tallies: Tallies, pretended: Collection[str] = ()) -> None:
        """Leave the ids in `pretended` out of the counts, as a dry run never sent those events."""
        self._db = db
        self._tallies = tallies
        self._pretended = pretended

    def add(self, arrivals: Iterable[Arrival]) -> dict[int, Arrival]:
        """Store the events, and return the new ones by their sequence number in the mirror."""
        sql = """INSERT OR IGNORE INTO events (id, kind, author, created_at, seen_at, role, subject,
                 body) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
        added = {}
        for arrival, row in [(arrival, _row(*arrival)) for arrival in arrivals]:
            event, inserted = arrival.event, self._db.execute(sql, row)
            if inserted.rowcount and inserted.lastrowid:
                added[inserted.lastrowid] = arrival
                self._tallies.add(f"events:{event.kind}", event.id not in self._pretended)
                if self.rejected(event.kind):  # A forged copy may have come first.
                    forged = self._db.execute(_UNREJECT, (event.id, event.kind))
                    self._tallies.add(f"rejected:{event.kind}", -forged.rowcount)
        return added

    def reread(self, event_id: str, reading: Reading) -> None:
        sql = "UPDATE events SET role = ?, subject = ?, body = ? WHERE id = ?"
        self._db.run(sql, (*_columns(reading), event_id))

    def add_rejected(self, claimed_id: str, kind: int) -> bool:
        """Remember an invalid event, and return whether it is new.

        The relay counts such an event too, so a sweep would otherwise keep looking for it.
        """
        added = self._db.execute("INSERT OR IGNORE INTO rejected VALUES (?, ?)", (claimed_id, kind))
        self._tallies.add(f"rejected:{kind}", added.rowcount)
        return bool(added.rowcount)

    def has(self, event_id: str) -> bool:
        return bool(self._db.run("SELECT 1 FROM events WHERE id = ?", (event_id,)))

    def held(self, ids: Sequence[str]) -> set[str]:
        """Return those of `ids` whose events are in the mirror.

        They are looked up in batches, as a query for each would add 2% to a first catch-up.
        """
        found: set[str] = set()
        for start in range(0, len(ids), _IDS_PER_QUERY):
            some = ids[start : start + _IDS_PER_QUERY]
            sql = f"SELECT id FROM events WHERE id IN ({placeholders(some)})"
            found.update(self._db.column(sql, some))
        return found

    def count(self, kind: int) -> int:
        return self._tallies[f"events:{kind}"]

    def total(self) -> int:
        return sum(map(self.count, KINDS_READ))

    def rejected(self, kind: int) -> int:
        return self._tallies[f"rejected:{kind}"]

    def filing(self, event_id: str) -> Filing | None:
        row = self._db.one("SELECT role, subject, author FROM events WHERE id = ?", (event_id,))
        return Filing(*row) if row else None

    def last_seq(self) -> int:
        return self._db.number("SELECT max(seq) FROM events")

    def latest_authors(self) -> set[str]:
        """Return the authors of the last few events to arrive."""
        return set(self._db.column("SELECT author FROM events ORDER BY seq DESC LIMIT 8"))

    def newest(self) -> list[Stub]:
        """Return the events that a relay restored from a backup is likeliest to have lost."""
        rows = self._db.run(f"{_STUB} ORDER BY seq DESC LIMIT 1")
        for kind in (Kind.DECLARATION, Kind.TASK, Kind.RESULT, Kind.VERDICT, Kind.ORDER):
            rows += self._db.run(f"{_BY_DATE} DESC LIMIT 1", (kind,))
        return [Stub(*row) for row in sorted(set(rows)) if row[0] not in self._pretended]

    def added_after(self, seq: int, author: str) -> list[Stub]:
        rows = self._db.run(f"{_STUB} WHERE seq > ? AND +author = ?", (seq, author))
        return [Stub(*row) for row in rows]

    def authors_between(self, since: int, until: int, limit: int) -> list[str]:
        sql = f"""SELECT DISTINCT author FROM events INDEXED BY events_by_date
                  WHERE kind IN ({placeholders(KINDS_READ)}) AND created_at BETWEEN ? AND ?"""
        return self._db.column(f"{sql} LIMIT ?", (*KINDS_READ, since, until, limit))

    def dates_by(
        self, authors: Collection[str], since: float, roles: Sequence[Role] = tuple(Role)
    ) -> list[int]:
        sql = f"""SELECT created_at FROM events WHERE author IN ({placeholders(authors)})
                  AND role IN ({placeholders(roles)}) AND hidden IN (0, 1, 2) AND created_at >= ?"""
        return sorted(self._db.column(sql, (*authors, *roles, int(since))))

    def ids_by(self, author: str, role: Role) -> list[str]:
        sql = "SELECT id FROM events WHERE author = ? AND role = ?"
        return self._db.column(sql, (author, role))

    def partial_declarations(self) -> list[str]:
        """Return the ids of the declarations that list more capabilities than the mirror stored."""
        # In the stored body, `is_partial` follows the digest.
        sql = """SELECT id FROM events WHERE kind = ? AND instr(body, '",true')"""
        return self._db.column(sql, (Kind.DECLARATION,))

    def ids_starting(self, prefix: str, limit: int) -> list[str]:
        """Return up to `limit` ids that start with `prefix`, among task events (kinds 50 to 55)."""
        sql = "SELECT id FROM events WHERE id >= ? AND id < ? AND +kind BETWEEN 50 AND 55 LIMIT ?"
        return self._db.column(sql, (prefix, prefix + "g", limit))


def _row(event: Event, reading: Reading, seen_at: float) -> tuple[object, ...]:
    return event.id, event.kind, event.agent_id, event.created_at, seen_at, *_columns(reading)


def _columns(reading: Reading) -> tuple[int, str | None, str | None]:
    body = None if reading.role in _KEPT_ELSEWHERE else reading.body
    fields = [getattr(body, name) for name in body.__match_args__] if body else ()
    return reading.role, reading.subject, compact(fields) if fields else None


class Need(IntEnum):
    """Says how urgently an event is to be looked up by its id."""

    BEFORE_DECIDING = 0
    FOR_A_TASK = 1
    IN_TIME = 2
    ABSENT = 3
    """Records that the relay has no such event."""


class Wanted:
    """Lists the events that the follower is to look up by id."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, ids: Iterable[str], need: Need, task: str = "") -> None:
        rows = [(event_id, need, task) for event_id in ids]
        self._db.run_many("INSERT OR IGNORE INTO wanted VALUES (?, ?, ?)", rows)

    def first(self, least: Need) -> str | None:
        row = self._db.one("SELECT id FROM wanted WHERE need <= ? ORDER BY need LIMIT 1", (least,))
        return row[0] if row else None

    def close(self, event_id: str, found: bool) -> list[str]:
        """Stop looking for this event, and return the ids of the tasks that waited for it.

        Unless it was `found`, it is recorded as absent, so that no task waits for it again.
        """
        tasks = self._db.column("SELECT task FROM wanted WHERE id = ? AND task != ''", (event_id,))
        self._db.run("DELETE FROM wanted WHERE id = ?", (event_id,))
        if not found:
            self.add([event_id], Need.ABSENT)
        return tasks

    def absent(self, ids: Sequence[str]) -> set[str]:
        sql = f"SELECT id FROM wanted WHERE +need = ? AND id IN ({placeholders(ids)})"
        return set(self._db.column(sql, (Need.ABSENT, *ids)))


class Landmarks(NamedTuple):
    """Holds the facts by which we recognise the relay that a mirror was copied from."""

    address: str | None
    """Gives the URL at which we last found the relay."""
    oldest: list[Stub]
    """Lists a few of the relay's oldest events, which even an early backup has."""
    read_at: float
    """Gives the time at which the mirror was last known to be complete."""


def landmarks(db: Database) -> Landmarks:
    rows = db.run(f"{_STUB} ORDER BY seq LIMIT 2")
    for kind in (Kind.PROFILE, Kind.DECLARATION, Kind.TASK, Kind.RESULT, Kind.ORDER):
        rows += db.run(f"{_BY_DATE} LIMIT 2", (kind,))
    oldest = [Stub(*row) for row in dict.fromkeys(rows)]
    return Landmarks(_address(db), oldest, db.recall("complete_at", 0))


def keep_address(db: Database, address: str | None = None) -> None:
    """Save the relay's URL in the mirror. With no `address`, save the URL of the last run."""
    if (address := address or _address(db)) != db.recall("relay"):
        db.remember("relay", address)


def _address(db: Database) -> str | None:
    address: str | None = db.recall("relay") or db.recall("settings", {}).get("relay.url")
    return address
