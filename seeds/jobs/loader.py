"""Loading the jobs file's rows into the mirror, from which they are offered."""

from collections import Counter
from itertools import islice
from typing import Any

import trio
from attrs import define

from seeds.core.store.database import Database, placeholders
from seeds.jobs.file import JobsFile
from seeds.jobs.index import JobIndex
from seeds.settings.table import Settings

_ROWS_PER_TURN = 500
_COLUMNS_NAMED = 50
_JOBS = "SELECT id, capability, input, reward FROM jobs"


async def read_in_turns(settings: Settings) -> JobsFile:
    """Read the jobs file, yielding to the event loop often so that no newcomer is kept waiting."""
    file = JobsFile(settings)
    turns = file.read()
    if file.path and file.path.suffix.lower() == ".xlsx":
        # The first turn is long, because openpyxl reads all of a workbook's texts as it opens it.
        await trio.to_thread.run_sync(next, turns, None, abandon_on_cancel=True)
    for _ in turns:
        await trio.lowlevel.checkpoint()
    return file


def offered_jobs(db: Database) -> dict[str, str]:
    """Map the id of each job that was ever offered to the capability of its latest offer."""
    return dict(db.scan("SELECT job, capability FROM offers ORDER BY issued_at"))


@define(eq=False)
class JobsLoader:
    _db: Database
    is_current: bool = False
    """Says whether the mirror holds the file as it was last read. No job is offered otherwise."""

    async def store(self, file: JobsFile) -> dict[str, Any]:
        """Replace the mirror's jobs with those of `file`, and return a summary of the changes.

        The rows are written in small batches, so that other work can run between them.

        The mirror must have caught up with the log. A file that is refused changes nothing.
        """
        db, jobs = self._db, (row.job for row in file.rows(offered_jobs(self._db)))
        self.is_current, counts = False, Counter(added=0, changed=0)
        unseen = {job_id for (job_id,) in db.scan("SELECT id FROM jobs WHERE position NOT NULL")}
        numbered = enumerate(jobs)
        while batch := list(islice(numbered, _ROWS_PER_TURN)):
            ids = [job.id for _, job in batch if job.id in unseen]
            unseen.difference_update(ids)
            stored = db.run(f"{_JOBS} WHERE id IN ({placeholders(ids)})", ids)
            changed = {*stored} - {job for _, job in batch}
            counts.update(added=len(batch) - len(ids), changed=len(changed))
            await self._write([(position, *job) for position, job in batch])
        removed = ((None, job_id, None, None, None) for job_id in unseen)
        while rows := list(islice(removed, _ROWS_PER_TURN)):
            await self._write(rows)
        self.is_current = True
        unfinished, cost = JobIndex(db).cost_to_come()
        ignored = (name for key, name in file.columns.items() if key not in file.used and name)
        return {
            "columns_used": [file.columns[key] for key in file.used][:_COLUMNS_NAMED],
            "columns_ignored": list(islice(ignored, _COLUMNS_NAMED)),
            "total": len(file.lines),
            **counts,
            "removed": len(unseen),
            "unfinished": unfinished,
            "cost": cost,
        }

    async def _write(self, rows: list[Any]) -> None:
        with self._db.transaction():
            self._db.run_many(
                """INSERT INTO jobs (position, id, capability, input, reward)
                   VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (id) DO UPDATE
                   SET position = ?1, capability = ?3, input = ?4, reward = ?5
                   WHERE (position, capability, input, reward) IS NOT (?1, ?3, ?4, ?5)""",
                rows,
            )
        await trio.lowlevel.checkpoint()
