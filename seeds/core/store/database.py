"""Opens one SQLite file, checks its format, and explains its failures in plain words.

`Database` runs the queries and transactions on that file. `Tallies` keeps running counts in it.
"""

import json
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from seeds.errors import Fatal, SetupError

FORMAT_VERSION = 4
_APPLICATION_ID = 0x414E5032  # "ANP2"
_META = "CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_DAMAGE_IN_WORDS = ("no such table", "Could not decode to UTF-8")
_PASSING = (sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_PROTOCOL, sqlite3.SQLITE_INTERRUPT)
LOCK_WAIT = 30
"""Gives the seconds for which we wait while another program, such as a backup, locks a file."""
_BULK_COMMIT_AFTER, _BULK_COMMIT_WITHIN = 1, 15
_JOURNAL_PAGES = 6000
_LONG_JOURNAL_BYTES = 64 << 20
_REBUILD = "Stop the services and delete it: it is rebuilt from the relay, and the keys stay"

Steps = Mapping[int, Callable[["Database"], None]]
"""Maps each older format to the step that takes a file from it to the next."""


class Database:
    def __init__(
        self, path: Path, schema: str = "", steps: Steps | None = None, *, durable: bool = False
    ) -> None:
        """Open the file, and create or migrate its tables.

        With no `schema`, the file is opened read-only and left in whatever format it has.

        A durable file keeps every commit through a power cut. Any other may lose its last ones.
        """
        self.path = path
        read_only = not schema
        # SQLite waits for a lock only if the transaction asks for it before it has read anything.
        self._begin = "BEGIN" if read_only else "BEGIN IMMEDIATE"
        self.in_transaction = False
        self.before_commit: list[Callable[[], None]] = []
        """Lists what to call at the end of each transaction, to write what is kept in memory."""
        self._commit_by = 0.0
        self._bulk_since: float | None = None
        self._is_journal_long = False
        with self._explaining():
            self._connection = _connect(path, read_only)
        try:
            self.format = self._check_format()
            if not read_only:
                self.run("PRAGMA journal_mode = WAL")
                self.run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                # A short journal is overwritten in place, which syncs faster than one that grows.
                self.run(f"PRAGMA wal_autocheckpoint = {100 if durable else _JOURNAL_PAGES}")
                self.run("PRAGMA journal_size_limit = 32000000")
                self._bring_up_to_date(schema, steps or {})
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with closing(self._connection), suppress(sqlite3.Error):
            self._connection.commit()  # What a bulk transaction loses is only read again.

    def run(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def scan(self, sql: str, values: Sequence[object] = ()) -> Iterator[Any]:
        with self._explaining():
            yield from self._connection.execute(sql, values)

    def one(self, sql: str, values: Sequence[object] = ()) -> Any:
        rows = self.run(sql, values)
        return rows[0] if rows else None

    def column(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        """Return the only value of each row."""
        return [value for (value,) in self.run(sql, values)]

    def number(self, sql: str, values: Sequence[object] = ()) -> int:
        """Return the query's only value, such as a count. NULL is read as 0."""
        return self.one(sql, values)[0] or 0

    def execute(self, sql: str, values: Sequence[object]) -> sqlite3.Cursor:
        """Run a statement that writes, and return the cursor for its `rowcount` and `lastrowid`."""
        try:
            return self._connection.execute(sql, values)
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def run_script(self, script: str) -> None:
        """Run several statements inside the open transaction, which `executescript` would end."""
        for statement in script.split(";\n"):
            self.run(statement)

    def run_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        with self._explaining():
            self._connection.executemany(sql, rows)

    @contextmanager
    def transaction(self, *, bulk: bool = False) -> Iterator[None]:
        """Run the block as one transaction, or as part of the one under way. Never await inside.

        Event ids are random, so one second of catching up changes most pages of every index, and a
        commit writes them all. So `bulk` transactions share their commits, which come less often as
        the file grows. That saves a start with an empty mirror a seventh of its CPU and nine tenths
        of its writing. A crash may undo the last few seconds of bulk transactions, but never part
        of one. Call `rest` between them, and `end_bulk` after the last.
        """
        if self.in_transaction:
            yield
            return
        if not self._connection.in_transaction:
            if bulk:
                self._plan_bulk_commit()
            self.run(self._begin)
        self.in_transaction = True
        try:
            yield
            for save in self.before_commit:
                save()
            if not bulk or time.monotonic() > self._commit_by:
                self._commit()
        except BaseException:
            self._connection.rollback()
            raise
        finally:
            self.in_transaction = False

    async def rest(self) -> None:
        """Let other tasks run, and meanwhile copy the journal into the file if it has grown long.

        Copying waits a second or more for the disk. A thread does that, so that the endpoints go on
        answering.

        Copying also commits any bulk transactions that are still open.
        """
        import trio  # Commands that only read the file start sooner without it.

        await trio.lowlevel.checkpoint()
        if self._is_journal_long:
            await trio.to_thread.run_sync(self._checkpoint, abandon_on_cancel=True)
            # The journal starts again only if it is all copied, and others may have added to it.
            self._commit()
            self.run("PRAGMA wal_checkpoint")
            self._is_journal_long = False

    async def end_bulk(self) -> None:
        """Commit the bulk transactions, and shrink SQLite's cache and journal again."""
        self._commit()
        if self._is_journal_long:
            await self.rest()
        self._bulk_since = None
        self.run("PRAGMA cache_size = -2000")
        self.run(f"PRAGMA wal_autocheckpoint = {_JOURNAL_PAGES}")

    def recall(self, name: str, default: Any = None) -> Any:
        row = self.one("SELECT value FROM meta WHERE name = ?", (name,))
        try:
            return json.loads(row[0]) if row else default
        except ValueError as error:
            raise self.damaged(f"its {name} is unreadable") from error

    def remember(self, name: str, value: object) -> None:
        with self.transaction():  # A command may be waiting for the value, so this is not bulk.
            self.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, json.dumps(value)))

    def copy_to(self, path: Path) -> None:
        with self._explaining(), closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    def check_integrity(self) -> None:
        """Raise if any page is damaged.

        This opens its own connection, so it can run in a thread.
        """
        with self._explaining(), closing(_connect(self.path, read_only=True)) as connection:
            (finding,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        if finding != "ok":
            raise self.damaged(" ".join(finding.split()))

    def damaged(self, detail: str) -> SetupError:
        return SetupError(f"{self.path} is corrupt ({detail}). {_REBUILD}")

    def _plan_bulk_commit(self) -> None:
        now = time.monotonic()
        if self._bulk_since is None:
            self._bulk_since = now
            self.run("PRAGMA cache_size = -24000")
            self.run("PRAGMA wal_autocheckpoint = 0")
        span = max((now - self._bulk_since) / 2, _BULK_COMMIT_AFTER)
        self._commit_by = now + min(span, _BULK_COMMIT_WITHIN)

    def _commit(self) -> None:
        with self._explaining():
            self._connection.commit()
        if self._bulk_since is not None:
            with suppress(OSError):
                journal = self.path.with_name(f"{self.path.name}-wal")
                self._is_journal_long = journal.stat().st_size > _LONG_JOURNAL_BYTES

    def _checkpoint(self) -> None:
        with self._explaining(), closing(_connect(self.path, read_only=False)) as connection:
            connection.execute("PRAGMA wal_checkpoint")

    def _bring_up_to_date(self, schema: str, steps: Steps) -> None:
        """Create or migrate the tables in one transaction, so that a kill changes nothing."""
        if self.format == FORMAT_VERSION:
            return
        with self.transaction():
            if self.format:
                for older in range(self.format, FORMAT_VERSION):
                    steps[older](self)
            else:
                self.run_script(f"{_META}\n{schema}")
                self.run(f"PRAGMA application_id = {_APPLICATION_ID}")
            self.run(f"PRAGMA user_version = {FORMAT_VERSION}")
        if self.format:
            # VACUUM only gives disk space back, so we go on if there is no room for its copy.
            with suppress(Fatal):
                self.run("VACUUM")
        self.format = FORMAT_VERSION

    def _check_format(self) -> int:
        """Return the file's format, or 0 if it is still empty. Raise if we cannot use it."""
        version = self.number("PRAGMA user_version")
        if not version and not self.one("SELECT 1 FROM sqlite_master"):
            return 0
        if version > FORMAT_VERSION:
            raise SetupError(
                f"{self.path} is in format {version}, newer than this release's {FORMAT_VERSION}. "
                f"Upgrade anp2-seeds. Or: {_REBUILD}"
            )
        if version < 1 or self.number("PRAGMA application_id") != _APPLICATION_ID:
            raise self.damaged("not a database of anp2-seeds")
        return version

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def _explain(self, error: sqlite3.DatabaseError) -> Fatal:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code in _DAMAGE or str(error).startswith(_DAMAGE_IN_WORDS):
            return self.damaged(str(error))
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return Fatal(f"cannot write {self.path}: the disk is full or failing ({error})")
        if code == sqlite3.SQLITE_BUSY:
            return Fatal(f"cannot use {self.path}: another program keeps it locked")
        failure = Fatal if code in _PASSING else SetupError
        return failure(f"cannot use {self.path}: {error} (SQLite {sqlite3.sqlite_version})")


def is_current(file: Path) -> bool:
    with closing(Database(file)) as db:
        return db.format == FORMAT_VERSION


def _connect(path: Path, read_only: bool) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=LOCK_WAIT)


def placeholders(values: Collection[object]) -> str:
    return ",".join("?" * len(values))


class Tallies:
    """Keeps running counts by name, so that no gauge or sweep has to scan a table."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._counts: dict[str, int] = dict(db.run("SELECT name, count FROM tallies"))
        self._changed: set[str] = set()

    def __getitem__(self, name: str) -> int:
        return self._counts.get(name, 0)

    def add(self, name: str, change: int) -> None:
        self._counts[name] = self._counts.get(name, 0) + change
        self._changed.add(name)

    def clear(self) -> None:
        for name, count in self._counts.items():
            self.add(name, -count)

    def save(self) -> None:
        if self._changed:
            rows = [(name, self._counts[name]) for name in self._changed]
            self._db.run_many("INSERT OR REPLACE INTO tallies VALUES (?, ?)", rows)
            self._changed.clear()
