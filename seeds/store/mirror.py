"""The mirror: one process's disposable copy of the log, with the ledger and cases drawn from it."""

from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from typing import Self

from attrs import asdict

from seeds.economy.outcomes import Service
from seeds.economy.policy import Policy
from seeds.store import schema
from seeds.store.books import Books
from seeds.store.cases import Cases
from seeds.store.database import Database
from seeds.store.log import Log
from seeds.store.tallies import Tallies

VERSION = version("anp2-seeds")
_NOT_IN_CASES = ("reward", "tasks_per_hour", "tasks_per_day")


class Mirror:
    def __init__(self, db: Database, policy: Policy, services: Collection[Service]) -> None:
        self.db = db
        self.policy = policy
        self.services = frozenset(services)
        self._tallies = Tallies(db)
        self.log = Log(db, self._tallies)
        self.books = Books(db, policy.issuers, policy.treasury)
        self.cases = Cases(db, self._tallies)

    @classmethod
    def open(cls, path: Path, policy: Policy, services: Collection[Service]) -> Self:
        """Under another policy or release, the events stay and all else is worked out again."""
        mirror = cls(Database(path, schema.MIRROR), policy, services)
        written = asdict(policy, value_serializer=_sorted_sets)
        basis = {name: written[name] for name in written if name not in _NOT_IN_CASES}
        basis |= {"services": sorted(services), "release": VERSION}
        with mirror.db.transaction():
            if mirror.db.recall("basis") != basis:
                mirror.books.unpost_all()
                mirror.cases.clear()
                mirror.books.mark_all_unreviewed()
            mirror.db.remember("basis", basis)
            mirror.db.remember("policy", written)
        return mirror

    @classmethod
    def read(cls, path: Path) -> Self:
        """A fixed view of a mirror that a service may be writing, under that service's policy."""
        db = Database(path, schema.MIRROR, read_only=True)
        db.run("BEGIN")
        policy = db.recall("policy")
        if policy is None:
            raise db.damaged("it names no policy")
        return cls(db, Policy(**policy), [Service(name) for name in db.recall("basis")["services"]])

    def forget_everything(self) -> None:
        with self.db.transaction():
            for table in ("events", "marks", "trust", "rejected", "tasks", "unreviewed"):
                self.db.run(f"DELETE FROM {table}")
            self.db.run("DELETE FROM meta WHERE name NOT IN ('basis', 'policy')")
            self.books.unpost_all()
            self.cases.clear()
            self._tallies.clear()

    def close(self) -> None:
        self.db.close()


def _sorted_sets(_owner: object, _field: object, value: object) -> object:
    return sorted(value) if isinstance(value, frozenset) else value
