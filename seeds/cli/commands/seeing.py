"""Define the commands that answer questions from the state."""

from __future__ import annotations

import json
import signal
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import click

from seeds.cli import options
from seeds.errors import Fatal, SetupError
from seeds.terminal import note, say, write

if TYPE_CHECKING:
    from seeds.settings import Settings

_REFRESH_EVERY = 2


def _reasons_starting(_context: object, _option: object, start: str) -> list[str]:
    from seeds.domain.reasons import AGENT_REASONS

    return [reason.value for reason in AGENT_REASONS if reason.startswith(start)]


@click.command()
@options.with_settings()
@options.as_json
@click.option("--watch", is_flag=True, help=f"Refresh every {_REFRESH_EVERY} s, until Ctrl-C.")
def status(settings: Settings, as_json: bool, watch: bool) -> None:
    """Show the services and the economy on one screen.

    Exit 1 unless they are running and ready.
    """
    from seeds.cli.status import show_status
    from seeds.commands import status

    if not watch:
        options.finish(status.gather(settings), show_status, as_json)
    # SIGTERM acts as Ctrl-C does, so that any temporary copy of the log is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), closing(status.watch(settings)) as reports:
        for found in reports:
            if as_json:
                write(json.dumps(found) + "\n")
            else:
                click.clear()
                show_status(found)
                say(f"At {time.strftime('%H:%M:%S')}. Ctrl-C stops.", "dim")
            time.sleep(_REFRESH_EVERY)


@click.command()
@options.with_settings()
@click.option(
    "--reason",
    metavar="R",
    shell_complete=_reasons_starting,
    help="Only those in this state, as status words it or as explain names it.",
)
@click.option("--name", metavar="TEXT", help="Only those with this in their name, in any case.")
@click.option("--ignored", is_flag=True, help="Only those that are ignored, paid or not.")
@click.option("--crowd", is_flag=True, help="Only those that signed up in a crowd.")
@options.since
@options.until
@click.option("--limit", metavar="N", type=click.IntRange(0, 2**62), help="Only the newest N.")
@options.as_json
@options.as_csv
@click.option("--ids", is_flag=True, help="Print one full id a line.")
def agents(
    settings: Settings,
    reason: str | None,
    name: str | None,
    crowd: bool,
    ignored: bool,
    since: str | None,
    until: str | None,
    limit: int | None,
    as_json: bool,
    as_csv: bool,
    ids: bool,
) -> None:
    """List agents, and where each stands.

    The newest come first. --since and --until go by when each was first seen.
    """
    from seeds.cli import lists as printing
    from seeds.cli.plain_words import OF_AGENTS, plain
    from seeds.commands.view import open_view
    from seeds.domain.outcomes import Service
    from seeds.domain.reasons import AGENT_REASONS
    from seeds.reports import lists

    options.at_most_one(json=as_json, csv=as_csv, ids=ids)
    if reason:
        reason = {plain(r, OF_AGENTS): r.value for r in AGENT_REASONS}.get(reason.lower(), reason)
    if reason not in (None, *AGENT_REASONS):
        raise SetupError(f"--reason must be one of {', '.join(AGENT_REASONS)}")
    if name == "":  # An unset shell variable must not hand everyone to `ignore`.
        raise SetupError("--name is empty")
    period = options.period(since, until)
    with open_view(settings) as view:
        state = view.of(Service.REQUESTER)
        rows = lists.agents(state, period(state.now), reason, name, crowd=crowd)
    rows = [row for row in rows if row.ignored or not ignored][:limit]
    _print_notes(view.notes)
    if ids:
        printing.print_ids(rows)
    elif as_json or as_csv:
        (printing.print_json if as_json else printing.print_csv)(lists.AgentRow._fields, rows)
    else:
        printing.show_agents(rows)


@click.command()
@options.with_settings()
@options.since
@options.until
@options.as_json
@options.as_csv
def payments(
    settings: Settings, since: str | None, until: str | None, as_json: bool, as_csv: bool
) -> None:
    """List what the issuers have paid, and who came back."""
    from seeds.cli import lists as printing
    from seeds.commands.view import open_view
    from seeds.domain.outcomes import Service
    from seeds.reports import lists

    options.at_most_one(json=as_json, csv=as_csv)
    period = options.period(since, until)
    with open_view(settings) as view:
        state = view.of(Service.REQUESTER)
        rows = lists.payments(state, period(state.now))
    _print_notes(view.notes)
    if as_json or as_csv:
        (printing.print_json if as_json else printing.print_csv)(lists.PaymentRow._fields, rows)
    else:
        printing.show_payments(rows)


@click.command()
@click.argument("word", metavar="ID|NAME")
@options.with_settings()
@options.as_json
@options.as_csv
def explain(settings: Settings, word: str, as_json: bool, as_csv: bool) -> None:
    """Say where an agent, task or result stands, and why.

    ID may be any unique prefix. Several agents of one NAME are listed, with exit status 2.
    """
    from seeds.cli import lists as printing
    from seeds.cli.explain import show
    from seeds.commands.view import SeveralAgents, open_view
    from seeds.domain.outcomes import Service
    from seeds.domain.wording import short
    from seeds.reports import explain
    from seeds.reports.lists import AgentRow

    options.at_most_one(json=as_json, csv=as_csv)
    with open_view(settings) as view:
        try:
            some_id = view.resolve(word)
        except SeveralAgents as several:
            if as_json or as_csv:
                (printing.print_json if as_json else printing.print_csv)(
                    AgentRow._fields, several.agents
                )
            else:
                printing.show_agents(several.agents)
            raise
        is_task = explain.is_about_a_task(view.of(Service.VERIFIER), some_id)
        found = explain.explain(
            view.of(Service.VERIFIER if is_task else Service.REQUESTER), some_id
        )
    if found is None:
        raise Fatal(
            f"{short(some_id)} is not an agent with a kind 0 or kind 4, "
            "nor an event about a task that is on the log"
        )
    if as_csv:
        columns = ("subject", "reason", "created_at", "kind", "id", "author", "what")
        about = (found.id, found.reason.value)
        rows = [(*about, m.created_at, m.kind, m.id, m.author, m.what) for m in found.timeline]
        printing.print_csv(columns, rows)
    else:
        options.finish(found.as_json(), show, as_json)


def _print_notes(notes: tuple[str, ...]) -> None:
    for line in notes:
        note(line)


COMMANDS = [status, agents, payments, explain]
