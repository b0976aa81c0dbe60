"""Reads the mirror's events as typed records, such as a task with its results and verdicts.

Every query here uses an index and takes a few rows, so strangers cannot slow it by publishing many
events.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from operator import itemgetter
from typing import Any

from seeds.core.domain.records import Agent, Hidden, Record, Thread
from seeds.core.store.database import Database, placeholders
from seeds.protocol import bodies
from seeds.protocol.bodies import THREAD_ROLES, Role

WHOLE_THREAD = 32
"""Gives the number of events above which only an excerpt of a thread is read."""
_FEW = 4
# Keep verdicts from four keys: the ledger ignores at most three (requester, payee and treasury).
_VOICES = 4

SubmissionRow = tuple[Record[bodies.ResultBody | bodies.MalformedResult], str | None]
"""Pairs a result or a reply with the `task_id` that it names."""

_BODIES: Mapping[int, Any] = {
    Role.PROFILE: bodies.Profile,
    Role.DECLARATION: bodies.Declaration,
    Role.REQUEST: bodies.Request,
    Role.ACCEPT: bodies.Note,
    Role.RESULT: bodies.ResultBody,
    Role.PASSED: bodies.Verdict,
    Role.FAILED: bodies.Verdict,
    Role.PAYMENT: bodies.Payment,
    Role.CANCEL: bodies.Note,
    Role.STRAY_RESULT: bodies.MalformedResult,
    Role.REPLY: bodies.MalformedResult,
    Role.HINT: bodies.Hint,
    Role.NOTICE: bodies.Hint,
    Role.BUYER_HINT: bodies.Hint,
}
_LIST_IN_THREAD: Mapping[int, str] = {
    Role.ACCEPT: "accepts",
    Role.RESULT: "results",
    Role.PASSED: "verdicts",
    Role.FAILED: "verdicts",
    Role.PAYMENT: "payments",
    Role.CANCEL: "cancels",
}
_DATE_AND_ID = itemgetter(1, 2)
_SELECT = """SELECT role, created_at, id, author, seen_at, body, hidden, marked_at, subject
    FROM events"""
_IN_THREAD = f"role BETWEEN {min(THREAD_ROLES):d} AND {max(THREAD_ROLES):d}"
_VOICE = "INDEXED BY events_by_voice WHERE +role > 4 AND subject = ?1"
_HIDDEN = tuple(Hidden)
_decode = json.JSONDecoder().raw_decode


def _union(parts: Sequence[str]) -> str:
    return " UNION ALL ".join(f"SELECT * FROM ({_SELECT} {part})" for part in parts)


def _newest_by_author(role: Role, limit: int) -> str:
    return f"""WHERE author = ?1 AND role = {role:d} AND hidden = 0
        ORDER BY created_at DESC LIMIT {limit}"""


_AGENT = _union(
    [
        _newest_by_author(Role.PROFILE, 8),
        _newest_by_author(Role.DECLARATION, 8),
        _newest_by_author(Role.REQUEST, 1),
        _newest_by_author(Role.RESULT, 16),
        _newest_by_author(Role.STRAY_RESULT, 2),
        _newest_by_author(Role.REPLY, _FEW),
    ]
)
_HINTS = _union(
    [
        f"""{_VOICE} AND role = {role:d} AND hidden = 0 AND author = ?2
            ORDER BY created_at DESC LIMIT 32"""
        for role in (Role.HINT, Role.NOTICE)
    ]
)
_ENDS = _union(
    [
        f"""INDEXED BY events_by_subject
            WHERE subject = ?1 AND role = {role:d} AND hidden = {hidden:d} {end}"""
        for role in sorted(THREAD_ROLES)
        for hidden, end in [
            *((hidden, f"ORDER BY created_at, id LIMIT {_FEW}") for hidden in Hidden),
            (Hidden.NO, "ORDER BY created_at DESC LIMIT 1"),
        ]
    ]
    + [
        """INDEXED BY events_by_mark WHERE subject = ?1 AND marked_at > 0
           ORDER BY marked_at DESC LIMIT 1""",
        f"""INDEXED BY accepts_by_arrival WHERE subject = ?1 AND +role = {Role.ACCEPT:d}
            AND +hidden = 0 ORDER BY seen_at, created_at, id LIMIT 1""",
    ]
)
_BY_PARTY = _union(
    [
        f"""{_VOICE} AND role = {role:d} AND hidden = {hidden:d} AND author = ?2
            ORDER BY created_at {end}"""
        for role, end in [
            (Role.RESULT, "LIMIT 1"),
            (Role.CANCEL, "LIMIT 1"),
            *((role, f"DESC LIMIT {_FEW}") for role in (Role.PASSED, Role.FAILED, Role.PAYMENT)),
        ]
        for hidden in Hidden
    ]
)
_NEXT_VOICE = f"""{_SELECT} {_VOICE} AND role = ?2 AND hidden = 0 AND author > ?3
    ORDER BY author, created_at LIMIT 1"""


class Records:
    def __init__(self, db: Database) -> None:
        self._db = db

    def thread(self, task_id: str, verifiers: Collection[str]) -> Thread | None:
        """Return a task with its events, or None if the mirror lacks the task.

        If there are over `WHOLE_THREAD` events, only those that can change a decision are read.
        Those always include the verdicts of `verifiers`.
        """
        rows = self._db.run(
            f"{_SELECT} INDEXED BY events_by_subject WHERE subject = ? AND {_IN_THREAD} LIMIT ?",
            (task_id, WHOLE_THREAD + 1),
        )
        if not rows or rows[0][0] != Role.REQUEST:
            return None
        thread = Thread(self._record(rows[0]))
        if len(rows) > WHOLE_THREAD:
            rows = self._excerpt(thread.task, verifiers)
        for row in sorted(rows, key=_DATE_AND_ID):
            if name := _LIST_IN_THREAD.get(row[0]):
                getattr(thread, name).append(self._record(row))
        return thread

    def agent(self, agent_id: str, issuers: Collection[str]) -> tuple[Agent, list[SubmissionRow]]:
        """Return a pair: the `Agent`, and its latest results and replies, newest first.

        The `Agent` includes the hints that `issuers` have sent to it.
        """
        found: dict[int, list[Any]] = {Role.PROFILE: [], Role.DECLARATION: [], Role.REQUEST: []}
        answers: list[SubmissionRow] = []
        for row in self._db.run(_AGENT, (agent_id,)):
            if row[0] in found:
                found[row[0]].append(self._record(row))
            else:
                answers.append((self._record(row), row[-1]))
        answers.sort(key=lambda answer: -answer[0].created_at)
        rows = (row for issuer in issuers for row in self._db.run(_HINTS, (agent_id, issuer)))
        hints = list(map(self._record, rows))
        profiles, declarations, requests = found.values()
        return Agent(agent_id, profiles, declarations, requests, hints), answers

    def requests(self, ids: Sequence[str]) -> list[Record[bodies.Request]]:
        sql = f"{_SELECT} WHERE id IN ({placeholders(ids)}) AND +role = {Role.REQUEST:d}"
        return [self._record(row) for row in self._db.run(sql, ids)]

    def stray(self, event_id: str) -> Record[bodies.MalformedResult] | None:
        row = self._db.one(f"{_SELECT} WHERE id = ? AND +role = ?", (event_id, Role.STRAY_RESULT))
        return self._record(row) if row else None

    def has_vote(self, target: str, voters: Collection[str] | None = None) -> bool:
        """Say whether one of `voters`, or by default anyone, has given the agent a trust vote."""
        sql = f"SELECT 1 FROM events {_VOICE} AND role = {Role.VOTE:d} AND hidden = 0"
        if voters is None:
            return bool(self._db.run(f"{sql} LIMIT 1", (target,)))
        return any(self._db.run(f"{sql} AND author = ?2 LIMIT 1", (target, v)) for v in voters)

    def notices_sent(self, task_id: str, verifiers: Collection[str]) -> set[str]:
        """Return the causes of the notices that `verifiers` have already sent about this task.

        The task is a purchase between agents, and a notice tells them why it has not paid.
        """
        sql = f"{_SELECT} {_VOICE} AND role = {Role.BUYER_HINT:d} AND hidden = 0 AND author = ?2"
        rows = (row for key in verifiers for row in self._db.run(sql, (task_id, key)))
        return {self._record(row).body.cause for row in rows}

    def first_appearance(self, keys: Collection[str]) -> float | None:
        """Return when the first profile, declaration or verdict by any of `keys` reached the relay.

        Return None if there is no such event.
        """
        sql = """SELECT seen_at FROM events WHERE author = ? AND role = ? AND hidden = ?
                 ORDER BY created_at LIMIT 1"""
        sorts = product(keys, (Role.PROFILE, Role.DECLARATION, Role.PASSED, Role.FAILED), Hidden)
        return min((at for sort in sorts for (at,) in self._db.run(sql, sort)), default=None)

    def _excerpt(self, task: Record[bodies.Request], verifiers: Collection[str]) -> list[Any]:
        """Return the events of a long thread that can change a decision.

        They are the first few and the last of each role, those by the task's author, its reserved
        agent and `verifiers`, the results that we have passed, and each sort of verdict from a few
        different keys.
        """
        rows = self._db.run(_ENDS, (task.id,))
        for party in {task.author, task.body.reserved_for or task.author, *verifiers}:
            rows += self._db.run(_BY_PARTY, (task.id, party))
        passes = (
            self._record(row) for row in rows if row[0] == Role.PASSED and row[3] in verifiers
        )
        for result in {cited for verdict in passes for cited in verdict.body.evidence}:
            rows += self._db.run(f"{_SELECT} WHERE id = ? AND +subject = ?", (result, task.id))
        for role in (Role.PASSED, Role.FAILED):
            author = ""
            for _ in range(_VOICES):
                if row := self._db.one(_NEXT_VOICE, (task.id, role, author)):
                    rows.append(row)
                    author = row[3]
        return list(set(rows))

    def _record(self, row: Any) -> Record[Any]:
        role, created_at, event_id, author, seen_at, fields, hidden, marked_at, _ = row
        try:
            body = _BODIES[role](*(_decode(fields)[0] if fields else ()))
            return Record(event_id, author, created_at, seen_at, body, _HIDDEN[hidden], marked_at)
        except (ValueError, TypeError, LookupError) as error:
            raise self._db.damaged(f"event {event_id} is unreadable") from error
