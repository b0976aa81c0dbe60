"""Stores what the checks found, and the queues of tasks whose results await a check.

It also caches, in memory, the content of recent tasks and results for the checks to read.
"""

import json
import sys
from collections import OrderedDict
from enum import IntEnum

from attrs import asdict

from seeds.capabilities import Assessment
from seeds.capabilities.plugins import ProvisionalAssessment
from seeds.core.domain.ledger import Settlement
from seeds.core.store.database import Database

MAX_BYTES = 4 << 20
_ENTRY_BYTES = 200  # This is what an entry's id and slot take.


class Queue(IntEnum):
    """Says what a task's result is waiting for."""

    CAPABILITY = 0
    """The result awaits the worker of its capability. Each capability has its own queue."""
    MODEL = 1
    """The result awaits the language model."""
    MODEL_UNAVAILABLE = 2
    """The result was saved as unsure for lack of the model, and waits for the model to load."""


class Checks:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, result_id: str) -> Assessment | None:
        sql = "SELECT assessment, is_provisional FROM checks WHERE result = ?"
        row = self._db.one(sql, (result_id,))
        return row and (ProvisionalAssessment if row[1] else Assessment)(**json.loads(row[0]))

    def is_due(self, result_id: str) -> bool:
        """Say whether the result needs a check, as it has no assessment or a provisional one."""
        return isinstance(self.of(result_id), ProvisionalAssessment | None)

    def save(self, result_id: str, found: Assessment) -> None:
        row = result_id, json.dumps(asdict(found)), isinstance(found, ProvisionalAssessment)
        self._db.run("INSERT OR REPLACE INTO checks VALUES (?, ?, ?)", row)

    def discard(self, result_id: str) -> None:
        self._db.run("DELETE FROM checks WHERE result = ?", (result_id,))

    def forget(self) -> None:
        self._db.run("DELETE FROM checks")

    def request(self, task: Settlement, queue: Queue, rank: int = 0) -> None:
        """Put the task in `queue` to have its result checked, unless it already awaits a worker.

        Lower ranks go first, and within a rank the buyers take turns. A task is placed one round
        after its buyer's last queued task, or in the present round if the buyer has none.
        """
        request, unavailable = task.thread.task, Queue.MODEL_UNAVAILABLE
        self._db.run("DELETE FROM unchecked WHERE task = ? AND queue = ?", (task.id, unavailable))
        capability = request.body.checked_as if queue is Queue.CAPABILITY else ""
        peers = "FROM unchecked WHERE queue = ?2 AND capability = ?3 AND rank = ?4"
        self._db.run(
            f"""INSERT OR IGNORE INTO unchecked VALUES (?1, ?2, ?3, ?4, ?5, coalesce(
                (SELECT max(turn) + 1 {peers} AND buyer = ?5), (SELECT min(turn) {peers}), 0))""",
            (task.id, queue, capability, rank, request.author),
        )

    def first_in(self, queue: Queue, capability: str = "") -> str | None:
        """Return the id of the first task in the queue, or None if the queue is empty."""
        sql = """SELECT task FROM unchecked WHERE queue = ? AND capability = ?
                 ORDER BY rank, turn, rowid LIMIT 1"""
        return next(iter(self._db.column(sql, (queue, capability))), None)

    def withdraw(self, task_id: str) -> None:
        self._db.run("DELETE FROM unchecked WHERE task = ?", (task_id,))

    def model_failure(self) -> str | None:
        """Return why the language model failed to load at the last try, or None if it did not."""
        failure: str | None = self._db.recall("model_failure")
        return failure

    def note_model_failure(self, failure: str | None) -> None:
        self._db.remember("model_failure", failure)


class Contents:
    """Caches the content of recent tasks and results, which the mirror does not store.

    Without this cache, each verdict would wait for two lookups on the relay.
    """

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
