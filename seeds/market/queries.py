"""Read purchases, trades and balances from the mirror, for `report.py` and for the notices.

A purchase is a task whose requester is no issuer, and a trade is a purchase that the ledger pays.
Most queries here scan a whole table, so a service runs them in a thread once the log is long.
Amounts can exceed 64 bits, so Python adds them up.
"""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from seeds.core.domain.decisions import Snapshot, Stage
from seeds.core.domain.ledger import Settlement
from seeds.core.domain.reasons import TaskReason
from seeds.core.store.database import Database, placeholders
from seeds.core.store.ledger import issued_by
from seeds.core.store.mirror import Mirror, Period
from seeds.core.store.work_items import ItemType
from seeds.protocol.bodies import Request, Role, base_capability
from seeds.protocol.events import Kind, compact

PAYMENT_TYPE = """CASE WHEN reserved_for NOT NULL THEN 'bootstrap' WHEN keepalive THEN 'keepalive'
    WHEN task_id IN (SELECT task FROM offers) THEN 'job' ELSE 'other' END"""
"""This SQL says what an issuer's task was for."""

_TRADE = "task_id, requester, payee, body, amount, paid_at"
_decode = json.JSONDecoder().raw_decode

_DECLARATIONS_SEARCHED = 5000
_SELLERS_COMPARED = 20
_LONGEST_NAME = 80  # A longer name would not fit in the 160 characters that the relay previews.


def _has(role: Role, condition: str = "1") -> str:
    """Return SQL that reads only an index, and says if a task has a visible event of this role."""
    return f"""EXISTS (SELECT 1 FROM events INDEXED BY events_by_voice WHERE +role > 4
               AND subject = task_id AND role = {role:d} AND hidden = 0 AND {condition})"""


_IS_ANSWERED = _has(Role.RESULT)
_IS_FAILED = _has(Role.FAILED, "author != requester")
# The ledger locks the reward of an open task. One that offers no credit locks nothing, so its
# events must be looked at.
_IS_OPEN = f"""(locked_until NOT NULL OR amount IS NULL AND passed_result IS NULL
    AND NOT {_IS_FAILED} AND NOT {_has(Role.CANCEL, "author = requester")})"""


class Trade(NamedTuple):
    task_id: str
    buyer_id: str
    seller_id: str
    capability: str
    amount: int
    """Gives what the buyer paid, which includes the fee."""
    paid_at: int


class TradeTotals(NamedTuple):
    trades: int
    volume: int
    buyers: int
    sellers: int


class MarketQueries:
    def __init__(self, db: Database, issuers: Collection[str]) -> None:
        self._db = db
        self._issuers = sorted(issuers)
        self._is_purchase = f"NOT {issued_by(self._issuers)}"

    def trades(self, period: Period) -> list[Trade]:
        """List the trades that were paid in the period, newest first."""
        sql = f"""SELECT {_TRADE} FROM tasks NOT INDEXED CROSS JOIN events USING (seq)
                  WHERE {self._is_purchase} AND paid_at >= ? AND paid_at < ?"""
        return self._trades(sql, period.since, period.until)

    def trades_of(self, agent: str, limit: int) -> tuple[list[Trade], list[Trade], bool]:
        """Return what an agent bought, what it sold, and whether those lists are complete.

        Only the agent's latest `limit` requests and latest `limit` results are searched.
        """
        latest = """SELECT subject FROM events INDEXED BY events_by_author
                    WHERE author = ? AND role = ? AND hidden = 0 ORDER BY created_at DESC LIMIT ?"""
        sql = f"""SELECT {_TRADE} FROM events CROSS JOIN tasks USING (seq)
                  WHERE {self._is_purchase} AND id IN ({latest}) AND paid_at NOT NULL"""
        bought = self._trades(f"{sql} AND +requester = ?", agent, Role.REQUEST, limit, agent)
        sold = self._trades(f"{sql} AND +payee = ?", agent, Role.RESULT, limit, agent)
        beyond = ((agent, role, 1, limit) for role in (Role.REQUEST, Role.RESULT))
        return bought, sold, not any(self._db.one(f"{latest} OFFSET ?", each) for each in beyond)

    def totals(self, since: float) -> TradeTotals:
        sql = f"""SELECT requester, payee, amount FROM tasks NOT INDEXED
                  WHERE paid_at >= ? AND {self._is_purchase}"""
        trades, volume, buyers, sellers = 0, 0, set(), set()
        for buyer, seller, amount in self._db.scan(sql, (since, *self._issuers)):
            trades += 1
            volume += int(amount, 16)
            buyers.add(buyer)
            sellers.add(seller)
        return TradeTotals(trades, volume, len(buyers), len(sellers))

    def issued_by_type(self, since: float) -> dict[str, int]:
        """Add up the credit that our own keys have paid since `since`, by type of task.

        The types are `bootstrap`, `job` and `keepalive`. Any task that was open to all counts as
        the last. Fees are included.
        """
        sql = f"""SELECT {PAYMENT_TYPE}, amount, count(*) FROM tasks NOT INDEXED
                  WHERE paid_at >= ? AND NOT {self._is_purchase} GROUP BY 1, 2"""
        totals = {"bootstrap": 0, "keepalive": 0, "job": 0}
        for sort, amount, count in self._db.run(sql, (since, *self._issuers)):
            totals[sort if sort in totals else "keepalive"] += int(amount, 16) * count
        return totals

    def newcomers_trading(self) -> int:
        """Count the paid newcomers that have gone on to spend credit, or to earn more."""
        paid = f"""FROM tasks NOT INDEXED WHERE paid_at NOT NULL
                   AND (payee IS NOT reserved_for OR {self._is_purchase})"""
        sql = f"""SELECT count(*) FROM agents WHERE stage >= {Stage.PAID:d}
                  AND id IN (SELECT requester {paid} UNION ALL SELECT payee {paid})"""
        return int(self._db.one(sql, self._issuers * 2)[0])

    def balances(self) -> Iterator[tuple[str, int]]:
        """Yield each account's key and balance, apart from the issuers'."""
        sql = f"""SELECT agent, balance FROM accounts
                  WHERE agent NOT IN ({placeholders(self._issuers)})"""
        return ((agent, int(in_hex, 16)) for agent, in_hex in self._db.scan(sql, self._issuers))

    def failed(self, since: float) -> int:
        """Count the purchases made since the time `since` that a `failed` verdict has closed."""
        sql = f"""SELECT count(*) FROM tasks NOT INDEXED WHERE created_at >= ? AND payee IS NULL
                  AND locked_until IS NULL AND {self._is_purchase} AND {_IS_FAILED}"""
        return int(self._db.one(sql, (since, *self._issuers))[0])

    def still_open(self, since: float) -> Iterator[tuple[Request, str | None]]:
        """Yield each purchase made since `since` that no verdict or cancellation has closed.

        Each pair has the request, and the reason why its result has no verdict. The reason is None
        if there is no result.
        """
        sql = f"""SELECT body, CASE WHEN {_IS_ANSWERED} THEN coalesce((
                      SELECT reason FROM cases WHERE subject = task_id AND topic = {ItemType.TASK:d}
                  ), ?) END
                  FROM tasks NOT INDEXED CROSS JOIN events AS request USING (seq)
                  WHERE tasks.created_at >= ? AND payee IS NULL AND {self._is_purchase}
                  AND {_IS_OPEN} AND request.hidden = 0"""
        rows = self._db.scan(sql, (TaskReason.AWAITING_VERDICT, since, *self._issuers))
        return ((Request(*_decode(body)[0]), reason) for body, reason in rows)

    def _trades(self, sql: str, *values: object) -> list[Trade]:
        rows = self._db.scan(f"{sql} ORDER BY paid_at DESC, seq DESC", (*self._issuers, *values))
        # The capability is a stored request's first field, so the rest need not be decoded.
        return [
            Trade(task_id, buyer, seller, _decode(body, 1)[0], int(amount, 16), paid_at)
            for task_id, buyer, seller, body, amount, paid_at in rows
        ]


def known_seller(mirror: Mirror, task: Settlement, snapshot: Snapshot) -> str | None:
    """Suggest a capability name by which a buyer can order this task's work from one seller.

    Such a name is the capability followed by `.by_` and the seller's name. Of the sellers that have
    lately declared one, the one with the most paid tasks is chosen. The name is a stranger's text,
    but its suffix can hold only lower-case letters, digits and underscores.

    Return None if no such seller is known.
    """
    wanted, policy = task.thread.task.body.checked_as, snapshot.policy
    if not policy.checks(wanted):  # The rest of the name would be a stranger's text too.
        return None
    sql = f"""SELECT DISTINCT author FROM (SELECT author, body FROM events WHERE kind = ?
              ORDER BY created_at DESC LIMIT {_DECLARATIONS_SEARCHED})
              WHERE instr(body, ?) LIMIT {_SELLERS_COMPARED}"""
    authors = mirror.db.column(sql, (Kind.DECLARATION, compact(f"{wanted}.by_")[:-1]))
    unfit = (task.payee, task.thread.task.author)
    sellers = [
        (mirror.ledger.account(seller).verified_tasks, name)
        for seller in authors
        if seller not in unfit and seller not in snapshot.orders.ignored
        for declaration in mirror.records.agent(seller, ())[0].latest_declarations
        for name in declaration.body.names
        if base_capability(name) == wanted != name and len(name) <= _LONGEST_NAME
    ]
    return max(sellers, key=lambda seller: seller[0])[1] if sellers else None
