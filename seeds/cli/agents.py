"""The commands `agents` and `payments`, which list who has come and whom the issuers paid."""

from collections.abc import Sequence

import click

from seeds.cli import options, printing
from seeds.cli.printing import OF_AGENTS, _in_batches, _iso, _lines, _print, plain
from seeds.cli.view import open_view
from seeds.core.domain.policy import Service
from seeds.core.domain.reasons import AGENT_REASONS
from seeds.errors import SetupError, printable
from seeds.requester import reports
from seeds.requester.reports import AgentRow, PaymentRow
from seeds.settings import Settings
from seeds.terminal import note, say
from seeds.wording import amount


def print_ids(agents: Sequence[AgentRow]) -> None:
    for ids, *_ in _in_batches(agents):
        _print(ids)


def show_agents(agents: Sequence[AgentRow]) -> None:
    states = {reason: plain(reason, OF_AGENTS) for reason in {agent.reason for agent in agents}}
    width = max(map(len, ["State", *states.values()]))
    template = f"%-12.12s  %-20s  %-{width}s  %4s  %s"
    say(template % ("Agent", "First seen", "State", "Bits", "Name"), "bold")
    for ids, names, reasons, dates, bits, *_ in _in_batches(agents):
        words, texts = map(states.__getitem__, reasons), map(printable, names)
        _print(_lines(template, ids, _iso(dates), words, bits, texts))
    say("1 agent" if len(agents) == 1 else f"{len(agents):,} agents", "dim")


def show_payments(payments: Sequence[PaymentRow]) -> None:
    template = "%-20s  %-12.12s  %-9s  %-12.12s  %6s  %-8s  %s"
    say(template % ("Paid", "Task", "Type", "Agent", "Amount", "Returned", "Name"), "bold")
    for tasks, ids, names, amounts, dates, returns, _, sorts in _in_batches(payments):
        words, texts = map(("no", "yes").__getitem__, returns), map(printable, names)
        _print(_lines(template, _iso(dates), tasks, sorts, ids, amounts, words, texts))
    agents = {payment.agent_id for payment in payments}
    returned = {payment.agent_id for payment in payments if payment.returned}
    received, fees = sum(p.amount for p in payments), sum(p.fee for p in payments)
    say(
        f"Total: {amount(received)} credits and {amount(fees)} in fees. "
        f"Payments: {len(payments):,}. "
        f"Agents: {len(agents):,}, of whom {len(returned):,} returned.",
        "bold",
    )


def _reasons_starting(_context: object, _option: object, start: str) -> list[str]:

    return [reason.value for reason in AGENT_REASONS if reason.startswith(start)]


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
        rows = reports.agents(state, period(state.now), reason, name, crowd=crowd)
    rows = [row for row in rows if row.ignored or not ignored][:limit]
    _print_notes(view.notes)
    if ids:
        print_ids(rows)
    elif as_json or as_csv:
        (printing.print_json if as_json else printing.print_csv)(reports.AgentRow._fields, rows)
    else:
        show_agents(rows)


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

    options.at_most_one(json=as_json, csv=as_csv)
    period = options.period(since, until)
    with open_view(settings) as view:
        state = view.of(Service.REQUESTER)
        rows = reports.payments(state, period(state.now))
    _print_notes(view.notes)
    if as_json or as_csv:
        (printing.print_json if as_json else printing.print_csv)(reports.PaymentRow._fields, rows)
    else:
        show_payments(rows)


def _print_notes(notes: tuple[str, ...]) -> None:
    for line in notes:
        note(line)
