"""One SQLite file: its format version, its transactions, and plain words for its failures."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from seeds.errors import Fatal, SetupError

FORMAT_VERSION = 1
_APPLICATION_ID = 0x414E5032  # "ANP2"
_META = "CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_REBUILD = "Stop the services and delete it: it is rebuilt from the relay, and the keys stay"


class Database:
    def __init__(
        self, path: Path, schema: str, *, durable: bool = False, read_only: bool = False
    ) -> None:
        """A durable file survives a power cut. Any other may lose its last commits, but no more."""
        self.path = path
        self.before_commit: Callable[[], None] = lambda: None
        with self._explaining():
            self._connection = _connect(path, read_only)
        try:
            is_new = self._check_format(read_only)
            if not read_only:
                self.run("PRAGMA journal_mode = WAL")
                self.run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self.run("PRAGMA cache_size = -16000")
                # A short journal is overwritten in place, which syncs faster than one that grows.
                # A long one makes the pause for a checkpoint rare.
                self.run(f"PRAGMA wal_autocheckpoint = {100 if durable else 6000}")
                self.run("PRAGMA journal_size_limit = 32000000")
            if is_new:
                with self._explaining():
                    self._connection.executescript(
                        f"BEGIN; {_META} {schema} PRAGMA application_id = {_APPLICATION_ID};"
                        f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
                    )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def shrink_cache(self) -> None:
        """A large cache only speeds a catch-up. Kept, it makes memory climb for hours."""
        self.run("PRAGMA cache_size = -2000")

    def run(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def one(self, sql: str, values: Sequence[object] = ()) -> Any:
        rows = self.run(sql, values)
        return rows[0] if rows else None

    def insert(self, sql: str, values: Sequence[object]) -> int | None:
        """The new row's id, or None if it was ignored."""
        try:
            cursor = self._connection.execute(sql, values)
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error
        return cursor.lastrowid if cursor.rowcount else None

    def run_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        with self._explaining():
            self._connection.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Joins the transaction under way, if any. Never await inside one."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN")
        try:
            yield
            self.before_commit()
            self.run("COMMIT")
        except BaseException:
            self._connection.rollback()
            raise

    def recall(self, name: str, default: Any = None) -> Any:
        row = self.one("SELECT value FROM meta WHERE name = ?", (name,))
        try:
            return json.loads(row[0]) if row else default
        except ValueError as error:
            raise self.damaged(f"its {name} is unreadable") from error

    def remember(self, name: str, value: object) -> None:
        self.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, json.dumps(value)))

    def copy_to(self, path: Path) -> None:
        with self._explaining(), closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    def check_integrity(self) -> None:
        """Reads every page on a connection of its own, so that it can run in a thread."""
        with self._explaining(), closing(_connect(self.path, read_only=True)) as connection:
            (finding,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        if finding != "ok":
            raise self.damaged(" ".join(finding.split()))

    def damaged(self, detail: str) -> SetupError:
        return SetupError(f"{self.path} is corrupt ({detail}). {_REBUILD}")

    def _check_format(self, read_only: bool) -> bool:
        (version,) = self.one("PRAGMA user_version")
        if not version and not read_only and not self.one("SELECT 1 FROM sqlite_master"):
            return True
        if version > FORMAT_VERSION:
            raise SetupError(
                f"{self.path} is in format {version}, newer than this release's {FORMAT_VERSION}. "
                f"Upgrade anp2-seeds. Or: {_REBUILD}"
            )
        if self.one("PRAGMA application_id")[0] != _APPLICATION_ID:
            raise self.damaged("not a database of anp2-seeds")
        return False

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def _explain(self, error: sqlite3.DatabaseError) -> Fatal:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code in _DAMAGE:
            return self.damaged(str(error))
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return Fatal(f"cannot write {self.path}: the disk is full or failing ({error})")
        return SetupError(f"cannot use {self.path}: {error}")


def _connect(path: Path, read_only: bool) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
    return sqlite3.connect(uri, uri=True, isolation_level=None)


def placeholders(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))
