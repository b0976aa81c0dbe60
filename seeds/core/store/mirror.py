"""Opens the mirror, which is a disposable copy of the log with our ledger and work items.

`ReadView` pairs a mirror with a snapshot and the time, for commands and routes to report from.
"""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Self

from attrs import asdict, fields_dict, frozen

from seeds.core.domain.decisions import Snapshot
from seeds.core.domain.policy import Policy, Service
from seeds.core.store import migrations, schema
from seeds.core.store.agents import Agents
from seeds.core.store.checks import Checks
from seeds.core.store.database import Database, Tallies
from seeds.core.store.events import Events, Need, Wanted
from seeds.core.store.ledger import Ledger
from seeds.core.store.moderation import Moderation
from seeds.core.store.order_book import OrderBook
from seeds.core.store.records import Records
from seeds.core.store.work_items import WorkItems
from seeds.protocol.bodies import Role

_NOT_IN_WORK_ITEMS = {"reward", "tasks_per_hour", "tasks_per_day", "keepalive"}
_IN_CHECKS = {"strictness", "issuers", "release"}
_OF_THE_LOG = (
    *("events", "marks", "trust", "rejected", "wanted", "tasks"),
    *("agents", "cases", "pending", "checks", "unchecked", "offers", "providers"),
)


class Mirror:
    """Gives access to one mirror, with an attribute for each group of its tables."""

    def __init__(self, db: Database, pretended: Collection[str] = ()) -> None:
        self.db, self.transaction = db, db.transaction
        self._tallies = Tallies(db)
        self.events = Events(db, self._tallies, pretended)
        self.records = Records(db)
        self.moderation = Moderation(db)
        self.wanted = Wanted(db)
        self.orders = OrderBook(db)
        self.ledger = Ledger(db)
        self.agents = Agents(db, self._tallies)
        self.items = WorkItems(db, self._tallies)
        self.checks = Checks(db)
        db.before_commit += [self._tallies.save, self.ledger.save]

    @classmethod
    def open(cls, path: Path, pretended: Collection[str] = ()) -> Self:
        """Open the file, creating or migrating it first if need be."""
        return cls(Database(path, schema.MIRROR, migrations.MIRROR), pretended)

    def adopt(self, policy: Policy, services: Collection[Service]) -> None:
        """Store the policy with which this process runs, and compare it with the one stored before.

        Any check or decision that depends on a changed setting is queued to be made again.

        A new treasury empties the accounts, so that every task is posted again. Events that a new
        issuer or capability makes relevant are listed to be fetched again.
        """
        old = self.db.recall("policy") if last_run(self.db) else {}
        new = asdict(policy, value_serializer=_as_json)
        changed = {name for name in new if old.get(name) != new[name]} if old else set()
        with self.transaction():
            if "treasury" in changed:
                self.ledger.unpost_all()
                self.items.defer_tasks()
            if changed & _IN_CHECKS:
                self.checks.forget()
            if changed - _NOT_IN_WORK_ITEMS:
                self.items.defer_all()
            # A stranger's orders are not kept, so those of a new issuer must be read again.
            for issuer in policy.issuers - {*old.get("issuers", ())}:
                self.wanted.add(self.events.ids_by(issuer, Role.ORDER), Need.BEFORE_DECIDING)
            if {*policy.capabilities} - {*old.get("capabilities", ())}:
                self.wanted.add(self.events.partial_declarations(), Need.IN_TIME)
            self.db.remember("policy", new)
            self.db.remember("basis", {"services": sorted(services)})

    def forget_the_log(self, issuers: Collection[str]) -> None:
        """Delete all that was read from the relay, but keep the orders of `issuers` to resend.

        Local orders and the rows of the jobs file stay too, but every job goes back to waiting.
        """
        with self.transaction():
            for table in _OF_THE_LOG:
                self.db.run(f"DELETE FROM {table}")
            self.db.run("DELETE FROM meta WHERE name IN ('complete_at', 'gaps', 'rescan_after')")
            # The rows of the jobs file stay, since only a reload reads them again.
            unstarted = "state = 'waiting', agent = NULL, is_accepted = 0, is_due = 1"
            self.db.run(f"UPDATE jobs SET {unstarted}")
            self.ledger.unpost_all()
            self.orders.note_log_is_lost(issuers)
            self._tallies.clear()

    def close(self) -> None:
        self.db.close()


def last_run(db: Database) -> tuple[Policy, frozenset[Service]] | None:
    """Return the policy and the services of the last process to run on this mirror.

    Return None if none has run. The mirror may be in any format.
    """
    stored: dict[str, Any] | None = db.recall("policy") if db.format else None
    if stored is None:
        return None
    try:
        policy = Policy(**{name: stored[name] for name in stored.keys() & fields_dict(Policy)})
        return policy, frozenset(map(Service, db.recall("basis")["services"]))
    except (AttributeError, TypeError, ValueError, KeyError) as error:
        raise db.damaged("its policy is unreadable") from error


def _as_json(_owner: object, _field: object, value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(value)
    return list(value) if isinstance(value, tuple) else value


@frozen
class Period:
    """A span of time. It excludes its end, so that two periods which meet count nothing twice."""

    since: float = float("-inf")
    until: float = float("inf")


@frozen
class ReadView:
    """Holds what a command or a route needs in order to answer from a mirror."""

    mirror: Mirror
    services: frozenset[Service]
    snapshot: Snapshot
    now: float
    events_per_minute: int
    notes: tuple[str, ...] = ()
    """Says why an answer may be out of date."""


def not_ready(problems: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"Not ready: {problem}." for problem in problems)
