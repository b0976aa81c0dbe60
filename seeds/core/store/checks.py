"""Stores what the checks found, and the lines of tasks whose results await a check."""

import json
import sys
from collections import OrderedDict

from attrs import asdict

from seeds.capabilities import Assessment
from seeds.core.store.database import Database

# Each capability has a line under its own name. These two have a space, which no such name has.
FOR_THE_MODEL = "for the model"
WITHOUT_THE_MODEL = "without the model"

MAX_BYTES = 4 << 20
_ENTRY_BYTES = 200  # This is what an entry's id and slot take.


class Checks:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, result_id: str) -> Assessment | None:
        row = self._db.one("SELECT assessment FROM checks WHERE result = ?", (result_id,))
        return Assessment(**json.loads(row[0])) if row else None

    def save(self, result_id: str, assessment: Assessment) -> None:
        sql = "INSERT OR REPLACE INTO checks VALUES (?, ?)"
        self._db.run(sql, (result_id, json.dumps(asdict(assessment))))

    def discard(self, result_id: str) -> None:
        self._db.run("DELETE FROM checks WHERE result = ?", (result_id,))

    def forget(self) -> None:
        self._db.run("DELETE FROM checks")

    def request(self, task_id: str, line: str, rank: int) -> None:
        """Put the task in line, unless it is in one that is being worked through."""
        sql = "DELETE FROM unchecked WHERE task = ? AND capability = ?"
        self._db.run(sql, (task_id, WITHOUT_THE_MODEL))
        self._db.run("INSERT OR IGNORE INTO unchecked VALUES (?, ?, ?)", (task_id, line, rank))

    def move(self, task_id: str, line: str) -> None:
        self._db.run("UPDATE unchecked SET capability = ? WHERE task = ?", (line, task_id))

    def first_requested(self, line: str) -> str | None:
        sql = "SELECT task FROM unchecked WHERE capability = ? ORDER BY rank, rowid LIMIT 1"
        row = self._db.one(sql, (line,))
        return row[0] if row else None

    def withdraw(self, task_id: str) -> None:
        self._db.run("DELETE FROM unchecked WHERE task = ?", (task_id,))

    def model_failure(self) -> str | None:
        """Return why the model could not be had at the last try, or None if it could."""
        failure: str | None = self._db.recall("model_failure")
        return failure

    def note_model_failure(self, failure: str | None) -> None:
        self._db.remember("model_failure", failure)


class Contents:
    def __init__(self) -> None:
        self._contents: OrderedDict[str, str] = OrderedDict()
        self._bytes = 0

    @property
    def is_full(self) -> bool:
        return self._bytes > MAX_BYTES * 0.9

    def get(self, event_id: str) -> str | None:
        return self._contents.get(event_id)

    def put(self, event_id: str, content: str) -> None:
        if event_id not in self._contents:
            self._contents[event_id] = content
            self._bytes += sys.getsizeof(content) + _ENTRY_BYTES
        while self._bytes > MAX_BYTES:
            self._bytes -= sys.getsizeof(self._contents.popitem(last=False)[1]) + _ENTRY_BYTES
