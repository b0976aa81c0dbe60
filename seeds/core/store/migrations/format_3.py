"""Takes a file from format 2 to format 3, which is the format in `schema`.

`_reshape` finds new tables, columns and indexes by itself. Only a change to stored values needs a
statement here.
"""

import sqlite3
from contextlib import closing

from seeds.core.store import schema
from seeds.core.store.database import Database

_DEFINITIONS = "SELECT name, type, sql FROM sqlite_master WHERE sql NOT NULL AND name != 'meta'"


def mirror(db: Database) -> None:
    _reshape(db, schema.MIRROR)
    # Events that were too large to read were written off as gaps. Search for them again.
    db.run("DELETE FROM meta WHERE name = 'gaps'")


def outbox(db: Database) -> None:
    _reshape(db, schema.OUTBOX)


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
    return [name for (name,) in db.run("SELECT name FROM pragma_table_info(?)", (table,))]
