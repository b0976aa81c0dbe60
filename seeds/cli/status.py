"""Defines `status`, which shows the services and the economy on one screen.

Each running process answers for itself at `/status`. The economy's figures and the warnings are
read from the mirror, so they are fresh. When no service is running, they are read from a temporary
copy of the mirror. The report is a dictionary because `--json` prints it as it stands.
"""

import json
import signal
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from typing import Any

import click
from attrs import asdict

from seeds.app import figures, problems
from seeds.cli import options
from seeds.cli.printing import OF_AGENTS, OF_TASKS, tally
from seeds.cli.processes import Processes, lock_holders, running, stopped
from seeds.cli.view import View, beside_services, open_view
from seeds.core.domain.policy import Service
from seeds.core.domain.reasons import AgentReason
from seeds.core.store.folder import StateFolder
from seeds.errors import Fatal
from seeds.settings.table import Settings
from seeds.terminal import Styled, say, table, write
from seeds.wording import amount, short, span

Report = dict[str, Any]

_STAGES = {"issued": "given a task", "returned": "came back"}
_REFRESH_EVERY = 2


@click.command()
@options.with_settings()
@options.as_json
@click.option("--watch", is_flag=True, help=f"Refresh every {_REFRESH_EVERY} s, until Ctrl-C.")
def status(settings: Settings, as_json: bool, watch: bool) -> None:
    """Show the services and the economy on one screen.

    Exit 1 unless they are running and ready.
    """
    with closing(reports(settings)) as updates:
        if not watch:
            options.finish(next(updates), _show, as_json)
        # SIGTERM acts as Ctrl-C does, so that any temporary copy of the log is removed.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            for report in updates:
                if as_json:
                    write(json.dumps(report) + "\n")
                else:
                    click.clear()
                    _show(report)
                    say(f"At {time.strftime('%H:%M:%S')}. Ctrl-C stops.", "dim")
                time.sleep(_REFRESH_EVERY)


def reports(settings: Settings) -> Generator[Report]:
    """Yield a fresh report each time that one is asked for."""
    down = {"ok": False, "ready": False, "services": {}}
    while True:
        if processes := running(StateFolder(settings.state_dir)):
            yield of_processes(settings, processes)
            continue
        try:
            with open_view(settings) as view:  # One copy of the log serves until a service starts.
                yield down | {"problems": [*view.notes]} | _figures(view)
                while view.is_copy and not lock_holders(view.folder):
                    view.refresh()
                    yield down | {"problems": [*view.notes]} | _figures(view)
        except Fatal as error:
            if error.exit_status != 1:
                raise
            note = f"No service is running in {settings.state_dir}."
            yield down | {"problems": [note, str(error)]}


def of_processes(settings: Settings, processes: Processes) -> Report:
    """Join each running process's `/status` and the mirror's figures into one report."""
    answers = list(filter(None, processes.values()))
    absent = [f"no answer from {p.listen}" for p, answer in processes.items() if not answer]
    absent += stopped(StateFolder(settings.state_dir))
    failures = dict.fromkeys([*absent, *(why for a in answers for why in problems.failures(a))])
    report: Report = {"reasons": {}, "thieves": [], "undecided": 0, "warnings": []}
    if answers and (view := beside_services(settings, processes)):
        with closing(view):
            report = answers[0] | _figures(view)  # The requester's answer comes first.
        report["warnings"] += [asdict(each) for a in answers for each in problems.log_warnings(a)]
    return report | {
        "ok": not failures,
        "ready": not absent and all(answer["ready"] for answer in answers),
        "problems": [*failures],
        "services": {name: s for answer in answers for name, s in answer["services"].items()},
    }


def _figures(view: View) -> Report:
    state, here = view.of(Service.REQUESTER), [s for s in Service if s in view.of(s).services]
    mirrors = {view.of(service).services: view.of(service) for service in here}
    credit, surveys = figures.credit(state), [*map(problems.Survey, mirrors.values())]
    warnings = (each for s in surveys for found in s.warnings().values() for each in found)
    return {
        "credit": asdict(credit) | {"treasury": amount(credit.treasury)},
        "issuance": asdict(figures.issuance(state)) if Service.REQUESTER in here else None,
        "reasons": {service.value: figures.reasons(view.of(service), service) for service in here},
        "jobs": surveys[0].jobs,
        "thieves": surveys[0].thieves(),
        "undecided": state.mirror.items.undecided(),
        "warnings": [asdict(each) for each in dict.fromkeys(warnings)],
    }


def _show(report: Report) -> None:
    if report["ok"]:
        say(f"anp2-seeds {report['version']} is ready", "bold green")
    for problem in report["problems"]:
        say(problem, "bold red")
    rows = [*_process_rows(report), *(_economy_rows(report) if "credit" in report else ())]
    table((Styled(name, "bold"), value) for name, value in rows)
    if report.get("warnings"):
        say("doctor says how to mend each warning.", "dim")


def _process_rows(report: Report) -> Iterator[tuple[str, object]]:
    if relay := report.get("relay"):
        feed = "stream open" if relay["stream_connected"] else "no stream, so polling"
        events = f"{relay['mirror_events']} events"
        if not report["ready"] and relay["relay_events"]:
            events += f" of at most {relay['relay_events']}"
        yield "Relay", f"{relay['url']}: {feed}, {events}"
    if standby := report.get("standby"):
        role = "leader" if report["leader"] else f"standby to {standby['holder'] or 'nobody'}"
        yield "Lease", f"{standby['lease']}: {role}"
    for name, service in report["services"].items():
        used = f"{service['quota_used']} of {service['quota_limit']} events this minute"
        if service["outbox"]:
            used += f", {service['outbox']} still to send"
        if service["oldest_waiting"]:
            used += f", longest wait {span(service['oldest_waiting'])}"
        yield name.capitalize(), f"{short(service['id'])}: {used}"


def _economy_rows(report: Report) -> Iterator[tuple[str, object]]:
    credit, reasons = report["credit"], report["reasons"]
    ceiling = "" if credit["max_supply"] is None else f" of at most {credit['max_supply']}"
    rest = f"{credit['locked']} promised in open tasks, {credit['treasury']} in the treasury"
    yield "Credit", f"{credit['supply']} paid out{ceiling}, {rest}"
    if issuance := report["issuance"]:
        used, limit = issuance["budget_used"], issuance["budget_limit"]
        budget = ", ".join(f"{used[w]} of {limit[w]} tasks in the past {w}" for w in used)
        yield "Budget", Styled(f"PAUSED, {budget}", "yellow") if issuance["paused"] else budget
        if crowd := issuance["crowd"]:
            bits = issuance["bits_to_pass"]
            yield "Crowd", f"{crowd} in line" + (f"; {bits} bits of work pass them" if bits else "")
        stages = (f"{count} {_STAGES.get(s, s)}" for s, count in issuance["funnel"].items())
        yield "Newcomers", " > ".join(stages)
        if jobs := tally(report["jobs"], {"review": "in review"}):
            yield "Jobs", jobs
        agents = reasons[Service.REQUESTER] | {AgentReason.OURS: 0}
        yield "Agents", tally(agents, OF_AGENTS) or "none"
    if Service.VERIFIER in reasons:
        yield "Tasks", tally(reasons[Service.VERIFIER], OF_TASKS) or "none"
    if report["undecided"]:
        yield "Working", f"agents and tasks yet to be looked at: {report['undecided']}"
    for warning in report["warnings"]:
        yield warning["name"].replace("_", " ").capitalize(), Styled(warning["found"], "yellow")
