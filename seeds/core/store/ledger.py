"""Keeps our copy of the relay's ledger, and answers queries about balances and our own tasks.

`Ledger.post` records one task at a time. Recording a task again changes the accounts only by the
difference from what was recorded before.

When `rotate` retires a key, it lists that key's tasks that still count as ours. Any other task of
that key is *disowned*. It still moves credit, as it does on the relay. But it is no task of an
issuer, so it adds nothing to the supply, and every query for the issuers' tasks uses `issued_by`,
which leaves it out.
"""

from bisect import bisect_left, insort
from collections.abc import Collection, Sequence
from typing import NamedTuple

from attrs import evolve

from seeds.core.domain.ledger import Account, Settlement, State, postings
from seeds.core.domain.policy import DAY
from seeds.core.store.database import Database, placeholders
from seeds.protocol.bodies import Request
from seeds.protocol.events import Event, is_from_the_future

_FOR_GOOD = 2**62
_ENTRY = """SELECT tasks.created_at, task_id, seq, requester, is_disowned, reserved_for,
    payee, paid_at, locked_until, thief, passed_result, passed_at FROM tasks"""


def issued_by(issuers: Collection[str]) -> str:
    """Return the SQL condition that an issuer posted a task. Bind the issuers as its values."""
    return f"(requester IN ({placeholders(issuers)}) AND is_disowned = 0)"


class Posted(NamedTuple):
    """Holds a task's payment state, as `Ledger.post` last recorded it."""

    payee: str | None
    paid_at: int | None
    locked_until: int | None
    thief: str | None
    passed_result: str | None
    passed_at: float | None


class LedgerEntry(NamedTuple):
    id: str
    seq: int
    author: str
    is_disowned: bool
    reserved_for: str | None
    posted: Posted

    @property
    def is_unanswered(self) -> bool:
        return self.posted.locked_until not in (None, _FOR_GOOD)

    def newcomer(self, issuers: Collection[str]) -> str | None:
        """Return the agent that the task is reserved for if it is our bootstrap, or else None."""
        return self.reserved_for if self.author in issuers and not self.is_disowned else None


class _Recent(NamedTuple):
    """Caches `issue_dates`, which would otherwise read a day's tasks for every newcomer."""

    issuers: frozenset[str]
    since: int
    dates: list[int]
    bulk_dates: list[int]


class Ledger:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._recent: _Recent | None = None
        self._unsaved: dict[str, Account] = {}
        """Holds the accounts that this transaction has changed. Most tasks change the same two, so
        writing each account once saves a cold start 3% of its CPU."""

    def add_task(self, seq: int, event: Event, request: Request) -> None:
        amount = None if request.amount is None else hex(request.amount)
        newcomer = request.newcomer
        sql = """INSERT INTO tasks (seq, task_id, requester, created_at, reserved_for, keepalive,
                 bulk, amount) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
        signed = seq, event.id, event.agent_id, event.created_at
        self._db.run(sql, (*signed, newcomer, request.keepalive, request.bulk, amount))
        if newcomer and self._recent and event.agent_id in self._recent.issuers:
            insort(self._recent.dates, event.created_at)
            if request.bulk:
                insort(self._recent.bulk_dates, event.created_at)

    def post(self, task: Settlement, entry: LedgerEntry, treasury: str) -> list[str]:
        """Record the task's present state, and return the agents whose accounts have changed.

        `entry` is the task's row as last posted. The accounts change only if the payee differs from
        that row's, and any earlier payment is then undone.
        """
        request, old = task.thread.task, entry.posted
        amount, locked_until = request.body.amount, None
        if task.state is State.OPEN and amount is not None:
            locked_until = _FOR_GOOD if task.lock_ends is None else task.lock_ends
        payee = task.payee if task.pays else None
        passed_result = task.result.id if task.result and task.passed_at is not None else None
        new = Posted(payee, task.paid_at, locked_until, task.thief, passed_result, task.passed_at)
        if new != old:
            sql = """UPDATE tasks SET payee = ?, paid_at = ?, locked_until = ?, thief = ?,
                     passed_result = ?, passed_at = ? WHERE seq = ?"""
            self._db.run(sql, (*new, entry.seq))
        if amount is None or payee == old.payee:
            return []
        changes = postings(request.author, payee, amount, treasury) if payee else []
        if old.payee:
            changes += [(a, -c) for a, c in postings(request.author, old.payee, amount, treasury)]
        for agent, change in changes:
            self._add_to_account(agent, evolve(change, spent=0) if entry.is_disowned else change)
        return [agent for agent, _ in changes]

    def set_disowned(self, entry: LedgerEntry, is_disowned: bool) -> bool:
        """Mark a retired key's task as no longer ours, or unmark it. Return True on a change.

        If the task has paid, its reward leaves or rejoins what its author has spent, and so the
        supply.
        """
        if entry.is_disowned == is_disowned:
            return False
        self._db.run("UPDATE tasks SET is_disowned = ? WHERE seq = ?", (is_disowned, entry.seq))
        if entry.posted.payee:
            paid = int(self._db.one("SELECT amount FROM tasks WHERE seq = ?", (entry.seq,))[0], 16)
            self._add_to_account(entry.author, Account(spent=-paid if is_disowned else paid))
        self._recent = None
        return True

    def note_clock_set_back(self, now: float, step: float) -> None:
        """Correct the arrival times of the tasks that are now dated in the future.

        `step` is the seconds by which the relay's clock was set back. Each time moves back by that
        much, and to `now` at the latest.
        """
        sql = """UPDATE events SET seen_at = min(seen_at - ?2, ?1)
                 WHERE kind = 50 AND created_at > ?1 AND seen_at > ?1"""
        self._db.run(sql, (now, step))
        self._recent = None

    def unpost_all(self) -> None:
        self._db.run("UPDATE tasks SET payee = NULL, paid_at = NULL, locked_until = NULL")
        self._db.run("DELETE FROM accounts")
        self._unsaved.clear()
        self._recent = None

    def entry(self, task_id: str) -> LedgerEntry | None:
        return next(iter(self._entries("JOIN events USING (seq) WHERE id = ?", task_id)), None)

    def entries(self, task_ids: Collection[str]) -> list[LedgerEntry]:
        among = f"JOIN events USING (seq) WHERE id IN ({placeholders(task_ids)})"
        return self._entries(among, *task_ids)

    def bootstraps(self, newcomer: str, issuers: Collection[str]) -> list[LedgerEntry]:
        """Return the newcomer's bootstraps, oldest first."""
        clauses = f"INDEXED BY tasks_by_newcomer WHERE reserved_for = ? AND {issued_by(issuers)}"
        return self._entries(clauses, newcomer, *issuers)

    def offers(self, job: str, agent: str | None) -> list[str]:
        """Return the ids of the job's tasks that pay, may yet pay, or were offered to `agent`."""
        sql = "SELECT task FROM offers WHERE job = ? AND (is_live OR agent = ?)"
        return self._db.column(sql, (job, agent))

    def account(self, agent: str) -> Account:
        if agent in self._unsaved:
            return self._unsaved[agent]
        sql = "SELECT balance, verified_tasks, spent FROM accounts WHERE agent = ?"
        row = self._db.one(sql, (agent,))
        return Account(int(row[0], 16), row[1], int(row[2], 16)) if row else Account()

    def has_standing(self, agent: str, issuers: Collection[str]) -> bool:
        """Say whether the agent has been paid for a task that one of `issuers` posted."""
        sql = f"""SELECT 1 FROM tasks INDEXED BY tasks_by_payee
                  WHERE payee = ? AND {issued_by(issuers)} LIMIT 1"""
        return bool(self._db.run(sql, (agent, *issuers)))

    def locked(self, issuers: Collection[str], now: float) -> int:
        """Return the credit that the issuers' open tasks promise."""
        return self._locked(issued_by(issuers), *issuers, int(now))

    def locked_on_the_relay(self, agent: str, now: float) -> int:
        """Return the credit that the agent's open tasks promise, as the relay counts it.

        Unlike `locked`, this includes the tasks of a retired key that no longer count as ours.
        """
        return self._locked("requester = ? AND is_disowned IN (0, 1)", agent, int(now))

    def supply(self, issuers: Collection[str]) -> int:
        return sum(self.account(issuer).spent for issuer in issuers)

    def latest_task(
        self, issuers: Collection[str], *, keepalive: bool = False
    ) -> tuple[int, str] | None:
        """Return the date and id of the latest task by `issuers`, or None if there is none.

        With `keepalive`, only the tasks that keep a quiet relay looking alive count. Without it, a
        task that is dated well after its arrival is left out, as it does not show that the log has
        been busy.
        """
        sort = "keepalive" if keepalive else "tasks.created_at <= seen_at + 60"
        sql = f"""SELECT tasks.created_at, task_id FROM tasks CROSS JOIN events USING (seq)
                  WHERE requester = ? AND is_disowned = 0 AND {sort}
                  ORDER BY tasks.created_at DESC LIMIT 1"""
        rows = [row for issuer in issuers for row in self._db.run(sql, (issuer,))]
        return max(rows, default=None)

    def answered_keepalives(self, issuers: Collection[str]) -> list[str]:
        """Return the ids of our keep-alive tasks that have an answer and no verdict yet.

        A keep-alive task is open to anyone, and is issued so that a quiet relay does not look dead.
        """
        sql = f"""SELECT task_id FROM tasks INDEXED BY locking_tasks
                  WHERE {issued_by(issuers)} AND locked_until = ? AND keepalive"""
        return self._db.column(sql, (*issuers, _FOR_GOOD))

    def issue_dates(self, issuers: frozenset[str], now: float) -> tuple[list[int], list[int]]:
        """Return two sorted lists of the dates of the bootstraps issued in the last day.

        The first covers them all. The second covers only those marked `bulk`, which were issued
        from one of the `BULK_LANES`.

        A task that is dated in the future counts from when it arrived, as the relay's clock has
        been set back since.
        """
        since, recent = int(now) - DAY, self._recent
        is_stale = recent is None or recent.issuers != issuers or since < recent.since
        if recent is None or is_stale or is_from_the_future(max(recent.dates[-1:], default=0), now):
            rows = self._db.run(
                f"""SELECT tasks.created_at, seen_at, bulk
                    FROM tasks INDEXED BY tasks_by_date CROSS JOIN events USING (seq)
                    WHERE {issued_by(issuers)} AND tasks.created_at >= ?
                    AND reserved_for IS NOT NULL""",
                (*issuers, since),
            )
            sent = sorted(
                (int(seen_at) if is_from_the_future(date, seen_at) else date, bulk)
                for date, seen_at, bulk in rows
            )
            recent = _Recent(issuers, since, [d for d, _ in sent], [d for d, bulk in sent if bulk])
        for dates in (recent.dates, recent.bulk_dates):
            del dates[: bisect_left(dates, since)]
        self._recent = recent._replace(since=since)
        return recent.dates, recent.bulk_dates

    def thefts(self, issuers: Collection[str], since: float) -> list[tuple[str, str]]:
        """Return a (thief, newcomer) pair for each bootstrap that a stranger answered first.

        Only tasks that are dated `since` or later are included.
        """
        sql = f"""SELECT thief, reserved_for FROM tasks INDEXED BY stolen_tasks
                  WHERE {issued_by(issuers)} AND created_at >= ?
                  AND thief IS NOT NULL AND reserved_for IS NOT NULL"""
        return self._db.run(sql, (*issuers, int(since)))

    def agents(self) -> list[str]:
        """Return every key that has an account, or an open task whose reward is locked."""
        locking = "SELECT requester FROM tasks WHERE locked_until IS NOT NULL"
        return self._db.column(f"SELECT agent FROM accounts UNION {locking}")

    def known_agents(self, agents: Sequence[str]) -> list[str]:
        """Return those of these keys that have signed an event or have a task reserved for them."""
        sql = """SELECT 1 WHERE EXISTS (SELECT 1 FROM events WHERE author = ?1)
                 OR EXISTS (SELECT 1 FROM tasks WHERE reserved_for = ?1)"""
        return [agent for agent in agents if self._db.run(sql, (agent,))]

    def payers_of_newcomers(self) -> list[str]:
        """Return the keys that have paid for a reserved task, those with most payments first.

        A payment counts only if it went to the agent that the task was reserved for.
        """
        sql = """SELECT requester FROM tasks WHERE payee = reserved_for AND NOT is_disowned
                 GROUP BY requester ORDER BY count(*) DESC, requester"""
        return self._db.column(sql)

    def task_ids(self) -> list[str]:
        return self._db.column("SELECT task_id FROM tasks ORDER BY seq")

    def save(self) -> None:
        """Write the accounts that have changed. The mirror calls this before each commit."""
        for agent, new in self._unsaved.items():
            row = agent, hex(new.balance), new.verified_tasks, hex(new.spent)
            self._db.run("INSERT OR REPLACE INTO accounts VALUES (?, ?, ?, ?)", row)
        self._unsaved.clear()

    def _add_to_account(self, agent: str, change: Account) -> None:
        self._unsaved[agent] = self.account(agent) + change

    def _locked(self, whose: str, *values: object) -> int:
        sql = f"""SELECT amount, count(*) FROM tasks INDEXED BY locking_tasks
                  WHERE {whose} AND locked_until >= ? GROUP BY amount"""
        return sum(int(amount, 16) * count for amount, count in self._db.run(sql, values))

    def _entries(self, clauses: str, *values: str) -> list[LedgerEntry]:
        rows = sorted(self._db.run(f"{_ENTRY} {clauses}", values))
        return [LedgerEntry._make((*row[1:6], Posted._make(row[6:]))) for row in rows]
