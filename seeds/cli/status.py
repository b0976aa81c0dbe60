"""Print what `status`, `config`, `keys`, `reload` and a dry run found."""

import json
import signal
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from typing import Any

import click
from attrs import asdict

from seeds.app import figures
from seeds.cli import options
from seeds.cli.printing import OF_AGENTS, OF_TASKS, tally
from seeds.cli.processes import Processes, lock_holders, running, stopped
from seeds.cli.view import View, beside_services, open_view
from seeds.core.domain.policy import Service
from seeds.core.domain.reasons import AgentReason
from seeds.core.store.folder import StateFolder
from seeds.errors import Fatal
from seeds.settings import Settings
from seeds.terminal import Styled, say, table, write
from seeds.wording import amount, short, some, span

_THIEVES_SHOWN = 5
_STAGES = {"issued": "given a task", "returned": "came back"}

_REFRESH_EVERY = 2


def show_status(status: dict[str, Any]) -> None:
    if status["ok"]:
        say(f"anp2-seeds {status['version']} is ready", "bold green")
    for problem in status["problems"]:
        say(problem, "bold red")
    rows = [*_processes(status), *_economy(status)]
    for name, counts in status.get("reasons", {}).items():
        if name == Service.REQUESTER:
            rows.append(("Agents", tally(counts | {AgentReason.OURS: 0}, OF_AGENTS) or "none"))
        else:
            rows.append(("Tasks", tally(counts, OF_TASKS) or "none"))
    if undecided := status.get("undecided"):
        rows.append(("Working", f"agents and tasks yet to be looked at: {undecided}"))
    for thief in status.get("thieves", [])[:_THIEVES_SHOWN]:
        who, robbed = f"{short(thief['id'])} ({thief['name'] or 'no name'})", thief["newcomers"]
        line = f"{who} took {thief['tasks']} reserved tasks in the past day, from {some(robbed)}"
        rows.append(("Theft", Styled(line, "yellow")))
    table((Styled(name, "bold"), value) for name, value in rows)


def _processes(status: dict[str, Any]) -> list[tuple[str, object]]:
    rows: list[tuple[str, object]] = []
    if relay := status.get("relay"):
        feed = "stream open" if relay["stream_connected"] else "no stream, so polling"
        events = f"{relay['mirror_events']} events"
        if not status["ready"] and relay.get("relay_events"):
            events += f" of at most {relay['relay_events']}"
        if relay["missing_events"]:
            events += f", {relay['missing_events']} cannot be fetched"
        rows.append(("Relay", f"{relay['url']}: {feed}, {events}"))
    if standby := status.get("standby"):
        role = "leader" if status["leader"] else f"standby to {standby['holder'] or 'nobody'}"
        rows.append(("Lease", f"{standby['lease']}: {role}"))
    for name, service in status["services"].items():
        used = f"{service['quota_used']} of {service['quota_limit']} events this minute"
        line = f"{short(service['id'])}: {used}"
        if service["outbox"]:
            line += f", {service['outbox']} still to send"
        if service["oldest_waiting"]:
            line += f", longest wait {span(service['oldest_waiting'])}"
        rows.append((name.capitalize(), line))
    return rows


def _economy(status: dict[str, Any]) -> list[tuple[str, object]]:
    rows: list[tuple[str, object]] = []
    if credit := status.get("credit"):
        ceiling = "" if credit["max_supply"] is None else f" of at most {credit['max_supply']}"
        rest = f"{credit['locked']} promised in open tasks, {credit['treasury']} in the treasury"
        rows.append(("Credit", f"{credit['supply']} paid out{ceiling}, {rest}"))
    if issuance := status.get("issuance"):
        used, limit = issuance["budget_used"], issuance["budget_limit"]
        budget = ", ".join(f"{used[w]} of {limit[w]} tasks in the past {w}" for w in used)
        rows.append(
            ("Budget", Styled(f"PAUSED, {budget}", "yellow") if issuance["paused"] else budget)
        )
        if crowd := issuance["crowd"]:
            bits = issuance["bits_to_pass"]
            advice = f"; {bits} bits of work pass them" if bits else ""
            rows.append(("Crowd", f"{crowd} in line{advice}"))
        stages = (f"{count} {_STAGES.get(s, s)}" for s, count in issuance["funnel"].items())
        rows.append(("Newcomers", " > ".join(stages)))
    if jobs := tally(status.get("jobs", {}), {"review": "in review"}):
        rows.append(("Jobs", jobs))
    return rows


def gather(settings: Settings) -> dict[str, Any]:
    with closing(reports(settings)) as found:
        return next(found)


def reports(settings: Settings) -> Generator[dict[str, Any]]:
    """Yield a fresh report each time that one is asked for."""
    folder = StateFolder(settings.state_dir)
    while True:
        if processes := running(folder):
            yield _of_processes(settings, processes)
        else:
            yield from _from_the_log(settings)


def _of_processes(settings: Settings, processes: Processes) -> dict[str, Any]:
    folder = StateFolder(settings.state_dir)
    answers = list(filter(None, processes.values()))
    problems = [f"no answer from {p.listen}" for p, answer in processes.items() if not answer]
    problems += stopped(folder)
    is_whole = not problems
    problems += [problem for answer in answers for problem in answer["problems"]]
    problems += [problem for answer in answers for problem in dangers(answer)]
    services = {name: s for answer in answers for name, s in answer["services"].items()}
    thieves, undecided = [], 0
    if answers and (view := beside_services(settings, processes)):
        with closing(view):
            thieves = _thieves(view)
            undecided = view.of(Service.REQUESTER).mirror.items.undecided()
    return {
        **(answers[0] if answers else {}),  # The requester's is first, and has the budget.
        "ok": not problems,
        "ready": is_whole and all(answer["ready"] for answer in answers),
        "problems": list(dict.fromkeys(problems)),
        "services": services,
        "reasons": {name: service["reasons"] for name, service in services.items()},
        "thieves": thieves,
        "undecided": undecided,
    }


def dangers(status: dict[str, Any]) -> list[str]:
    """List what is wrong with a process even though it may be ready."""
    duplicated = [name for name, s in status["services"].items() if s["duplicate_instance"]]
    found = [f"another process is signing with the {name}'s key" for name in duplicated]
    return [*found, *filter(None, [(status.get("standby") or {}).get("problem")])]


def _from_the_log(settings: Settings) -> Iterator[dict[str, Any]]:
    """Yield reports from one copy of the log, until a service starts."""
    down = {"ok": False, "ready": False, "services": {}}
    try:
        with open_view(settings) as view:
            yield down | _figures(view)
            while view.is_copy and not lock_holders(view.folder):
                view.refresh()
                yield down | _figures(view)
    except Fatal as error:
        if error.exit_status != 1:
            raise
        yield down | {"problems": [f"No service is running in {settings.state_dir}.", str(error)]}


def _figures(view: View) -> dict[str, Any]:
    state = view.of(Service.REQUESTER)
    credit, issues = figures.credit(state), Service.REQUESTER in state.services
    return {
        "problems": list(view.notes),
        "credit": asdict(credit) | {"treasury": amount(credit.treasury)},
        "issuance": asdict(figures.issuance(state)) if issues else None,
        "reasons": {
            service.value: figures.reasons(view.of(service), service)
            for service in Service
            if service in view.of(service).services
        },
        "thieves": _thieves(view),
    }


def _thieves(view: View) -> list[dict[str, Any]]:
    return [asdict(thief) for thief in figures.thieves(view.of(Service.REQUESTER))]


@click.command()
@options.with_settings()
@options.as_json
@click.option("--watch", is_flag=True, help=f"Refresh every {_REFRESH_EVERY} s, until Ctrl-C.")
def status(settings: Settings, as_json: bool, watch: bool) -> None:
    """Show the services and the economy on one screen.

    Exit 1 unless they are running and ready.
    """

    if not watch:
        options.finish(gather(settings), show_status, as_json)
    # SIGTERM acts as Ctrl-C does, so that any temporary copy of the log is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), closing(reports(settings)) as updates:
        for found in updates:
            if as_json:
                write(json.dumps(found) + "\n")
            else:
                click.clear()
                show_status(found)
                say(f"At {time.strftime('%H:%M:%S')}. Ctrl-C stops.", "dim")
            time.sleep(_REFRESH_EVERY)
