"""Carry out `audit`: check the promises and the zero sum, then our ledger against the relay's.

Live traffic makes passing differences, so each one is looked at again before it is reported.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import aclosing, suppress
from typing import Any

import click
import trio
from attrs import asdict

from seeds.capabilities import Assessment
from seeds.capabilities.builtin import BUILT_IN
from seeds.cli import offline, options
from seeds.cli.view import View, open_view
from seeds.core.checks.runner import check_in_hindsight, check_request
from seeds.core.domain.ledger import Origin, Settlement, State, is_history, own_verdicts, postings
from seeds.core.domain.policy import Service
from seeds.core.engine.settlements import Settlements
from seeds.core.metrics import Metrics
from seeds.core.relay.client import PAGE, Query, RelayClient
from seeds.core.relay.responses import RelayError
from seeds.core.store.mirror import ReadView
from seeds.protocol.events import Cause, InvalidEvent, Kind, verify
from seeds.settings import Settings
from seeds.terminal import Styled, progress, say, table
from seeds.verifier import promises
from seeds.verifier.promises import Finding
from seeds.wording import amount, short

_SETTLE = 1.0
_LOOKS = 3
_NOT_NEEDED = "The services do not need it."
_FAILURES_BEFORE_GIVING_UP = 2
_RELAY_LEDGER_KINDS = (Kind.TASK, Kind.ACCEPT, Kind.RESULT, Kind.VERDICT, Kind.CANCEL)
_RELAY_LEDGER_CEILING = 100_000
_BREAKS_THE_RELAY = re.compile(r'"deadline_unix"\s*:\s*(NaN|-?Infinity|-?\d+e\d{3})')
_FINDINGS_SHOWN = 40


def _gather(settings: Settings, seconds: int) -> dict[str, Any]:
    with open_view(settings) as view:
        audit = _Audit(view, RelayClient(settings.relay, Metrics()))
        trio.run(audit.run, seconds)
    return {
        "ok": all(finding.history for finding in audit.findings),
        "tasks_checked": audit.tasks,
        "accounts": len(audit.agents),
        "accounts_compared": audit.compared,
        "zero_sum": not any(finding.name == "not_zero_sum" for finding in audit.findings),
        "findings": [asdict(finding) for finding in audit.findings],
        "notes": [*view.notes, *audit.notes],
    }


class _Audit:
    def __init__(self, view: View, client: RelayClient) -> None:
        self._view, self._client = view, client
        self.findings: list[Finding] = []
        self.notes: list[str] = []
        self.tasks = self.compared = 0
        self._policy = policy = self._state.snapshot.policy
        self._verifier_since = self._state.mirror.records.first_appearance(policy.verifiers) or 0
        self._can_fetch = True
        first = [*sorted(policy.issuers), policy.treasury]
        self.agents = list(dict.fromkeys(first + self._state.mirror.ledger.agents()))

    @property
    def _state(self) -> ReadView:
        return self._view.of(Service.VERIFIER)

    async def run(self, seconds: int) -> None:
        async with aclosing(self._client):
            await self._check_promises()
            await self._compare_ledgers(seconds)

    async def _check_promises(self) -> None:
        mirror, policy = self._state.mirror, self._policy
        ledger, settlements = mirror.ledger, Settlements(mirror)
        balances: Counter[str] = Counter()
        dates: list[int] = []
        found: list[Finding] = []
        with progress("Reading tasks") as tell:
            for task in filter(
                None, (settlements.settlement(id_, policy) for id_ in ledger.task_ids())
            ):
                self.tasks += 1
                tell(self.tasks, mirror.events.count(Kind.TASK))
                request, siblings = task.thread.task, settlements.siblings(task, policy)
                if task.pays and task.payee and request.body.amount:
                    moves = postings(
                        request.author, task.payee, request.body.amount, policy.treasury
                    )
                    for agent, change in moves:
                        balances[agent] += change.balance
                if task.origin is Origin.BOOTSTRAP:
                    dates.append(request.created_at)
                found += await self._of_task(task, siblings)

        stored = {agent: ledger.account(agent).balance for agent in {*ledger.agents(), *balances}}
        if total_credit := sum(stored.values()):
            self._add("not_zero_sum", "ledger", f"our balances sum to {amount(total_credit)}")
        for agent in sorted(agent for agent in stored if stored[agent] != balances[agent]):
            self._add("ledger_drift", agent, "its stored balance is not the sum of its tasks")
        own, supply = (
            self._view.of(Service.REQUESTER).snapshot.policy,
            ledger.supply(policy.issuers),
        )
        self.findings += promises.of_issuance(sorted(dates), supply, own, self._state.now)

        self.findings += [finding for finding in found if finding.history]
        if recent := {finding.subject: None for finding in found if not finding.history}:
            await self._look_again()
            settlements = Settlements(self._state.mirror)
            for task in filter(None, (settlements.settlement(id_, policy) for id_ in recent)):
                again = await self._of_task(task, settlements.siblings(task, policy))
                self.findings += [finding for finding in again if not finding.history]

    async def _of_task(self, task: Settlement, siblings: Sequence[Settlement]) -> list[Finding]:
        check, now = await self._check(task), self._state.now
        return list(
            promises.of_task(task, siblings, check, self._policy, self._verifier_since, now)
        )

    async def _check(self, task: Settlement) -> Assessment | None:
        """Check again a recent result that we passed, fetching its content from the relay."""
        is_ours = task.state is State.PASSED and own_verdicts(task, self._policy)
        if task.result is None or not is_ours or is_history(task, self._state.now):
            return None
        check = self._state.mirror.checks.of(task.result.id)
        if (
            check and (check.passed or not check.sure)
        ) or task.thread.task.body.checked_as not in BUILT_IN:
            return check
        try:
            if self._can_fetch:
                asked, answered = [
                    verify(await self._client.event(e)) for e in (task.id, task.result.id)
                ]
                request = check_request(task, asked.content, answered.content, self._policy)
                return check_in_hindsight(task.thread.task.body.checked_as, request)
        except InvalidEvent:
            pass
        except RelayError:  # The comparison of ledgers reports a relay that is down.
            self._can_fetch = False
            self.notes.append("The relay did not answer, so not every pass was checked again.")
        return None

    async def _compare_ledgers(self, seconds: int) -> None:
        """Compare accounts until time runs out, starting with the issuers and the treasury."""
        failures: list[RelayError] = []
        with trio.move_on_after(seconds), progress("Asking the relay") as tell:
            for agent in self.agents:
                tell(self.compared, len(self.agents))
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
            advice = "doctor says how to reach the relay." if shut_out else await self._why_broken()
            self._add("credit_endpoint", self._client.url, f"{trouble}. {advice}")
        elif self.compared < len(self.agents):
            self.notes.append("Time ran out. A longer --timeout compares more accounts.")

    async def _compare(self, agent: str, seconds: int) -> None:
        for look in range(_LOOKS):
            if look:
                await self._look_again(_SETTLE * (look - 1))
            theirs = await self._client.get_json(f"agents/{agent}/credit", seconds + 1)
            ledger = self._state.mirror.ledger
            account, locked = (
                ledger.account(agent),
                ledger.locked_on_the_relay(agent, self._state.now),
            )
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
        mirror = self._state.mirror
        if sum(map(mirror.events.count, _RELAY_LEDGER_KINDS)) >= _RELAY_LEDGER_CEILING:
            return "The relay's ledger reads only the newest 100,000 task events."
        if any(map(mirror.events.rejected, _RELAY_LEDGER_KINDS)):
            return "The relay counts task events whose signatures do not verify."
        if any(gap > 0 for gap in mirror.db.recall("gaps", {}).values()):
            return "The relay holds events that cannot be fetched."
        if agent == self._policy.treasury and not self.findings:
            return "Is relay.treasury the relay's fee account?"
        return None

    async def _why_broken(self) -> str:
        """Look among the newest tasks for one that breaks the relay's credit endpoint."""
        with suppress(RelayError):
            for task in (await self._client.page(Query([Kind.TASK], 0, 2**53), PAGE)).rest:
                with suppress(InvalidEvent):
                    if _BREAKS_THE_RELAY.search(verify(task).content):
                        return f"Task {task['id']} is of a kind that breaks it. {_NOT_NEEDED}"
        return f"A long log or one odd event is enough to break it. {_NOT_NEEDED}"

    async def _look_again(self, after: float = _SETTLE) -> None:
        await trio.sleep(after)
        if self._view.is_copy:
            self._view.close()
            await offline.catch_up(self._view.settings, self._view.files)
        self._view.reopen()

    def _add(self, name: str, subject: str, detail: str) -> None:
        self.findings.append(Finding(name, subject, detail))


@click.command()
@options.with_settings()
@options.as_json
@options.timeout("How long to spend on the relay's credit endpoint.")
def audit(settings: Settings, as_json: bool, timeout: int) -> None:
    """Check the promises, and our ledger against the relay's."""

    options.finish(_gather(settings, timeout), show_audit, as_json)


def show_audit(audit: dict[str, Any]) -> None:
    for note in audit["notes"]:
        say(note, "yellow")
    findings = sorted(audit["findings"], key=lambda finding: finding["history"])
    if findings:
        table(
            (
                Styled(f["name"], "dim" if f["history"] else "red"),
                re.sub(r"\b[0-9a-f]{64}\b", lambda m: short(m[0]), f"{f['subject']}: {f['text']}"),
                "history" if f["history"] else "",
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
