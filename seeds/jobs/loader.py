"""Storing the jobs file's rows in the mirror, from which they are offered."""

from collections.abc import Mapping

import trio
from attrs import define

from seeds.core.store.database import Database
from seeds.jobs.states import Job

_ROWS_PER_TURN = 500


@define(eq=False)
class JobsLoader:
    _db: Database
    is_current: bool = False
    """Says whether the mirror holds the file as it was last read. No job is offered otherwise."""

    async def store(self, jobs: Mapping[str, Job]) -> None:
        """Replace the listed jobs in short turns, so that no newcomer waits for a long file."""
        self.is_current = False
        listed = self._db.run("SELECT id FROM jobs WHERE position IS NOT NULL")
        rows: list[tuple[object, ...]] = [
            (i, None, None, None, None) for (i,) in listed if i not in jobs
        ]
        rows += [
            (j.id, n, j.capability, j.input_json, j.reward) for n, j in enumerate(jobs.values())
        ]
        for start in range(0, len(rows), _ROWS_PER_TURN):
            with self._db.transaction():
                self._db.run_many(
                    """INSERT INTO jobs (id, position, capability, input, reward)
                       VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (id) DO UPDATE
                       SET position = ?2, capability = ?3, input = ?4, reward = ?5
                       WHERE (position, capability, input, reward) IS NOT (?2, ?3, ?4, ?5)""",
                    rows[start : start + _ROWS_PER_TURN],
                )
            await trio.lowlevel.checkpoint()
        self.is_current = True
