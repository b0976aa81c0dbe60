"""The command `audit`, which checks what we published, and our balances against the relay's.

Our events must keep the promises in docs/settlement.md, which `seeds.verifier.promises` tests, and
all balances must sum to zero. Live traffic makes brief differences, so each one is looked at again
before it is reported.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import aclosing, suppress
from typing import Any

import click
import trio
from attrs import asdict

from seeds.capabilities import Assessment
from seeds.capabilities.builtin import BUILT_IN
from seeds.cli import offline, options
from seeds.cli.view import View, open_view, verified
from seeds.core.checks.runner import check_in_hindsight, check_request
from seeds.core.domain.ledger import Origin, Settlement, State, is_history, own_verdicts, postings
from seeds.core.domain.policy import Service
from seeds.core.engine.settlements import Settlements
from seeds.core.metrics import Metrics
from seeds.core.relay.client import PAGE, Query, RelayClient
from seeds.core.relay.responses import RelayError
from seeds.core.store.mirror import ReadView
from seeds.protocol.events import Cause, InvalidEvent, Kind, verify
from seeds.settings.table import Settings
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
_FULL_ID = re.compile(r"\b[0-9a-f]{64}\b")
_FINDINGS_SHOWN = 40


@click.command()
@options.with_settings()
@options.as_json
@options.timeout("How long to spend on the relay's credit endpoint.")
def audit(settings: Settings, as_json: bool, timeout: int) -> None:
    """Check the promises, and our ledger against the relay's."""
    with open_view(settings) as view:
        done = _Audit(view, RelayClient(settings.relay, Metrics()))
        trio.run(done.run, timeout)
    report = {
        "ok": all(finding.history for finding in done.findings),
        "tasks_checked": done.tasks,
        "accounts": len(done.agents),
        "accounts_compared": done.compared,
        "zero_sum": not any(finding.name == "not_zero_sum" for finding in done.findings),
        "findings": [asdict(finding) for finding in done.findings],
        "notes": [*view.notes, *done.notes],
    }
    options.finish(report, _show, as_json)


class _Audit:
    """Carries out one audit, and collects what it finds."""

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
        balances, dates, found = Counter[str](), list[int](), list[Finding]()
        with progress("Reading tasks") as tell:
            for task in self._settlements(mirror.ledger.task_ids()):
                self.tasks += 1
                tell(self.tasks, mirror.events.count(Kind.TASK))
                request = task.thread.task
                if task.pays and task.payee and (paid := request.body.amount):
                    moves = postings(request.author, task.payee, paid, policy.treasury)
                    for agent, change in moves:
                        balances[agent] += change.balance
                if task.origin is Origin.BOOTSTRAP:
                    dates.append(request.created_at)
                found += await self._of_task(task)

        ledger, limits = mirror.ledger, self._view.of(Service.REQUESTER).snapshot.policy
        stored = {agent: ledger.account(agent).balance for agent in {*ledger.agents(), *balances}}
        if total_credit := sum(stored.values()):
            self._add("not_zero_sum", "ledger", f"our balances sum to {amount(total_credit)}")
        for agent in sorted(agent for agent in stored if stored[agent] != balances[agent]):
            self._add("ledger_drift", agent, "its stored balance is not the sum of its tasks")
        supply = ledger.supply(policy.issuers)
        self.findings += promises.of_issuance(sorted(dates), supply, limits, self._state.now)

        self.findings += [finding for finding in found if finding.history]
        if recent := {finding.subject: None for finding in found if not finding.history}:
            await self._look_again()
            for task in self._settlements(recent):
                self.findings += [each for each in await self._of_task(task) if not each.history]

    def _settlements(self, task_ids: Iterable[str]) -> Iterator[Settlement]:
        reader = Settlements(self._state.mirror)
        return filter(None, (reader.settlement(task_id, self._policy) for task_id in task_ids))

    async def _of_task(self, task: Settlement) -> Iterable[Finding]:
        siblings = Settlements(self._state.mirror).siblings(task, self._policy)
        check, now = await self._check(task), self._state.now
        return promises.of_task(task, siblings, check, self._policy, self._verifier_since, now)

    async def _check(self, task: Settlement) -> Assessment | None:
        """Return the check's finding on a recent result that our Verifier passed.

        If no stored finding supports the pass, a built-in check is run again on content fetched
        from the relay. Return None if the task has no such result, or no finding can be had.
        """
        is_ours = task.state is State.PASSED and own_verdicts(task, self._policy)
        if task.result is None or not is_ours or is_history(task, self._state.now):
            return None
        check, name = self._state.mirror.checks.of(task.result.id), task.thread.task.body.checked_as
        if (check and (check.passed or not check.sure)) or name not in BUILT_IN:
            return check
        try:
            if self._can_fetch:
                asked = verify(await self._client.event(task.id)).content
                answered = verify(await self._client.event(task.result.id)).content
                return check_in_hindsight(name, check_request(task, asked, answered, self._policy))
        except InvalidEvent:
            pass
        except RelayError:  # The comparison of ledgers reports a relay that is down.
            self._can_fetch = False
            self.notes.append("The relay did not answer, so not every pass was checked again.")
        return None

    async def _compare_ledgers(self, seconds: int) -> None:
        """Compare our accounts with the relay's for up to `seconds`.

        The keys that issue our tasks and the relay's fee account go first. A difference or a
        failing endpoint is added to `findings`, and a second failed request ends the comparison.
        """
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
            ledger, now = self._state.mirror.ledger, self._state.now
            account, locked = ledger.account(agent), ledger.locked_on_the_relay(agent, now)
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
        """Return a likely reason why the relay's credit endpoint fails.

        The newest tasks are searched for one with a deadline that breaks the endpoint.
        """
        with suppress(RelayError):
            page = await self._client.page(Query([Kind.TASK], 0, 2**53), PAGE)
            for task in verified(page.rest):
                if _BREAKS_THE_RELAY.search(task.content):
                    return f"Task {task.id} is of a kind that breaks it. {_NOT_NEEDED}"
        return f"A long log or one odd event is enough to break it. {_NOT_NEEDED}"

    async def _look_again(self, after: float = _SETTLE) -> None:
        await trio.sleep(after)
        if self._view.is_copy:
            self._view.close()
            await offline.catch_up(self._view.settings, self._view.files)
        self._view.reopen()

    def _add(self, name: str, subject: str, detail: str) -> None:
        self.findings.append(Finding(name, subject, detail))


def _show(report: dict[str, Any]) -> None:
    for note in report["notes"]:
        say(note, "yellow")
    findings = sorted(report["findings"], key=lambda finding: finding["history"])
    table(map(_row, findings[:_FINDINGS_SHOWN]))
    if len(findings) > _FINDINGS_SHOWN:
        say(f"and {len(findings) - _FINDINGS_SHOWN} more, which --json lists")
    compared = f"{report['accounts_compared']} of {report['accounts']} accounts"
    say(f"Checked {report['tasks_checked']} tasks, and {compared} against the relay.")
    say("Balances sum to zero." if report["zero_sum"] else "Balances do not sum to zero.")
    say(*(("Clean.", "bold green") if report["ok"] else ("Not clean.", "bold red")))


def _row(finding: dict[str, Any]) -> tuple[object, ...]:
    text = _FULL_ID.sub(lambda found: short(found[0]), f"{finding['subject']}: {finding['text']}")
    style, age = ("dim", "history") if finding["history"] else ("red", "")
    return Styled(finding["name"], style), text, age
