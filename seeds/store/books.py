"""Our ledger, kept in step one task at a time: post a settlement, and only the difference moves."""

from bisect import bisect_left, insort
from collections.abc import Collection, Iterator

from seeds.economy.budget import DAY
from seeds.economy.ledger import Account, Settlement, State, postings
from seeds.protocol.bodies import Request
from seeds.protocol.events import Event
from seeds.store.database import Database, placeholders

_FOR_GOOD = 2**62
_BY_ID = "seq = (SELECT seq FROM events WHERE id = ?)"
_BATCH = 500


class Books:
    def __init__(self, db: Database, issuers: Collection[str], treasury: str) -> None:
        self._db = db
        self._issuers = sorted(issuers)
        self._ours = f"requester IN ({placeholders(self._issuers)})"
        self._treasury = treasury
        self._issue_dates: list[int] | None = None
        self._dates_from = 0

    def add_task(self, seq: int, event: Event, request: Request) -> None:
        amount = None if request.amount is None else hex(request.amount)
        # A task that cannot pay is nobody's bootstrap.
        newcomer = None if amount is None else request.reserved_for
        self._db.run(
            "INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)",
            (seq, event.agent_id, newcomer, request.keepalive, event.created_at, amount),
        )
        if newcomer and event.agent_id in self._issuers and self._issue_dates is not None:
            insort(self._issue_dates, event.created_at)

    def post(self, task: Settlement) -> list[str]:
        """Returns the agents whose balance or standing has risen."""
        request = task.thread.task
        amount = request.body.amount
        if amount is None:
            return []
        payee = task.payee if task.pays else None
        locked_until = None
        if task.state is State.OPEN:
            locked_until = _FOR_GOOD if task.lock_ends is None else task.lock_ends
        seq, old_payee, old_lock = self._db.one(
            f"SELECT seq, payee, locked_until FROM tasks WHERE {_BY_ID}", (task.id,)
        )
        if (payee, locked_until) != (old_payee, old_lock):
            sql = "UPDATE tasks SET payee = ?, locked_until = ? WHERE seq = ?"
            self._db.run(sql, (payee, locked_until, seq))
        changes = []
        if old_payee and old_payee != payee:
            undone = postings(request.author, old_payee, amount, self._treasury)
            changes += [(agent, -change) for agent, change in undone]
        if payee and payee != old_payee:
            changes += postings(request.author, payee, amount, self._treasury)
        for agent, change in changes:
            account = self.account(agent) + change
            self._db.run(
                "INSERT OR REPLACE INTO accounts VALUES (?, ?, ?, ?)",
                (agent, hex(account.balance), account.verified_tasks, hex(account.spent)),
            )
        return [agent for agent, change in changes if change.balance > 0]

    def unpost_all(self) -> None:
        self._db.run("UPDATE tasks SET payee = NULL, locked_until = NULL")
        self._db.run("DELETE FROM accounts")
        self._issue_dates = None

    def account(self, agent: str) -> Account:
        row = self._db.one(
            "SELECT balance, verified_tasks, spent FROM accounts WHERE agent = ?", (agent,)
        )
        return Account(int(row[0], 16), row[1], int(row[2], 16)) if row else Account()

    def locked(self, agents: Collection[str], now: float) -> int:
        rows = self._db.run(
            f"""SELECT amount, count(*) FROM tasks INDEXED BY locking_tasks
                WHERE requester IN ({placeholders([*agents])}) AND locked_until >= ?
                GROUP BY amount""",
            (*agents, int(now)),
        )
        return sum(int(amount, 16) * count for amount, count in rows)

    def supply(self) -> int:
        return sum(self.account(issuer).spent for issuer in self._issuers)

    def newcomer_of(self, task_id: str) -> tuple[bool, str | None]:
        """Whether we have the task, and the agent whose bootstrap it is."""
        row = self._db.one(f"SELECT requester, reserved_for FROM tasks WHERE {_BY_ID}", (task_id,))
        return row is not None, row[1] if row and row[0] in self._issuers else None

    def bootstraps(self, newcomer: str) -> list[str]:
        rows = self._db.run(
            f"""SELECT tasks.created_at, id FROM tasks INDEXED BY tasks_by_newcomer
                JOIN events USING (seq) WHERE reserved_for = ? AND {self._ours}""",
            (newcomer, *self._issuers),
        )
        return [task_id for _, task_id in sorted(rows)]

    def latest_task(self, *, keepalive: bool = False) -> str | None:
        sql = f"""SELECT tasks.created_at, id FROM tasks JOIN events USING (seq)
                  WHERE requester = ? {"AND keepalive" if keepalive else ""}
                  ORDER BY tasks.created_at DESC LIMIT 1"""
        rows = [row for issuer in self._issuers for row in self._db.run(sql, (issuer,))]
        return max(rows)[1] if rows else None

    def answered_keepalives(self) -> list[str]:
        """Those that have a result and are still open."""
        rows = self._db.run(
            f"""SELECT id FROM tasks INDEXED BY locking_tasks JOIN events USING (seq)
                WHERE {self._ours} AND locked_until = ? AND keepalive""",
            (*self._issuers, _FOR_GOOD),
        )
        return [task_id for (task_id,) in rows]

    def issue_dates(self, now: float) -> list[int]:
        """Of the last day's reserved tasks, in order."""
        since = int(now) - DAY
        if self._issue_dates is None or since < self._dates_from:  # our clock was set back
            rows = self._db.run(
                f"""SELECT created_at FROM tasks INDEXED BY tasks_by_date
                    WHERE {self._ours} AND created_at >= ? AND reserved_for IS NOT NULL""",
                (*self._issuers, since),
            )
            self._issue_dates = sorted(date for (date,) in rows)
        del self._issue_dates[: bisect_left(self._issue_dates, since)]
        self._dates_from = since
        return self._issue_dates

    def agents(self) -> list[str]:
        """Everyone with an account or a lock."""
        rows = self._db.run(
            "SELECT agent FROM accounts "
            "UNION SELECT requester FROM tasks WHERE locked_until IS NOT NULL"
        )
        return [agent for (agent,) in rows]

    def task_ids(self) -> Iterator[str]:
        sql = "SELECT seq, id FROM tasks JOIN events USING (seq) WHERE seq > ? ORDER BY seq LIMIT ?"
        rows = self._db.run(sql, (0, _BATCH))
        while rows:
            yield from (task_id for _, task_id in rows)
            rows = self._db.run(sql, (rows[-1][0], _BATCH))

    def mark_all_unreviewed(self) -> None:
        self._db.run(
            f"""INSERT OR IGNORE INTO unreviewed
                SELECT iif(is_bootstrap, reserved_for, id), NOT is_bootstrap FROM (
                    SELECT id, reserved_for, reserved_for IS NOT NULL AND {self._ours}
                        AS is_bootstrap
                    FROM tasks JOIN events USING (seq))
                UNION ALL SELECT author, 0 FROM events WHERE kind IN (0, 4)""",
            self._issuers,
        )
