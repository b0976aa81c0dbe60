"""Defines `run`, `requester` and `verifier`, which run the services until a signal stops them.

The work is in `seeds.app.serving`. All that is printed here is the summary of a dry run.
"""

import signal
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from seeds.cli import options
from seeds.core.domain.decisions import EventType
from seeds.core.domain.policy import Service
from seeds.core.domain.reasons import AgentReason, HintCause, Notice, TaskReason, verdict_of
from seeds.settings.table import Settings
from seeds.terminal import say, table
from seeds.wording import amount

if TYPE_CHECKING:
    from seeds.core.engine.activity import ActivityLog
    from seeds.jobs.index import JobIndex

_LISTEN = "Where to serve /metrics. [default: 127.0.0.1:9464]"
_ISSUER = "A TaskRequester to trust. Repeats."
_DRY_RUN = "Publish and store nothing. Show what would be published."


def _command(name: str, text: str, *services: Service) -> click.Command:
    @click.command(name, help=text)
    @options.with_settings(serves=True)
    @click.option("--listen", metavar="HOST:PORT", help=_LISTEN)
    @click.option("--dry-run", is_flag=True, help=_DRY_RUN)
    def command(load: Callable[[], Settings], dry_run: bool) -> None:
        # These are slow to import, so they wait until the handlers of signals are in place.
        import trio

        from seeds.app.serving import serve

        try:
            trio.run(serve, load, services, _show_dry_run if dry_run else None)
        finally:
            ignore_signals()

    return command


run = _command("run", "Run both services in one process.", *Service)
requester = _command("requester", "Run the TaskRequester alone.", Service.REQUESTER)
verifier = _command("verifier", "Run the Verifier alone.", Service.VERIFIER)
click.option("--issuer", metavar="ID", multiple=True, help=_ISSUER)(verifier)


def ignore_signals() -> None:
    """Ignore signals from now on, since Python drops our handlers as it exits."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)


def _show_dry_run(activity: "ActivityLog", index: "JobIndex") -> None:
    say("Dry run: nothing is published. So far, a real run would have published:", "bold")
    rows = [
        (count, _event_name(service, event_type, reason), _meaning(event_type, reason))
        for (service, event_type, reason), count in activity.totals.most_common()
    ]
    table(rows or [(0, "events", "")])
    if index.count_states():
        jobs, cost = index.cost_to_come()
        say(f"Jobs not yet done: {jobs:,}. In all they would cost {amount(cost)} credits.")
    for loss in activity.taken_back:
        taken = f"{amount(loss.amount)} credits from {loss.agent}"
        say(f"It would take back {taken}, for task {loss.task}.", "bold red")
    if not activity.taken_back:
        say("It would take no credit back.")
    say("It keeps following the log until Ctrl-C.", "dim")


def _event_name(service: Service, event_type: EventType, reason: str) -> str:
    if event_type in (EventType.PROFILE, EventType.DECLARATION):
        return f"{service} {event_type}"
    if event_type is EventType.VERDICT:
        return f"{verdict_of(reason)} verdict"
    return EventType.TASK if event_type is EventType.KEEPALIVE else event_type.replace("_", " ")


def _meaning(event_type: EventType, reason: str) -> str:
    if event_type is EventType.JOB:
        return "A job from the file, offered to one agent."
    names = [*AgentReason] if event_type is EventType.TASK else [*TaskReason, *HintCause, *Notice]
    return next((name.meaning for name in names if name == reason), "")
