"""The numbered steps that upgrade the mirror and the outbox from each format to the next.

Start at the tables `MIRROR` and `OUTBOX`. `Database`, in `store/database.py`, runs their steps when
it opens an older file.

The step to format 2 moves every row, and is in `format_2.py`. The later steps change only stored
values. In the last of them, `_reshape` finds the new tables, columns and indexes by itself, so no
statement before that call may rely on any that an earlier format lacks.
"""

import sqlite3
from contextlib import closing

from seeds.core.store import schema
from seeds.core.store.database import Database, Steps
from seeds.core.store.migrations import format_2

_DEFINITIONS = "SELECT name, type, sql FROM sqlite_master WHERE sql NOT NULL AND name != 'meta'"


def _mirror_to_3(db: Database) -> None:
    # Events that were too large to read were written off as gaps. Search for them again.
    db.run("DELETE FROM meta WHERE name = 'gaps'")


def _mirror_to_4(db: Database) -> None:
    # The tables of jobs are worked out again from the events, before anything is published.
    if _columns(db, "offers"):
        db.run_script(
            """INSERT OR IGNORE INTO pending SELECT 0, task, 1 FROM offers;
            INSERT OR IGNORE INTO pending SELECT 0, agent, 0 FROM providers;
            DROP TABLE offers;
            DROP TABLE jobs;
            DROP TABLE providers;
            DELETE FROM cases WHERE topic = 3 AND reason = 'awaiting_result';
            DELETE FROM tallies WHERE name = 'case:3:awaiting_result'"""
        )
    _reshape(db, schema.MIRROR)
    # Format 3 marked a disowned task with "!", and named the model's queues like capabilities.
    # Only its wording told that a finding was provisional. So every task that waited for a check,
    # or had an unsure one, is decided again, which puts it in the right queue.
    unsure = """instr(assessment, '"sure": false')"""
    db.run_script(
        f"""UPDATE tasks SET requester = substr(requester, 2), is_disowned = 1
            WHERE requester LIKE '!%';
        INSERT OR IGNORE INTO pending SELECT 0, task, 1 FROM unchecked
            UNION SELECT 0, subject, 1 FROM checks JOIN events ON id = result WHERE {unsure};
        DELETE FROM checks WHERE {unsure};
        DELETE FROM unchecked"""
    )


def _outbox_to_4(db: Database) -> None:
    # A job is no longer taken back, so a cancel that has yet to reach the log must not go.
    db.run("""DELETE FROM outbox WHERE purpose LIKE '{"errand": "cancel"%'""")
    _reshape(db, schema.OUTBOX)


MIRROR: Steps = {1: format_2.mirror, 2: _mirror_to_3, 3: _mirror_to_4}
OUTBOX: Steps = {1: format_2.outbox, 2: lambda _: None, 3: _outbox_to_4}


def _reshape(db: Database, script: str) -> None:
    """Give the file exactly the script's tables and indexes, keeping the columns that remain."""
    with closing(sqlite3.connect(":memory:")) as model:
        model.executescript(script)
        wanted = model.execute(_DEFINITIONS).fetchall()
    names = {name for name, _, _ in wanted}
    for name, sort, sql in db.run(_DEFINITIONS):
        if sort == "table" and name in names and (name, sort, sql) not in wanted:
            db.run(f"ALTER TABLE {name} RENAME TO old_{name}")
        elif (name, sort, sql) not in wanted:
            db.run(f"DROP {sort} IF EXISTS {name}")
    for name, sort, sql in wanted:
        if (name, sort, sql) in db.run(_DEFINITIONS):
            continue
        db.run(sql)
        if old_columns := _columns(db, f"old_{name}"):
            kept = ", ".join(column for column in _columns(db, name) if column in old_columns)
            db.run(f"INSERT INTO {name} ({kept}) SELECT {kept} FROM old_{name}")
            db.run(f"DROP TABLE old_{name}")


def _columns(db: Database, table: str) -> list[str]:
    return db.column("SELECT name FROM pragma_table_info(?)", (table,))
