"""Print the answers of `market` and `trades`."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import click

from seeds.cli import options, printing
from seeds.cli.printing import OF_TASKS, _iso, _text_cell, tally
from seeds.cli.view import open_view
from seeds.core.domain.policy import Service
from seeds.errors import printable
from seeds.market.queries import Trade
from seeds.market.report import queries, summary
from seeds.settings import Settings
from seeds.terminal import Styled, note, say, table, write
from seeds.wording import date, short

_CAPABILITIES_SHOWN = 8
_NAME_WIDTH = 48
_LARGEST_IN_FULL = 10**15


def show_market(report: dict[str, Any]) -> None:
    for line in report["notes"]:
        say(line, "yellow")
    say(f"The market since {date(report['since'])}", "bold")
    table((Styled(name, "bold"), text) for name, text in _rows(report))
    _show_demand(report["unanswered"], report["expired"])
    for name in report["switched_off"]:
        say(f"{name} is in demand, and its check is off. Add it to capabilities.", "yellow")


def show_trades(trades: Sequence[Trade]) -> None:
    template = "%-20s  %-12.12s  %-12.12s  %-12.12s  %6s  %s"
    say(template % ("Paid", "Task", "Buyer", "Seller", "Amount", "Capability"), "bold")
    dates = _iso(trade.paid_at for trade in trades)
    lines = (
        template % (at, task, buyer, seller, number(amount), printable(capability))
        for at, (task, buyer, seller, capability, amount, _) in zip(dates, trades, strict=True)
    )
    write("".join(f"{line}\n" for line in lines))
    volume = sum(trade.amount for trade in trades)
    say(f"Total: {counted(volume, 'credit')} in {counted(len(trades), 'trade')}.", "bold")


def print_csv(trades: Sequence[Trade]) -> None:
    """Print the trades as CSV. A buyer chose the capability's name, so it must stay text."""
    cells = {name: _quoted(_text_cell(name)) for name in {trade.capability for trade in trades}}
    dates = _iso(trade.paid_at for trade in trades)
    lines = (
        f"{task},{buyer},{seller},{cells[capability]},{amount},{at}\n"
        for at, (task, buyer, seller, capability, amount, _) in zip(dates, trades, strict=True)
    )
    write(",".join(Trade._fields) + "\n" + "".join(lines))


def _quoted(cell: str) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow([cell])
    return text.getvalue()


def number(value: int) -> str:
    """Write a number in full, or only its size if a stranger has made it too long to read."""
    return f"{value:,}" if value < _LARGEST_IN_FULL else f"about 10^{round(math.log10(value))}"


def counted(count: int, noun: str) -> str:
    return f"{number(count)} {noun}" if count == 1 else f"{number(count)} {noun}s"


def _rows(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    volume, issued = counted(report["volume"], "credit"), counted(report["issued"], "credit")
    yield "Trades", f"{report['trades']:,}, for {volume}"
    yield "Traders", f"{counted(report['buyers'], 'buyer')}, {counted(report['sellers'], 'seller')}"
    yield "Issued", f"{issued}, paid to newcomers and for jobs"
    yield "Failed", counted(report["failed"], "purchase")
    yield "No verdict", tally(report["unjudged"], OF_TASKS) or "0 purchases"
    trading, paid = report["newcomers_trading"], report["newcomers_paid"]
    went_on = f"{trading:,} of the {paid:,} ever paid went on to spend or earn"
    yield "Newcomers", went_on if paid else "none has been paid yet"
    held = f"agents now hold {counted(report['held'], 'credit')}"
    yield "Balances", f"{held}, and owe {number(report['debt'])}"
    if holder := report["largest_holder"]:
        yield "Largest", f"{short(holder)} holds {report['largest_share']:.0%} of that credit"


def _show_demand(unanswered: dict[str, int], expired: dict[str, int]) -> None:
    demand = Counter(unanswered) + Counter(expired)
    say()
    if not demand:
        say("No purchase has gone unanswered.")
        return
    rows = [
        (f"{unanswered.get(name, 0):,}", f"{expired.get(name, 0):,}", _shortened(name))
        for name, _ in demand.most_common(_CAPABILITIES_SHOWN)
    ]
    table(rows, "Unanswered", "Expired", "Capability")
    if len(demand) > len(rows):
        say(f"and {len(demand) - len(rows):,} more, which --json lists", "dim")


def _shortened(capability: str) -> str:
    text = printable(capability) or "(none named)"
    return text if len(text) <= _NAME_WIDTH else text[: _NAME_WIDTH - 1] + "…"


@click.command()
@options.with_settings()
@options.since
@options.as_json
def market(settings: Settings, since: str | None, as_json: bool) -> None:
    """Show the trade between agents, and the demand that nobody answers.

    It covers the past 7 days, unless --since says otherwise.
    """

    start = options.moment("--since", "7d" if since is None else since)
    assert start is not None
    with open_view(settings) as view:
        requesters, verifiers = view.of(Service.REQUESTER), view.of(Service.VERIFIER)
        report = summary(requesters, verifiers, start(requesters.now))
    options.finish(report, show_market, as_json)


@click.command()
@options.with_settings()
@options.since
@options.until
@options.as_json
@options.as_csv
def trades(
    settings: Settings, since: str | None, until: str | None, as_json: bool, as_csv: bool
) -> None:
    """List what agents have bought from each other, newest first."""

    options.at_most_one(json=as_json, csv=as_csv)
    period = options.period(since, until)
    with open_view(settings) as view:
        state = view.of(Service.REQUESTER)
        covered = period(state.now)
        rows = queries(state).trades(covered.since, covered.until)
    for line in view.notes:
        note(line)
    if as_json:
        printing.print_json(Trade._fields, rows)
    elif as_csv:
        print_csv(rows)
    else:
        show_trades(rows)
