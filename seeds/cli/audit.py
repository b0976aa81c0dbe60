"""`audit`: the promises and the zero sum from our mirror, then our ledger against the relay's.

Live traffic makes passing differences, so each one is looked at again before it is reported.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import aclosing, suppress
from typing import Any

import trio
from attrs import asdict, evolve
from rich.console import Console
from rich.progress import Progress

from seeds.cli.terminal import amount, say, short, table, text
from seeds.cli.view import View, open_view
from seeds.economy import promises
from seeds.economy.ledger import postings
from seeds.economy.outcomes import Service
from seeds.economy.promises import Finding
from seeds.monitoring.metrics import Metrics
from seeds.protocol.events import Kind
from seeds.protocol.requests import Cause
from seeds.relay.client import RelayClient, RelayError
from seeds.services.inquiry import Inquiry
from seeds.settings import Settings

_SETTLE = 1.0
_LOOKS = 3
_FAILURES_BEFORE_GIVING_UP = 2
_RELAY_LEDGER_KINDS = (Kind.TASK, Kind.ACCEPT, Kind.RESULT, Kind.VERDICT, Kind.CANCEL)
_RELAY_LEDGER_CEILING = 100_000
_BREAKS_THE_RELAY = re.compile(r'"deadline_unix"\s*:\s*(NaN|-?Infinity|-?\d+e\d{3})')
_FINDINGS_SHOWN = 40


async def gather(settings: Settings, seconds: int) -> dict[str, Any]:
    stderr = Console(stderr=True)
    client = RelayClient(settings.relay, Metrics())
    async with aclosing(client), open_view(settings) as view:
        with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
            audit = _Audit(view, client, progress)
            await audit.check_promises()
            await audit.compare_ledgers(seconds)
    return {
        "ok": all(finding.history for finding in audit.findings),
        "tasks_checked": audit.tasks,
        "accounts": len(audit.agents),
        "accounts_compared": audit.compared,
        "zero_sum": not any(finding.name == "not_zero_sum" for finding in audit.findings),
        "findings": [asdict(finding) for finding in audit.findings],
        "notes": view.notes,
    }


class _Audit:
    def __init__(self, view: View, client: RelayClient, progress: Progress) -> None:
        self._view, self._client, self._progress = view, client, progress
        self._mirror = view.of(Service.VERIFIER).mirror
        self._inquiry = Inquiry(self._mirror)
        # The loosest check, since the strictness may have been another when we passed a task.
        self._inquiry.policy = evolve(self._mirror.policy, strictness="structural")
        self.findings: list[Finding] = []
        self.tasks = self.compared = 0
        policy = self._mirror.policy
        first = [*sorted(policy.issuers), policy.treasury]
        self.agents = list(dict.fromkeys(first + self._mirror.books.agents()))

    async def check_promises(self) -> None:
        books, policy = self._mirror.books, self._mirror.policy
        balances: Counter[str] = Counter()
        dates: list[int] = []
        found: list[Finding] = []
        total = self._mirror.log.count(Kind.TASK)
        for task_id in self._progress.track(books.task_ids(), total, description="Reading tasks"):
            task = self._inquiry.settlement(task_id)
            assert task is not None
            self.tasks += 1
            request = task.thread.task
            if task.pays and task.payee and request.body.amount:
                moves = postings(request.author, task.payee, request.body.amount, policy.treasury)
                for agent, change in moves:
                    balances[agent] += change.balance
            if books.newcomer_of(task_id)[1]:
                dates.append(request.created_at)
            found += self._of_tasks([task_id])

        stored = {agent: books.account(agent).balance for agent in {*books.agents(), *balances}}
        if total_credit := sum(stored.values()):
            self._add("not_zero_sum", "ledger", f"our balances sum to {amount(total_credit)}")
        for agent in sorted(agent for agent in stored if stored[agent] != balances[agent]):
            self._add("ledger_drift", agent, "its stored balance is not the sum of its tasks")
        own = self._view.of(Service.REQUESTER).policy
        self.findings += promises.of_issuance(sorted(dates), books.supply(), own, self._view.now)

        self.findings += [finding for finding in found if finding.history]
        if recent := {finding.subject: None for finding in found if not finding.history}:
            await self._look_again()
            self.findings += [f for f in self._of_tasks(recent) if not f.history]

    def _of_tasks(self, task_ids: Iterable[str]) -> Iterator[Finding]:
        inquiry = self._inquiry
        for task in filter(None, map(inquiry.settlement, task_ids)):
            newcomer = self._mirror.books.newcomer_of(task.id)[1]
            siblings = inquiry.bootstraps(newcomer) if newcomer else ()
            check = inquiry.check(task) if task.result and task.verdicts else None
            yield from promises.of_task(task, siblings, check, inquiry.policy, self._view.now)

    async def compare_ledgers(self, seconds: int) -> None:
        """The endpoint takes seconds an account on a long log, so the issuers and treasury lead."""
        failures: list[RelayError] = []
        with trio.move_on_after(seconds):
            for agent in self._progress.track(self.agents, description="Asking the relay"):
                try:
                    await self._compare(agent, seconds)
                    self.compared += 1
                except RelayError as error:
                    failures.append(error)
                    if len(failures) == _FAILURES_BEFORE_GIVING_UP:
                        break
        if failures or not self.compared:
            trouble = str(failures[0]) if failures else f"no answer in {seconds} s"
            shut_out = failures and failures[0].cause in (Cause.UNREACHABLE, Cause.FORBIDDEN)
            advice = "doctor says how to reach the relay." if shut_out else self._why_broken()
            self._add("credit_endpoint", self._client.url, f"{trouble}. {advice}")
        elif self.compared < len(self.agents):
            self._view.notes.append("Time ran out. A longer --timeout compares more accounts.")

    async def _compare(self, agent: str, seconds: int) -> None:
        books = self._mirror.books
        for look in range(_LOOKS):
            if look:
                await self._look_again(_SETTLE * (look - 1))
            theirs = await self._client.get_json(f"agents/{agent}/credit", seconds + 1)
            account, locked = books.account(agent), books.locked([agent], self._view.now)
            ours = {
                "balance": account.balance,
                "locked": locked,
                "available": account.balance - locked,
                "verified_provider_tasks": account.verified_tasks,
            }
            differences = [
                f"{name} is {amount(value)} here and {str(theirs.get(name))[:40]} at the relay"
                for name, value in ours.items()
                if theirs.get(name) != value
            ]
            if not differences or (look and self._known_cause(agent)):
                break
        if differences:
            cause = self._known_cause(agent) or "The cause is unknown; is the traffic heavy?"
            self._add("ledger_differs", agent, f"{'; '.join(differences)}. {cause}")

    def _known_cause(self, agent: str) -> str | None:
        log = self._mirror.log
        if sum(map(log.count, _RELAY_LEDGER_KINDS)) >= _RELAY_LEDGER_CEILING:
            return "The relay's ledger reads only the newest 100,000 task events."
        if any(map(log.rejected, _RELAY_LEDGER_KINDS)):
            return "The relay counts task events whose signatures do not verify."
        if any(gap > 0 for gap in self._mirror.db.recall("gaps", {}).values()):
            return "The relay holds events that cannot be fetched."
        if agent == self._mirror.policy.treasury and not self.findings:
            return "Is relay.treasury the relay's fee account?"
        return None

    def _why_broken(self) -> str:
        for task_id in self._mirror.books.task_ids():
            if _BREAKS_THE_RELAY.search(self._mirror.log.content(task_id)):
                return f"Task {task_id} is of a kind that breaks it. The services do not need it."
        return "A long log or one odd event is enough to break it. The services do not need it."

    async def _look_again(self, after: float = _SETTLE) -> None:
        await trio.sleep(after)
        with suppress(RelayError):  # the comparison reports a relay that is down
            await self._view.refresh()

    def _add(self, name: str, subject: str, detail: str) -> None:
        self.findings.append(Finding(name, subject, detail))


def show(audit: dict[str, Any]) -> None:
    for note in audit["notes"]:
        say(note, "yellow")
    findings = sorted(audit["findings"], key=lambda finding: finding["history"])
    if findings:
        table(
            (
                text(f["name"], "dim" if f["history"] else "red"),
                re.sub(r"\b[0-9a-f]{64}\b", lambda m: short(m[0]), f"{f['subject']}: {f['text']}"),
                "history" * f["history"],
            )
            for f in findings[:_FINDINGS_SHOWN]
        )
    if len(findings) > _FINDINGS_SHOWN:
        say(f"and {len(findings) - _FINDINGS_SHOWN} more, which --json lists")
    compared = f"{audit['accounts_compared']} of {audit['accounts']} accounts"
    zero_sum = "sum to zero" if audit["zero_sum"] else "do not sum to zero"
    say(f"Checked {audit['tasks_checked']} tasks, and {compared} against the relay.")
    say(f"Balances {zero_sum}.")
    say(*(("Clean.", "bold green") if audit["ok"] else ("Not clean.", "bold red")))
