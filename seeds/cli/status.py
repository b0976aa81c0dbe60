"""`status`, and the summary of a dry run."""

from typing import Any

from attrs import asdict

from seeds.cli.terminal import amount, say, short, span, table, text
from seeds.cli.view import open_view, running, stopped
from seeds.economy.outcomes import Service
from seeds.economy.reasons import HINT_REASONS, VERDICT_REASONS, Reason, verdict_of
from seeds.errors import Fatal
from seeds.services import report
from seeds.services.node import Node
from seeds.settings import Settings
from seeds.store.folder import StateFolder

_UNREMARKABLE = (Reason.OURS,)


async def gather(settings: Settings) -> dict[str, Any]:
    folder = StateFolder(settings.state_dir)
    processes = await running(folder)
    if not processes:
        return await _from_the_log(settings)
    answers = list(filter(None, processes.values()))
    problems = [f"no answer from {p.listen}" for p, answer in processes.items() if not answer]
    problems += stopped(folder)
    is_whole = not problems
    problems += [problem for answer in answers for problem in answer["problems"]]
    services = {name: s for answer in answers for name, s in answer["services"].items()}
    problems += [
        f"another process is signing with the {name}'s key"
        for name, service in services.items()
        if service["duplicate_instance"]
    ]
    return {
        **(answers[0] if answers else {}),  # the requester's, which has the issuance figures
        "ok": not problems,
        "ready": is_whole and all(answer["ready"] for answer in answers),
        "problems": list(dict.fromkeys(problems)),
        "services": services,
        "reasons": {name: service["reasons"] for name, service in services.items()},
    }


async def _from_the_log(settings: Settings) -> dict[str, Any]:
    down = {"ok": False, "ready": False, "services": {}}
    try:
        async with open_view(settings) as view:
            inquiry, now = view.of(Service.REQUESTER), view.now
            credit, issuance = report.credit(inquiry, now), report.issuance(inquiry, now)
            return down | {
                "problems": view.notes,
                "credit": asdict(credit) | {"treasury": amount(credit.treasury)},
                "issuance": issuance and asdict(issuance),
                "reasons": {
                    service.value: report.reasons(view.of(service), service, now)
                    for service in Service
                    if service in view.of(service).mirror.services
                },
            }
    except Fatal as error:
        if error.exit_status != 1:
            raise
        return down | {"problems": [f"No service is running in {settings.state_dir}.", str(error)]}


def show(status: dict[str, Any]) -> None:
    if status["ok"]:
        say(f"anp2-seeds {status['version']} is ready", "bold green")
    for problem in status["problems"]:
        say(problem, "bold red")
    rows: list[tuple[str, object]] = []
    if relay := status.get("relay"):
        feed = "stream open" if relay["stream_connected"] else "no stream, sweeping"
        missing = f", {relay['missing_events']} cannot be fetched" * bool(relay["missing_events"])
        rows.append(("Relay", f"{relay['url']}: {feed}, {relay['mirror_events']} events{missing}"))
    for name, service in status["services"].items():
        quota = f"quota {service['quota_used']}/{service['quota_limit']}"
        wait = span(service["oldest_waiting"]) if service["oldest_waiting"] else "none"
        line = f"{short(service['id'])}: {quota}, outbox {service['outbox']}, oldest wait {wait}"
        rows.append((name.capitalize(), line))
    if credit := status.get("credit"):
        ceiling = "" if credit["max_supply"] is None else f" of {credit['max_supply']}"
        locked = f"locked {credit['locked']}, treasury {credit['treasury']}"
        rows.append(("Credit", f"supply {credit['supply']}{ceiling}, {locked}"))
    if issuance := status.get("issuance"):
        used, limit = issuance["budget_used"], issuance["budget_limit"]
        budget = ", ".join(f"{used[window]}/{limit[window]} this {window}" for window in used)
        rows.append(
            ("Budget", text(f"PAUSED, {budget}", "yellow") if issuance["paused"] else budget)
        )
        rows.append(("Funnel", " > ".join(f"{n} {s}" for s, n in issuance["funnel"].items())))
    for name, counts in status.get("reasons", {}).items():
        ranked = sorted(counts.items(), key=lambda item: -item[1])
        listed = ", ".join(f"{n} {why}" for why, n in ranked if n and why not in _UNREMARKABLE)
        rows.append(("Agents" if name == Service.REQUESTER else "Tasks", listed or "none"))
    table((text(name, "bold"), value) for name, value in rows)


def show_rehearsal(node: Node) -> None:
    say("Dry run: nothing is published. So far, a real run would have published:", "bold")
    rows = [
        (count, _event_name(service, reason), reason.value, reason.meaning)
        for service, duty in node.duties.items()
        for reason, count in duty.totals.most_common()
    ]
    table(rows or [(0, "events", "", "")])
    say("It keeps following the log until Ctrl-C.", "dim")


def _event_name(service: Service, reason: Reason) -> str:
    if reason in (Reason.PROFILE, Reason.DECLARATION):
        return f"{service} {reason}"
    if reason in VERDICT_REASONS:
        return f"{verdict_of(reason)} verdict"
    if reason in HINT_REASONS:
        return "hint"
    if service is Service.REQUESTER:
        return "task"
    return "vote" if reason is Reason.TRUST_VOTE else "announcement"
