"""Carry out `status`, from the running processes' own figures or else from the log."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

from attrs import asdict

from seeds.commands.processes import Processes, lock_holders, running, stopped
from seeds.commands.view import View, beside_services, open_view
from seeds.domain.outcomes import Service
from seeds.domain.wording import amount
from seeds.errors import Fatal
from seeds.reports import figures
from seeds.settings import Settings
from seeds.store.folder import StateFolder


def gather(settings: Settings) -> dict[str, Any]:
    with closing(watch(settings)) as reports:
        return next(reports)


def watch(settings: Settings) -> Generator[dict[str, Any]]:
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
