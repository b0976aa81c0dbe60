"""Print what `status`, `config`, `keys`, `reload` and a dry run found."""

import json
from typing import TYPE_CHECKING, Any

from seeds.cli.plain_words import OF_AGENTS, OF_TASKS, tally
from seeds.domain.outcomes import Service
from seeds.domain.reasons import AgentReason, HintCause, Notice, TaskReason, verdict_of
from seeds.domain.snapshot import EventType
from seeds.domain.wording import amount, short, some, span
from seeds.terminal import Styled, say, table

if TYPE_CHECKING:
    from seeds.engine.activity import ActivityLog
    from seeds.requester.job_board import JobBoard

_THIEVES_SHOWN = 5
_STAGES = {"issued": "given a task", "returned": "came back"}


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


def show_keys(found: dict[str, Any]) -> None:
    for service, key in found.items():
        say(f"{service:<10}{key['id']}")
        say(f"{'':<10}{key['key_file']}", "dim")


def show_config(found: dict[str, Any]) -> None:
    rows = []
    for name, entry in found.items():
        value, style = _written(entry["value"]), "dim" if entry["from"] == "default" else ""
        if "running" in entry:
            value, style = f"{value} (running: {_written(entry['running'])})", "yellow"
        rows.append([Styled(cell, style) for cell in (name, value, entry["from"])])
    table(rows, "Setting", "Value", "From")


def show_reload(report: dict[str, Any]) -> None:
    for name, change in report["changed"].items():
        say(f"{name}: {_written(change['from'])} -> {_written(change['to'])}")
    for name in report["needs_restart"]:
        say(f"{name} has changed, and needs a restart.", "yellow")
    for error in report["errors"]:
        say(f"Nothing has changed: {error}", "bold red")
    if unseen := report["not_in_its_file"]:
        read = ", ".join(file or "no file" for file in report["files"])
        say(f"Not applied: {', '.join(unseen)}. The service reads {read}.", "bold red")
        if any(report["files"]):
            say("Under systemd, systemctl reload copies your file there first.")
        else:
            say("Restart it with the same --config as this command.")
    elif not (report["changed"] or report["needs_restart"] or report["errors"]):
        say("Nothing has changed: the settings are already those that are running.")


def show_dry_run(activity: "ActivityLog", board: "JobBoard") -> None:
    say("Dry run: nothing is published. So far, a real run would have published:", "bold")
    rows = [
        (count, _event_name(service, event_type, reason), _meaning(event_type, reason))
        for (service, event_type, reason), count in activity.totals.most_common()
    ]
    table(rows or [(0, "events", "")])
    if board.jobs:
        jobs, cost = board.cost_to_come()
        say(f"Jobs not yet done: {jobs:,}. In all they would cost {amount(cost)} credits.")
    for loss in activity.taken_back:
        taken = f"{amount(loss.amount)} credits from {loss.agent}"
        say(f"It would take back {taken}, for task {loss.task}.", "bold red")
    if not activity.taken_back:
        say("It would take no credit back.")
    say("It keeps following the log until Ctrl-C.", "dim")


def _written(value: object) -> str:
    return "none" if value is None else json.dumps(value, ensure_ascii=False)


def _event_name(service: Service, event_type: EventType, reason: str) -> str:
    if event_type in (EventType.PROFILE, EventType.DECLARATION):
        return f"{service} {event_type}"
    if event_type is EventType.VERDICT:
        return f"{verdict_of(reason)} verdict"
    return EventType.TASK if event_type is EventType.KEEPALIVE else event_type.replace("_", " ")


def _meaning(event_type: EventType, reason: str) -> str:
    if event_type is EventType.JOB:
        return "A job from the file, offered to an agent that has been paid."
    names = [*AgentReason] if event_type is EventType.TASK else [*TaskReason, *HintCause, *Notice]
    return next((name.meaning for name in names if name == reason), "")
