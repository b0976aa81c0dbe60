"""Our copy of the relay's events: verified events in, typed records out."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from attrs import astuple

from seeds.economy.facts import Agent, Hidden, Record, Thread, hiding
from seeds.protocol import bodies
from seeds.protocol.bodies import KINDS_READ, Mark, Reading
from seeds.protocol.events import Event, Kind, compact
from seeds.store.database import Database, placeholders
from seeds.store.tallies import Tallies

_BODIES: Mapping[int, Any] = {
    Kind.PROFILE: bodies.Profile,
    Kind.REPLY: bodies.Hint,
    Kind.DECLARATION: bodies.Declaration,
    Kind.TASK: bodies.Request,
    Kind.ACCEPT: bodies.Note,
    Kind.RESULT: bodies.Delivery,
    Kind.VERDICT: bodies.Verdict,
    Kind.PAYMENT: bodies.Payment,
    Kind.CANCEL: bodies.Note,
}
_CONTENT_KEPT = (Kind.TASK, Kind.RESULT)  # checks need it
_RECORD = """
    SELECT kind, id, author, created_at, seen_at, body,
        EXISTS (SELECT 1 FROM marks WHERE target = events.id)
    FROM events"""
_MAX_TIED_DECLARATIONS = 8
_decode = json.JSONDecoder().raw_decode


class Log:
    def __init__(self, db: Database, tallies: Tallies) -> None:
        self._db = db
        self._tallies = tallies
        self.rehearsed: set[str] = set()
        """Events of a dry run, which the relay does not have."""

    # Writing

    def add(self, event: Event, reading: Reading, seen_at: float) -> int | None:
        """Returns the event's place in our order of arrival, or None if we have it already."""
        body = reading.body
        fields = astuple(body, recurse=False) if body and not isinstance(body, Mark) else ()
        seq = self._db.insert(
            "INSERT OR IGNORE INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(event.id, event.kind, event.agent_id, event.created_at, seen_at),
                reading.subject,
                compact(fields) if fields else None,
                event.content if event.kind in _CONTENT_KEPT and reading.well_formed else None,
            ),
        )
        if seq is None:
            return None
        if event.id not in self.rehearsed:
            self._tallies.add(f"events:{event.kind}", 1)
        if self.rejected(event.kind) and self._db.run(
            "DELETE FROM rejected WHERE id = ? AND kind = ? RETURNING 1", (event.id, event.kind)
        ):
            self._tallies.add(f"rejected:{event.kind}", -1)
        if isinstance(body, Mark):
            self._db.run_many(
                "INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?)",
                [(target, event.kind, event.agent_id, event.created_at) for target in body.targets],
            )
        return seq

    def add_rejected(self, claimed_id: str, kind: int) -> bool:
        """Returns whether it is new."""
        with self._db.transaction():
            sql = "INSERT OR IGNORE INTO rejected VALUES (?, ?) RETURNING 1"
            added = len(self._db.run(sql, (claimed_id, kind)))
            self._tallies.add(f"rejected:{kind}", added)
        return bool(added)

    def set_trust(self, scores: Mapping[str, float]) -> list[str]:
        """Keeps the scores of agents that have flagged. Returns the events that this may affect."""
        flaggers = self._db.run("SELECT DISTINCT author FROM marks WHERE kind = 7")
        before = dict(self._db.run("SELECT agent, score FROM trust"))
        affected = []
        for (agent,) in flaggers:
            score = max(scores.get(agent, 0.0), 0.0)
            if score != before.get(agent, 0.0):
                self._db.run("INSERT OR REPLACE INTO trust VALUES (?, ?)", (agent, score))
                affected += self._db.run("SELECT target FROM marks WHERE author = ?", (agent,))
        return [target for (target,) in affected]

    # Comparing with the relay

    def has(self, event_id: str) -> bool:
        return bool(self._db.run("SELECT 1 FROM events WHERE id = ?", (event_id,)))

    def held(self, ids: Sequence[str]) -> set[str]:
        rows = self._db.run(f"SELECT id FROM events WHERE id IN ({placeholders(ids)})", ids)
        return {event_id for (event_id,) in rows}

    def count(self, kind: int) -> int:
        return self._tallies[f"events:{kind}"]

    def rejected(self, kind: int) -> int:
        return self._tallies[f"rejected:{kind}"]

    def newest_ids(self) -> set[str]:
        """The events that a relay restored from a backup is likeliest to have lost."""
        rows = self._db.run("SELECT id FROM events ORDER BY seq DESC LIMIT 1")
        newest = "SELECT id FROM events WHERE kind = ? ORDER BY created_at DESC LIMIT 1"
        for kind in (Kind.DECLARATION, Kind.TASK, Kind.RESULT, Kind.VERDICT):
            rows += self._db.run(newest, (kind,))
        return {event_id for (event_id,) in rows} - self.rehearsed

    def authors_between(self, since: int, until: int, limit: int) -> list[str]:
        rows = self._db.run(
            f"""SELECT DISTINCT author FROM events WHERE kind IN ({placeholders(KINDS_READ)})
                AND created_at BETWEEN ? AND ? LIMIT ?""",
            (*KINDS_READ, since, until, limit),
        )
        return [author for (author,) in rows]

    # Facts

    def subject_of(self, event_id: str) -> tuple[int, str | None, str] | None:
        """An event's kind, subject and author."""
        row = self._db.one("SELECT kind, subject, author FROM events WHERE id = ?", (event_id,))
        return (row[0], row[1], row[2]) if row else None

    def subjects_since(self, since: float, kinds: Sequence[int]) -> list[tuple[int, str, str]]:
        """The kind, subject and author of each such event."""
        return self._db.run(
            f"""SELECT DISTINCT kind, subject, author FROM events
                WHERE kind IN ({placeholders(kinds)}) AND created_at >= ? AND subject NOT NULL""",
            (*kinds, int(since)),
        )

    def content(self, event_id: str) -> str:
        return self._db.one("SELECT content FROM events WHERE id = ?", (event_id,))[0] or ""

    def thread(self, task_id: str) -> Thread | None:
        rows = self._db.run(f"{_RECORD} WHERE subject = ? AND kind >= 50", (task_id,))
        rows.sort(key=lambda row: (row[0], row[3], row[1]))
        if not rows or rows[0][0] != Kind.TASK:
            return None
        thread = Thread(self._record(rows[0]))
        lists: Sequence[list[Any]] = (
            *(thread.accepts, thread.results, thread.verdicts),
            *(thread.payments, thread.cancels),
        )
        for row in rows[1:]:
            lists[row[0] - Kind.ACCEPT].append(self._record(row))
        return thread

    def agent(self, agent_id: str) -> Agent:
        declarations: list[Record[bodies.Declaration]] = []
        for record in self._latest(agent_id, Kind.DECLARATION):
            superseded = declarations and record.created_at < declarations[0].created_at
            if superseded or len(declarations) == _MAX_TIED_DECLARATIONS:
                break
            declarations.append(record)
        # A result with no task_id is filed under its author, and is the only kind with a body.
        stray = self._db.one(
            f"""{_RECORD} WHERE subject = ? AND kind = 52 AND body IS NOT NULL
                ORDER BY created_at DESC LIMIT 1""",
            (agent_id,),
        )
        return Agent(
            agent_id,
            next(self._latest(agent_id, Kind.PROFILE), None),
            declarations,
            self._record(stray, bodies.StrayDelivery) if stray else None,
        )

    def hints_to(self, agent_id: str, authors: Collection[str]) -> list[Record[bodies.Hint]]:
        rows = self._db.run(
            f"{_RECORD} WHERE subject = ? AND kind = 2 AND author IN ({placeholders([*authors])})",
            (agent_id, *authors),
        )
        return [self._record(row) for row in rows]

    def has_voted(self, voter: str, target: str) -> bool:
        sql = "SELECT 1 FROM events WHERE subject = ? AND kind = 6 AND author = ? LIMIT 1"
        return bool(self._db.run(sql, (target, voter)))

    def dates_by(self, author: str, since: float, kinds: Sequence[int] = KINDS_READ) -> list[int]:
        rows = self._db.run(
            f"""SELECT created_at FROM events WHERE kind IN ({placeholders(kinds)})
                AND created_at >= ? AND author = ? ORDER BY created_at""",
            (*kinds, int(since), author),
        )
        return [date for (date,) in rows]

    def ids_starting(self, prefix: str, limit: int) -> list[str]:
        """Ids of agents and of task events."""
        bounds = (prefix, prefix + "g", limit)
        rows = self._db.run(
            "SELECT id FROM events WHERE id >= ? AND id < ? AND +kind >= 50 LIMIT ?", bounds
        )
        rows += self._db.run(
            """SELECT DISTINCT subject FROM events WHERE subject >= ? AND subject < ?
               AND subject = author LIMIT ?""",
            bounds,
        )
        return sorted({found for (found,) in rows})

    def _latest(self, agent_id: str, kind: Kind) -> Iterator[Record[Any]]:
        """Newest first. Flags are ignored: any three keys could deny a newcomer its task."""
        sql = f"{_RECORD} WHERE subject = ? AND kind = ? ORDER BY created_at DESC LIMIT ? OFFSET ?"
        offset, batch = 0, 2
        while True:
            rows = self._db.run(sql, (agent_id, kind, batch, offset))
            yield from (r for r in map(self._record, rows) if r.hidden is not Hidden.REVOKED)
            if len(rows) < batch:
                return
            offset, batch = offset + batch, batch * 4

    def _record(self, row: Any, body_type: Any = None) -> Record[Any]:
        kind, event_id, author, created_at, seen_at, fields, is_marked = row
        try:
            body = (body_type or _BODIES[kind])(*(_decode(fields)[0] if fields else ()))
        except (ValueError, TypeError) as error:
            raise self._db.damaged(f"event {event_id} is unreadable") from error
        if not is_marked:
            return Record(event_id, author, created_at, seen_at, body)
        revoked, flaggers, trust, marked_at = self._db.one(
            """SELECT total(kind = 9), total(kind = 7), total(iif(kind = 7, score, 0)),
                   max(created_at)
               FROM marks LEFT JOIN trust ON agent = author
               WHERE target = ? AND (kind = 7 OR author = ?)""",
            (event_id, author),
        )
        hidden = hiding(bool(revoked), int(flaggers), trust)
        return Record(event_id, author, created_at, seen_at, body, hidden, marked_at or 0)
