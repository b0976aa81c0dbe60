"""`status`: the running processes' own figures, joined, or else the log's."""

from contextlib import closing
from typing import Any

from attrs import asdict

from seeds.economy.outcomes import Service
from seeds.errors import Fatal
from seeds.operations.processes import running, stopped
from seeds.operations.view import View, beside_services, open_view
from seeds.queries import report
from seeds.queries.wording import amount
from seeds.settings import Settings
from seeds.store.folder import StateFolder


def gather(settings: Settings) -> dict[str, Any]:
    folder = StateFolder(settings.state_dir)
    processes = running(folder)
    if not processes:
        return _from_the_log(settings)
    answers = list(filter(None, processes.values()))
    problems = [f"no answer from {p.listen}" for p, answer in processes.items() if not answer]
    problems += stopped(folder)
    is_whole = not problems
    problems += [problem for answer in answers for problem in answer["problems"]]
    problems += [problem for answer in answers for problem in dangers(answer)]
    services = {name: s for answer in answers for name, s in answer["services"].items()}
    thieves = []
    if answers and (view := beside_services(settings)):
        with closing(view):
            thieves = _thieves(view)
    return {
        **(answers[0] if answers else {}),  # the requester's, which has the issuance figures
        "ok": not problems,
        "ready": is_whole and all(answer["ready"] for answer in answers),
        "problems": list(dict.fromkeys(problems)),
        "services": services,
        "reasons": {name: service["reasons"] for name, service in services.items()},
        "thieves": thieves,
    }


def dangers(status: dict[str, Any]) -> list[str]:
    """What is wrong with a process that is ready all the same."""
    duplicated = [name for name, s in status["services"].items() if s["duplicate_instance"]]
    found = [f"another process is signing with the {name}'s key" for name in duplicated]
    return [*found, *filter(None, [(status.get("standby") or {}).get("problem")])]


def _from_the_log(settings: Settings) -> dict[str, Any]:
    down = {"ok": False, "ready": False, "services": {}}
    try:
        with open_view(settings) as view:
            state = view.of(Service.REQUESTER)
            credit, issues = report.credit(state), Service.REQUESTER in state.services
            return down | {
                "problems": list(view.notes),
                "credit": asdict(credit) | {"treasury": amount(credit.treasury)},
                "issuance": asdict(report.issuance(state)) if issues else None,
                "reasons": {
                    service.value: report.reasons(view.of(service), service)
                    for service in Service
                    if service in view.of(service).services
                },
                "thieves": _thieves(view),
            }
    except Fatal as error:
        if error.exit_status != 1:
            raise
        return down | {"problems": [f"No service is running in {settings.state_dir}.", str(error)]}


def _thieves(view: View) -> list[dict[str, Any]]:
    return [asdict(thief) for thief in report.thieves(view.of(Service.REQUESTER))]
