"""The latest outcome for every agent and task: each service's line of work, timers and counts.

A case only says where to look. The decision is taken again before anything is signed.
"""

import json
from collections.abc import Collection
from typing import NamedTuple

from attrs import asdict

from seeds.capabilities import Assessment
from seeds.economy.onboarding import Stage
from seeds.economy.outcomes import Priority, Service
from seeds.economy.reasons import Reason
from seeds.store.database import Database
from seeds.store.tallies import Tallies


class Subject(NamedTuple):
    """What is reviewed as one: an agent with all its bootstraps, or any other task."""

    id: str
    is_task: bool


class Case(NamedTuple):
    reason: str
    stage: int | None
    since: float
    """Its place in line."""
    priority: int | None
    """Set while there is something to publish."""
    due: float | None
    debtor: str | None
    """The requester whose overdraft it waits on."""


class Cases:
    def __init__(self, db: Database, tallies: Tallies) -> None:
        self._db = db
        self._tallies = tallies

    def get(self, service: Service, subject: str) -> Case | None:
        row = self._db.one(
            """SELECT reason, stage, since, priority, due, debtor FROM cases
               WHERE subject = ? AND service = ?""",
            (subject, service.value),
        )
        return Case(*row) if row else None

    def replace(self, service: Service, subject: str, old: Case | None, new: Case) -> None:
        if new == old:
            return
        sql = "INSERT OR REPLACE INTO cases VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._db.run(sql, (subject, service.value, *new))
        for case, change in ((old, -1), (new, 1)):
            if case:
                self._tallies.add(f"case:{service.value}:{case.reason}", change)
                if case.stage:
                    self._tallies.add(f"case:stage:{case.stage:d}", change)

    def clear(self) -> None:
        self._db.run("DELETE FROM cases")
        self._db.run("DELETE FROM plugin_checks")
        self._tallies.clear("case:")

    def count(self, service: Service, reason: Reason) -> int:
        return self._tallies[f"case:{service}:{reason}"]

    def reached(self, stage: Stage) -> int:
        return sum(self._tallies[f"case:stage:{later:d}"] for later in Stage if later >= stage)

    def first_in_line(
        self, service: Service, lowest: Priority, skip: Collection[str] = ()
    ) -> tuple[str, float] | None:
        """A subject with something to publish, and since when it has waited."""
        rows = self._db.run(
            """SELECT subject, since FROM cases WHERE service = ? AND priority <= ?
               ORDER BY priority, since LIMIT ?""",
            (service.value, lowest, len(skip) + 1),
        )
        return next((row for row in rows if row[0] not in skip), None)

    def next_due(self) -> float | None:
        row = self._db.one("SELECT min(due) FROM cases WHERE due IS NOT NULL")
        return None if row[0] is None else float(row[0])

    def due_by(self, time: float, limit: int) -> list[tuple[str, Service]]:
        sql = "SELECT subject, service FROM cases WHERE due <= ? ORDER BY due DESC LIMIT ?"
        return [(subject, Service(name)) for subject, name in self._db.run(sql, (time, limit))]

    def hasten(self, due_before: float) -> None:
        self._db.run("UPDATE cases SET due = 0 WHERE due < ?", (due_before,))

    def hasten_debts_of(self, debtor: str) -> None:
        self._db.run("UPDATE cases SET due = 0 WHERE debtor = ? AND due > 0", (debtor,))

    def defer(self, subjects: Collection[Subject]) -> None:
        self._db.run_many("INSERT OR IGNORE INTO unreviewed VALUES (?, ?)", list(subjects))

    def take_deferred(self, limit: int) -> list[Subject]:
        rows = self._db.run("SELECT subject, is_task FROM unreviewed LIMIT ?", (limit,))
        if rows:
            self._db.run("DELETE FROM unreviewed WHERE (subject, is_task) <= (?, ?)", rows[-1])
        return [Subject(subject, bool(is_task)) for subject, is_task in rows]

    def plugin_check(self, result_id: str) -> Assessment | None:
        row = self._db.one("SELECT assessment FROM plugin_checks WHERE result = ?", (result_id,))
        return Assessment(**json.loads(row[0])) if row else None

    def save_plugin_check(self, result_id: str, assessment: Assessment) -> None:
        sql = "INSERT OR REPLACE INTO plugin_checks VALUES (?, ?)"
        self._db.run(sql, (result_id, json.dumps(asdict(assessment))))
