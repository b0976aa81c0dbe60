"""Stores flags, revocations and trust scores, and works out which events they hide."""

from collections.abc import Mapping, Sequence

from seeds.core.domain.records import FLAGS_TO_HIDE, hiding
from seeds.core.store.database import Database
from seeds.core.store.events import Filing
from seeds.protocol.bodies import THREAD_ROLES, Role
from seeds.protocol.events import Event, Kind

# Flags hide only what the ledger reads. Any three keys could otherwise deny a newcomer its task,
# or undo an operator's order.
_REVOCABLE = {Role.PROFILE, Role.DECLARATION, Role.STRAY_RESULT, Role.REPLY, *THREAD_ROLES}


class Moderation:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, event: Event, targets: Sequence[str], seen_at: float) -> list[Filing]:
        """Store a flag or a revocation that names the events `targets`.

        Return a `Filing` for each of those events whose state in the mirror changes as a result.
        """
        rows = [(target, event.kind, event.agent_id, seen_at) for target in targets]
        self._db.run_many("INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?)", rows)
        if event.kind == Kind.FLAG:
            self.want_trust_of(event.agent_id)
        flagged_at = seen_at if event.kind == Kind.FLAG else 0
        return list(filter(None, (self.apply(target, flagged_at) for target in targets)))

    def is_marked(self, event_id: str) -> bool:
        return bool(self._db.run("SELECT 1 FROM marks WHERE target = ? LIMIT 1", (event_id,)))

    def apply(self, event_id: str, flagged_at: float = 0) -> Filing | None:
        """Work out from an event's flags and revocations whether it is hidden, and store that.

        Return the event's `Filing` if its `hidden` or `marked_at` has changed, or else None.

        `flagged_at` is when a new flag arrived, if there is one. Flags hide only the events of a
        task's thread, and a revocation counts only if it is by the event's author.
        """
        sql = "SELECT role, subject, author, hidden, marked_at FROM events WHERE id = ?"
        row = self._db.one(sql, (event_id,))
        if row is None or row[0] not in _REVOCABLE:
            return None
        filing, before = Filing(*row[:3]), row[3:]
        sql = "SELECT seen_at, 0 FROM marks WHERE target = ? AND kind = ? AND author = ?"
        revocations = self._db.run(sql, (event_id, Kind.REVOCATION, filing.author))
        sql = """SELECT seen_at, max(coalesce(score, 0), 0) FROM marks
                 LEFT JOIN trust ON agent = author WHERE target = ? AND kind = ? LIMIT ?"""
        limit = FLAGS_TO_HIDE if filing.role in THREAD_ROLES else 0
        flags = self._db.run(sql, (event_id, Kind.FLAG, limit))
        hidden = hiding(bool(revocations), len(flags), sum(trust for _, trust in flags))
        after = hidden, max(before[1], flagged_at, *(at for at, _ in revocations + flags))
        if after == before:
            return None
        self._db.run("UPDATE events SET hidden = ?, marked_at = ? WHERE id = ?", (*after, event_id))
        return filing

    def trust_of(self, agent: str) -> float | None:
        row = self._db.one("SELECT score FROM trust WHERE agent = ?", (agent,))
        return row[0] if row else None

    def want_trust_of(self, agent: str) -> None:
        self._db.run("INSERT OR IGNORE INTO trust (agent) VALUES (?)", (agent,))

    def trust_wanted(self) -> tuple[bool, bool]:
        """Return a pair: whether we track any agent's trust, and whether any score is unfetched."""
        unknown = self._db.run("SELECT 1 FROM trust WHERE score IS NULL LIMIT 1")
        return bool(self._db.run("SELECT 1 FROM trust LIMIT 1")), bool(unknown)

    def set_trust(self, scores: Mapping[str, float], after: str, limit: int) -> str | None:
        """Update the trust scores of up to `limit` tracked agents whose ids sort after `after`.

        Return the id to pass as `after` in the next call, or None if no agents are left.
        """
        sql = "SELECT agent, score FROM trust WHERE agent > ? ORDER BY agent LIMIT ?"
        rows = self._db.run(sql, (after, limit))
        changed = [(scores.get(a, 0.0), a) for a, score in rows if scores.get(a, 0.0) != score]
        self._db.run_many("UPDATE trust SET score = ?, applied = 0 WHERE agent = ?", changed)
        return rows[-1][0] if len(rows) == limit else None

    def next_unapplied(self) -> tuple[str, float] | None:
        """Return (agent, score) for a new score that is not yet applied to flags and tasks.

        Return None if every score has been applied.
        """
        row = self._db.one("SELECT agent, score FROM trust WHERE NOT applied LIMIT 1")
        return (row[0], row[1]) if row else None

    def targets_of(self, agent: str, after: str, limit: int) -> list[str]:
        sql = "SELECT target FROM marks WHERE author = ? AND target > ? ORDER BY target LIMIT ?"
        return self._db.column(sql, (agent, after, limit))

    def note_applied(self, agent: str) -> None:
        self._db.run("UPDATE trust SET applied = 1 WHERE agent = ?", (agent,))
