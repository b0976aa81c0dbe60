"""Lists what needs the operator. `status`, `doctor` and the gauges all draw on this one list.

`failures` says why a process is not doing its work, and makes `status` and `doctor` exit with 1.
Everything else is a warning, which leaves `/readyz` and the exit status alone. To add a warning,
write a method of `Survey` and name it in `Survey.warnings`. Both commands then show the warning,
and the `problems` gauge counts it under that name.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from attrs import frozen

from seeds.app import figures
from seeds.core.domain.lanes import Lane
from seeds.core.domain.policy import DAY, Service
from seeds.core.domain.reasons import BLOCKED_REASONS, LINE_REASONS, AgentReason, BlockedReason
from seeds.core.store.mirror import ReadView
from seeds.jobs.assignment import JobReason
from seeds.jobs.board import JobBoard
from seeds.requester.line import Line
from seeds.wording import short, some, span

_BLOCKS = tuple(reason for reason in BLOCKED_REASONS if reason is not BlockedReason.PLUGIN_BUSY)
_WAITS = tuple(reason for reason in LINE_REASONS if reason is not AgentReason.PAUSED)
_CEILINGS = (AgentReason.HOURLY_BUDGET, AgentReason.DAILY_BUDGET, AgentReason.MAX_SUPPLY)
_STALLS = (
    *(JobReason.MAX_SUPPLY, JobReason.AWAITING_REVIEW, JobReason.AGENTS_PASSED_OVER),
    *(JobReason.NOBODY_LEFT, JobReason.NO_PROVIDER),
)
"""Lists the reasons that mark a job as stalled: no busy agent could take the job next.

Each job has a reason of its own, so the flow of other jobs hides no stall. The remaining reasons
pass by themselves, apart from a pause, which has its own warning and alert.
"""
_KEYS_NAMED, _THEFTS_TO_NAME = 5, 2
_VERDICT_WITHIN, _OLD_SWEEP, _LONG_WAIT = 120, 300, 600

JOBS_FILE_FIX = "Correct the file, and run reload. Until then no new job is offered."
MODEL_FIX = (
    "Run model as the services' user, or set verifier.model to a folder that holds it. "
    "Until then, buyers judge their own translations."
)

_Found = Iterator[tuple[str, str]]
"""Yields a pair of texts for each warning: what is wrong, and how to mend it."""


@frozen
class Check:
    """Holds one line of a health report: its subject, what was found, and any fix."""

    name: str
    result: Literal["ok", "skip", "warn", "fail"]
    found: str
    fix: str = ""


def failures(status: Mapping[str, Any]) -> Iterator[str]:
    """Yield each reason why a process is not ready or not safe, given its `/status` JSON."""
    yield from status["problems"]
    for name, service in status["services"].items():
        if service["duplicate_instance"]:
            yield f"another process is signing with the {name}'s key"
    if status["standby"] and status["standby"]["problem"]:
        yield status["standby"]["problem"]


def log_warnings(status: Mapping[str, Any]) -> Iterator[Check]:
    """Warn of missing events in a process's copy of the log, or of an old last sweep.

    Only the process's `/status` tells of these.
    """
    relay = status["relay"]
    if missing := relay["missing_events"]:
        yield Check("log", "warn", f"{missing} events cannot be fetched", "Run audit.")
    age = time.time() - relay["clock_skew"] - relay["last_sweep"]
    if status["ready"] and age > _OLD_SWEEP:
        found = f"the last complete sweep was {span(age)} ago"
        yield Check("log", "warn", found, "See SeedsStalled in the runbook.")


class Survey:
    """Finds the warnings for the operator in one process's mirror.

    A survey scans whole tables, so make one for each report.
    """

    def __init__(self, view: ReadView) -> None:
        self._view, self._mirror, self._policy = view, view.mirror, view.snapshot.policy
        self.jobs, waits = JobBoard(view.mirror, view.snapshot, view.now).counts()
        self.stalled_jobs = {reason.value: waits[reason] for reason in _STALLS}

    def warnings(self) -> dict[str, list[Check]]:
        """Return the warnings by name. A name that has nothing to report maps to an empty list."""
        found = {"waiting": self._waiting(), "theft": self._theft(), "issuers": self._issuers()}
        if Service.REQUESTER in self._view.services:
            found |= {"budget": self._budget(), "verdicts": self._verdicts()}
            found |= {"orders": self._orders(), "jobs": self._jobs(), "jobs_file": self._file()}
        if Service.VERIFIER in self._view.services:
            found["model"] = self._model()
        return {name: [Check(name, "warn", *each) for each in found[name]] for name in found}

    def thieves(self) -> list[dict[str, Any]]:
        """List the agents that were first to answer several tasks reserved for others.

        Only the past day counts, and the agent with the most such tasks comes first.
        """
        robbed, found = defaultdict(list), []
        for key, victim in self._mirror.ledger.thefts(self._policy.issuers, self._view.now - DAY):
            robbed[key].append(victim)
        for key, victims in sorted(robbed.items(), key=lambda each: (-len(each[1]), each[0])):
            if len(victims) >= _THEFTS_TO_NAME:
                name = listing.name if (listing := self._mirror.agents.get(key)) else ""
                agents = list(dict.fromkeys(victims))
                found.append({"id": key, "name": name, "tasks": len(victims), "newcomers": agents})
        return found

    def _waiting(self) -> _Found:
        for service in sorted(self._view.services):
            of_agents, counts = service is Service.REQUESTER, figures.reasons(self._view, service)
            for reason in filter(counts.get, (*_WAITS, *_BLOCKS) if of_agents else _BLOCKS):
                listing = f" agents --reason {reason} lists them." if of_agents else ""
                yield f"{counts[reason]} waiting: {reason.meaning}", reason.next_step + listing
            wait = figures.oldest_waiting(self._view, service)
            if wait > _LONG_WAIT and not (of_agents and any(map(counts.get, LINE_REASONS))):
                found = f"the first in the {service}'s line has waited {span(wait)}"
                yield found, "See SeedsBacklogAgeing in the runbook."

    def _theft(self) -> _Found:
        cure = (
            "make it skip tasks whose bootstrap_for tag names another agent. The network's "
            "translator does that once ANP2_ISSUER_AGENT_IDS in its code lists "
            f"{', '.join(sorted(self._policy.issuers))}."
        )
        for thief in self.thieves()[:_KEYS_NAMED]:
            key, name, tasks, victims = thief.values()
            found = f"{short(key)} ({name or 'no name'}) took {tasks} reserved tasks in a day"
            fix = f"{key} is one of your house bots, so {cure}"
            if key not in self._policy.ignore:
                fix = f"If {key} is your own bot, name it in requester.ignore and {cure} "
                fix += "A stranger's bot can only be shut out at the relay."
            fix += " Its victims get new tasks. Run reissue for any that have run out."
            yield f"{found}, from {len(victims)} newcomers: {some(victims)}", fix

    def _issuers(self) -> _Found:
        """Name the other keys that reserve tasks for newcomers, as a second copy of ours would."""
        rows = self._mirror.db.run(
            """SELECT author, count(*) FROM tasks CROSS JOIN events USING (seq)
               WHERE reserved_for IS NOT NULL GROUP BY author ORDER BY count(*) DESC, author"""
        )
        known = self._policy.issuers | self._policy.ignore | {*self._view.snapshot.orders.ignored}
        others = [(key, tasks) for key, tasks in rows if key not in known]
        for key, tasks in others[:_KEYS_NAMED]:
            fix = "If that is a copy of yours, stop it and list its id in requester.former_ids."
            yield f"{key} also issues bootstraps: {tasks} so far", f"{fix} If not, ignore the key."

    def _budget(self) -> _Found:
        """Warn if a limit would make the next newcomer wait, though nobody is waiting yet."""
        line = Line(self._mirror, self._view.snapshot, self._view.now)
        wait = None if line.waits() else line.wait(Lane.FIRST_TASK)
        if wait and wait.reason in _CEILINGS:
            found = f"the next newcomer would wait: {wait.reason.meaning}"
            yield found, "Raise that setting, and run reload."

    def _verdicts(self) -> _Found:
        waits = figures.awaiting_verdict(self._view)
        if agents := [agent for agent, wait in waits.items() if wait > _VERDICT_WITHIN]:
            found = f"answers have had no verdict for {span(_VERDICT_WITHIN)}: {some(agents)}"
            yield found, "See SeedsAnswersUnjudged in the runbook."

    def _orders(self) -> _Found:
        if unsent := len(self._mirror.orders.unsent()):
            found = f"{unsent} apply here, but are not on the log, so no other host knows of them"
            yield found, "The requester sends them when it can. Its log says what is in the way."

    def _jobs(self) -> _Found:
        if self._policy.has_jobs and not self._policy.verifiers:
            found = (
                "the Verifier's id is not known here, so we cannot tell its verdicts from others'"
            )
            yield found, "Put that id in requester.verifiers, and run reload."
        for reason in filter(self.stalled_jobs.get, _STALLS):
            yield f"{self.stalled_jobs[reason]:,} stalled: {reason.meaning}", reason.next_step

    def _file(self) -> _Found:
        if error := self._mirror.db.recall("jobs_file_error"):
            yield error, JOBS_FILE_FIX

    def _model(self) -> _Found:
        if failure := self._mirror.checks.model_failure():
            yield f"the language model is unavailable: {failure}", MODEL_FIX
