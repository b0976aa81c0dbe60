"""Stores the work items: the latest decision about each agent and task, and what is left to send.

An item may also have a place in a line, and a time at which to decide again.

A work item only says where to look. The decision is taken again before anything is signed.
"""

from collections.abc import Collection, Iterable
from enum import IntEnum
from typing import NamedTuple

from seeds.core.domain.decisions import Outcome
from seeds.core.domain.lanes import Head, Lane
from seeds.core.store.database import Database, Tallies, placeholders

_LINE = "FROM cases INDEXED BY cases_in_line WHERE topic = ?"
_OTHERS_IN_LANE = f"SELECT count(*) {_LINE} AND lane = ? AND subject != ?"


class ItemType(IntEnum):
    AGENT = 0
    TASK = 1
    HINT = 2
    ISSUED = 3
    """The TaskRequester must still act on one of its own tasks, as by revoking it."""
    OFFER = 4
    """The task offers a job, and its state will change at a set time even if no event comes."""


class ItemKey(NamedTuple):
    """Names what is reconciled as one: an agent with all its bootstraps, or any other task."""

    id: str
    is_task: bool = False

    @property
    def type(self) -> ItemType:
        return ItemType.TASK if self.is_task else ItemType.AGENT


class Turn(IntEnum):
    FIRST = 0
    AFTER_THE_REST = 1
    """The agent goes last, since its place in line depends on which other agents have signed up."""


class WorkItem(NamedTuple):
    reason: str
    lane: int | None = None
    """Is set while there is something to publish."""
    merit: int = 0
    rank: float = 0
    """Orders the items of equal `merit` in a lane, lowest first."""
    waiting_since: float | None = None
    due: float | None = None
    waits_on: str | None = None
    """Names the agent whose balance or trust must change, or who must stop being ignored."""
    need: float | None = None
    """Says how much balance or trust that agent needs."""

    @classmethod
    def of(cls, outcome: Outcome, merit: int, rank: float) -> "WorkItem":
        reason, due = outcome.reason.value, outcome.due
        if outcome.lane is None:
            return cls(reason, due=due)
        return cls(reason, outcome.lane, merit, rank, outcome.waiting_since, due)


class WorkItems:
    def __init__(self, db: Database, tallies: Tallies) -> None:
        self._db = db
        self._tallies = tallies

    def get(self, item_type: ItemType, subject: str) -> WorkItem | None:
        sql = "SELECT * FROM cases WHERE subject = ? AND topic = ?"
        row = self._db.one(sql, (subject, item_type))
        return WorkItem(*row[2:]) if row else None

    def replace(
        self, item_type: ItemType, subject: str, old: WorkItem | None, new: WorkItem | None
    ) -> None:
        if new == old:
            return
        if new:
            sql = "INSERT OR REPLACE INTO cases VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            self._db.run(sql, (subject, item_type, *new))
        else:
            self._db.run("DELETE FROM cases WHERE subject = ? AND topic = ?", (subject, item_type))
        for item, change in ((old, -1), (new, 1)):
            if item:
                self._tallies.add(f"case:{item_type:d}:{item.reason}", change)
                if item.lane is not None:
                    self._tallies.add(f"lane:{item.lane:d}:{item.reason}", change)
                    self._tallies.add(f"line:{item_type:d}", change)

    def count(self, item_type: ItemType, reason: str) -> int:
        return self._tallies[f"case:{item_type:d}:{reason}"]

    def count_in(self, lane: Lane, reason: str) -> int:
        return self._tallies[f"lane:{lane:d}:{reason}"]

    def in_line(self, item_type: ItemType) -> int:
        return self._tallies[f"line:{item_type:d}"]

    def longest_waiting_since(self, item_type: ItemType) -> float | None:
        sql = "SELECT min(waiting_since) FROM cases WHERE topic = ? AND waiting_since IS NOT NULL"
        since: float | None = self._db.one(sql, (item_type,))[0]
        return since

    def first(
        self, item_type: ItemType, skip: Collection[str] = (), after: int = -1
    ) -> Head | None:
        """Return the first item in the lanes numbered above `after`, or None if there is none.

        Items whose subject is in `skip` are passed over.
        """
        sql = f"SELECT subject, lane, merit {_LINE} AND lane > ? ORDER BY lane, merit DESC, rank"
        rows = self._db.run(f"{sql} LIMIT ?", (item_type, after, len(skip) + 1))
        return next((Head(s, Lane(lane), merit) for s, lane, merit in rows if s not in skip), None)

    def heads(self, item_type: ItemType, skip: Collection[str] = ()) -> list[Head]:
        """Return the first item in each lane."""
        heads: list[Head] = []
        while head := self.first(item_type, skip, heads[-1].lane if heads else -1):
            heads.append(head)
        return heads

    def outworking(self, agent: str, lane: Lane, merit: int) -> int:
        """Count the other agents in this lane whose proof of work exceeds `merit` bits.

        Those agents go before `agent` in the lane, whenever they signed up.
        """
        sql = f"{_OTHERS_IN_LANE} AND merit > ?"
        return self._db.number(sql, (ItemType.AGENT, lane, agent, merit))

    def ahead_in_lane(self, agent: str, lane: Lane, merit: int, rank: float) -> int:
        sql = f"{_OTHERS_IN_LANE} AND merit = ? AND (rank, subject) < (?, ?)"
        earlier = self._db.number(sql, (ItemType.AGENT, lane, agent, merit, rank, agent))
        return self.outworking(agent, lane, merit) + earlier

    def undecided(self) -> int:
        """Count the agents and tasks that still wait to be reconciled.

        A catch-up, an order or a change of settings can leave them waiting.
        """
        count = self._db.number("SELECT count(*) FROM pending")
        if (after := self._db.recall("rescan_after")) is not None:
            count += self._db.number("SELECT count(*) FROM cases WHERE subject > ?", (after,))
        return count

    def next_due(self) -> float | None:
        due: float | None = self._db.one("SELECT min(due) FROM cases WHERE due IS NOT NULL")[0]
        return due

    def due_by(self, time: float, limit: int) -> list[ItemKey]:
        """Return up to `limit` agents and tasks whose timers have fallen due by `time`.

        The most recently due come first, so that no backlog delays a newcomer's timer.
        """
        sql = "SELECT subject, topic FROM cases WHERE due <= ? ORDER BY due DESC LIMIT ?"
        return _keys(self._db.run(sql, (time, limit)))

    def least_needy(self, agent: str, reason: str) -> ItemKey | None:
        sql = "SELECT subject FROM cases WHERE waits_on = ? AND reason = ? ORDER BY need LIMIT 1"
        row = self._db.one(sql, (agent, reason))
        return ItemKey(row[0], is_task=True) if row else None

    def defer(self, keys: Iterable[ItemKey], turn: Turn = Turn.FIRST) -> None:
        """Save these agents and tasks on disk, to be reconciled when the loop has time."""
        rows = [(turn, *key) for key in keys]
        self._db.run_many("INSERT OR IGNORE INTO pending VALUES (?, ?, ?)", rows)

    def defer_waiting_on(self, agent: str, reason: str, needing_at_most: float = 0) -> None:
        where = "waits_on = ? AND reason = ? AND need <= ?"
        self._defer_where(Turn.FIRST, where, (agent, reason, needing_at_most))

    def defer_at(self, reasons: Collection[str]) -> None:
        self._defer_where(Turn.FIRST, f"reason IN ({placeholders(reasons)})", reasons)

    def defer_lane(self, lane: Lane) -> None:
        self._defer_where(Turn.AFTER_THE_REST, "topic = ? AND lane = ?", (ItemType.AGENT, lane))

    def defer_tasks(self) -> None:
        self._defer_where(Turn.FIRST, "topic = ?", (ItemType.TASK,))

    def defer_all(self) -> None:
        """Have every agent and task reconciled again, by starting a rescan of the work items.

        Only the rescan's position is saved, because listing every item would take long.
        """
        self._db.remember("rescan_after", "")

    def has_deferred(self) -> bool:
        is_rescanning = self._db.recall("rescan_after") is not None
        return is_rescanning or bool(self._db.run("SELECT 1 FROM pending LIMIT 1"))

    def take_deferred(self, limit: int, rescans: bool = True) -> list[ItemKey]:
        """Remove and return up to `limit` of the keys that `defer` saved for later.

        If there are none and `rescans` is set, return the next keys of the rescan that `defer_all`
        began.
        """
        rows = self._db.run("SELECT turn, subject, is_task FROM pending LIMIT ?", (limit,))
        if rows := [row for row in rows if row[0] == rows[0][0]]:
            sql = "DELETE FROM pending WHERE (turn, subject, is_task) <= (?, ?, ?)"
            self._db.run(sql, rows[-1])
            return [ItemKey(subject, bool(is_task)) for _, subject, is_task in rows]
        after = self._db.recall("rescan_after")
        if after is None or not rescans:
            return []
        sql = "SELECT subject, topic FROM cases WHERE subject > ? AND topic != ? LIMIT ?"
        rows = self._db.run(sql, (after, ItemType.HINT, limit))
        self._db.remember("rescan_after", rows[-1][0] if rows else None)
        return _keys(rows)

    def _defer_where(self, turn: Turn, where: str, values: Collection[object]) -> None:
        keys = f"SELECT ?, subject, topic = {ItemType.TASK:d} FROM cases WHERE {where}"
        self._db.run(f"INSERT OR IGNORE INTO pending {keys}", (turn, *values))


def _keys(rows: Iterable[tuple[str, int]]) -> list[ItemKey]:
    of_tasks = ItemType.TASK, ItemType.ISSUED, ItemType.OFFER
    return [ItemKey(subject, item_type in of_tasks) for subject, item_type in rows]
