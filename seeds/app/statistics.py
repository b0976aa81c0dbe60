"""Counts the figures that need a scan of the mirror: recent activity, jobs and warnings.

They are counted from the mirror, so they are exact and survive restarts and failovers, which a
counter in memory does not. `StatisticsCounter` keeps the scans off the event loop once the log or
the jobs file is long.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from statistics import median
from typing import NamedTuple

import trio
from attrs import evolve

from seeds.app import figures
from seeds.app.problems import Survey
from seeds.app.status import Counts, Statistics, WindowCounts
from seeds.capabilities.builtin import BUILT_IN
from seeds.core.domain.decisions import Stage
from seeds.core.domain.lanes import Lane
from seeds.core.domain.policy import DAY, HOUR, Service
from seeds.core.domain.reasons import AGENT_REASONS, TASK_REASONS, AgentReason
from seeds.core.logs import described, log
from seeds.core.store.database import Database
from seeds.core.store.mirror import Mirror, ReadView
from seeds.jobs.board import JobBoard
from seeds.market import report as market
from seeds.protocol.bodies import base_capability
from seeds.requester.line import Line
from seeds.requester.reports import NewcomerQueries

WINDOWS = {"hour": HOUR, "day": DAY, "week": 7 * DAY}
SHORT_LOG = 5_000
"""Gives the number of events, or of jobs, up to which counting takes a few milliseconds."""
_REST_FACTOR = 30
_LOST = (
    AgentReason.OUT_OF_ATTEMPTS,
    AgentReason.OUT_OF_TASKS,
    AgentReason.TOO_OLD,
    AgentReason.IGNORED,
)
_UNPAID = [reason for reason in AGENT_REASONS if reason not in (AgentReason.PAID, AgentReason.OURS)]


class Counted(NamedTuple):
    """Holds the counts from one scan of the mirror.

    A long log is scanned in the background, so these are empty until its first scan ends.
    """

    jobs: Counts
    problems: Counts
    statistics: Statistics | None = None


class StatisticsCounter:
    """Counts the statistics on request: at once for a short log, and in a thread for a long one."""

    def __init__(self, read_view: Callable[[], ReadView]) -> None:
        self._read_view, self._latest, self._asked = read_view, Counted({}, {}), trio.Event()

    def latest(self) -> Counted:
        view = self._read_view()
        has_few_jobs = (view.mirror.db.one("SELECT max(rowid) FROM jobs")[0] or 0) <= SHORT_LOG
        if has_few_jobs and view.mirror.events.total() <= SHORT_LOG:
            self._latest = count(view)
            return self._latest
        self._asked.set()
        if has_few_jobs:
            jobs, _ = JobBoard(view.mirror, view.snapshot, view.now).counts()
            return self._latest._replace(jobs=jobs)
        return self._latest

    async def run(self) -> None:
        while True:
            await self._asked.wait()
            self._asked, started = trio.Event(), trio.current_time()
            try:
                self._latest = await trio.to_thread.run_sync(
                    _count_on_own_connection, self._read_view(), abandon_on_cancel=True
                )
            except Exception as error:  # A failed count must not stop the payments.
                self._latest = Counted({}, {})
                log.error("cannot count the statistics", **described(error))
            await trio.sleep(min(_REST_FACTOR * (trio.current_time() - started), 120))


def _count_on_own_connection(view: ReadView) -> Counted:
    with closing(Database(view.mirror.db.path)) as db, db.transaction():
        return count(evolve(view, mirror=Mirror(db)))


def count(view: ReadView) -> Counted:
    survey, policy = Survey(view), view.snapshot.policy
    problems = {name: len(found) for name, found in survey.warnings().items()}
    if Service.REQUESTER not in view.services:
        return Counted(survey.jobs, problems)
    holdings, purchases = market.holdings(view), market.purchases(view, view.now - WINDOWS["week"])
    known = {*BUILT_IN, *policy.capabilities}
    statistics = Statistics(
        windows={name: _window(view, view.now - span) for name, span in WINDOWS.items()},
        last_payment=NewcomerQueries(view.mirror.db, policy.issuers).last_payment(),
        oldest_unjudged=max(figures.awaiting_verdict(view).values(), default=0),
        newcomers_trading=market.queries(view).newcomers_trading(),
        debt=holdings.debt,
        largest_share=holdings.largest_share,
        failed_purchases=purchases.failed,
        unjudged_purchases={r.value: purchases.unjudged.get(r, 0) for r in TASK_REASONS},
        unanswered_purchases=_by_known_name(purchases.unanswered, known),
        expired_purchases=_by_known_name(purchases.expired, known),
        stalled_jobs=survey.stalled_jobs,
    )
    return Counted(survey.jobs, problems, statistics)


def _window(view: ReadView, since: float) -> WindowCounts:
    mirror, issuers = view.mirror, view.snapshot.policy.issuers
    newcomers = NewcomerQueries(mirror.db, issuers)
    waits = Line(mirror, view.snapshot, view.now).waits()
    joined, lost, unpaid = 0, 0, Counter[str]()
    for stage, reason, lane, agents in newcomers.arrivals(since):
        unpaid[reason if lane is None else waits.get(Lane(lane), reason)] += agents
        if stage >= Stage.ELIGIBLE:
            joined += agents
            lost += agents if reason in _LOST else 0
    payments = newcomers.payments(since)
    # A payment is dated in whole seconds, so the sign-up is rounded down to match.
    waited = [max(paid_at - int(start), 0) for paid_at, start in payments if start is not None]
    return WindowCounts(
        joined=joined,
        paid=len(payments),
        lost=lost,
        returned=newcomers.returned(since),
        unpaid={reason.value: unpaid[reason] for reason in _UNPAID},
        median_time_to_credit=median(waited) if waited else None,
        longest_time_to_credit=max(waited, default=None),
        stolen=len(mirror.ledger.thefts(issuers, since)),
        issued=sum(market.queries(view).issued_by_type(since).values()),
        **market.queries(view).totals(since)._asdict(),
    )


def _by_known_name(counts: dict[str, int], known: set[str]) -> dict[str, int]:
    """Sum `counts` by base capability, with every one that is not in `known` under `other`.

    Strangers choose those names, and each would otherwise add a Prometheus series.
    """
    folded = dict.fromkeys([*sorted(known), "other"], 0)
    for name, tasks in counts.items():
        folded[base if (base := base_capability(name)) in known else "other"] += tasks
    return folded
