"""The commands `agents` and `payments`, which list the agents on the log and those we have paid.

`seeds.requester.reports` finds the rows of both.
"""

from collections.abc import Sequence
from typing import Any

import click

from seeds.cli import options
from seeds.cli.printing import OF_AGENTS, iso, plain, print_lines, print_table
from seeds.cli.view import list_rows
from seeds.core.domain.reasons import AGENT_REASONS
from seeds.core.store.mirror import Period, ReadView
from seeds.errors import SetupError, printable
from seeds.requester import reports
from seeds.requester.reports import AgentRow, PaymentRow
from seeds.settings.table import Settings
from seeds.terminal import say
from seeds.wording import amount, counted, number

_STATES = {reason.value: plain(reason, OF_AGENTS) for reason in AGENT_REASONS}


@click.command()
@options.with_settings()
@click.option(
    "--reason",
    metavar="R",
    shell_complete=lambda _context, _option, start: [r for r in _STATES if r.startswith(start)],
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
def agents(settings: Settings, reason: str | None, name: str | None, **flags: Any) -> None:
    """List agents, and where each stands.

    The newest come first. --since and --until go by when each was first seen.
    """
    options.at_most_one(json=flags["as_json"], csv=flags["as_csv"], ids=flags["ids"])
    if reason:
        reason = {words: r for r, words in _STATES.items()}.get(reason.lower(), reason)
    if reason not in (None, *AGENT_REASONS):
        raise SetupError(f"--reason must be one of {', '.join(AGENT_REASONS)}")
    if name == "":  # An unset shell variable must not hand everyone to `ignore`.
        raise SetupError("--name is empty")

    def find(state: ReadView, period: Period) -> list[AgentRow]:
        rows = reports.agents(state, period, reason, name, crowd=flags["crowd"])
        return [row for row in rows if row.ignored or not flags["ignored"]][: flags["limit"]]

    list_rows(settings, find, AgentRow._fields, _show_ids if flags["ids"] else show_agents, **flags)


@click.command()
@options.with_settings()
@options.since
@options.until
@options.as_json
@options.as_csv
def payments(settings: Settings, **flags: Any) -> None:
    """List what the issuers have paid, and who came back."""
    list_rows(settings, reports.payments, PaymentRow._fields, _show_payments, **flags)


def show_agents(rows: Sequence[AgentRow]) -> None:
    """Print the table of agents. The jobs done and failed come first, as they show who is good."""
    states = {reason: plain(reason, OF_AGENTS) for reason in {row.reason for row in rows}}
    width = max(map(len, ["State", *states.values()]))
    titles = {"Agent": "-12.12", "Jobs done": "9", "Failed": "6", "Earned": "6", "Last seen": "-20"}
    titles |= {"First seen": "-20", "State": f"-{width}", "Bits": "4", "Name": ""}

    def cells(row: AgentRow) -> tuple[object, ...]:
        record = row.id, row.jobs_done, row.jobs_failed, number(row.earned), iso(row.last_seen)
        return *record, iso(row.first_seen), states[row.reason], row.pow_bits, printable(row.name)

    print_table(titles, map(cells, rows))
    say(counted(len(rows), "agent"), "dim")


def _show_ids(rows: Sequence[AgentRow]) -> None:
    print_lines(row.id for row in rows)


def _show_payments(rows: Sequence[PaymentRow]) -> None:
    titles = {"Paid": "-20", "Task": "-12.12", "Type": "-9", "Agent": "-12.12", "Amount": "6"}
    cells = (
        (iso(at), task, sort, agent, received, "yes" if returned else "no", printable(name))
        for task, agent, name, received, at, returned, _, sort in rows
    )
    print_table(titles | {"Returned": "-8", "Name": ""}, cells)
    paid, back = {row.agent_id for row in rows}, {row.agent_id for row in rows if row.returned}
    received, fees = sum(row.amount for row in rows), sum(row.fee for row in rows)
    totals = f"Total: {amount(received)} credits and {amount(fees)} in fees."
    people = f"Agents: {len(paid):,}, of whom {len(back):,} returned."
    say(f"{totals} Payments: {len(rows):,}. {people}", "bold")
