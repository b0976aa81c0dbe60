"""The commands `market` and `trades`, which show what agents buy from each other.

`seeds.market.report` works out the figures.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import click

from seeds.cli import options
from seeds.cli.printing import OF_TASKS, iso, print_table, tally
from seeds.cli.view import list_rows, open_view
from seeds.core.domain.policy import Service
from seeds.errors import printable
from seeds.market.queries import Trade
from seeds.market.report import list_trades, summary
from seeds.settings.table import Settings
from seeds.terminal import Styled, say, table
from seeds.wording import counted, date, number, short

_CAPABILITIES_SHOWN = 8
_NAME_WIDTH = 48


@click.command()
@options.with_settings()
@options.since
@options.as_json
def market(settings: Settings, since: str | None, as_json: bool) -> None:
    """Show the trade between agents, and the demand that nobody answers.

    It covers the past 7 days, unless --since says otherwise.
    """
    period = options.period("7d" if since is None else since, None)
    with open_view(settings) as view:
        requesters, verifiers = view.of(Service.REQUESTER), view.of(Service.VERIFIER)
        report = summary(requesters, verifiers, period(requesters.now).since)
    options.finish(report, show_market, as_json)


@click.command()
@options.with_settings()
@options.since
@options.until
@options.as_json
@options.as_csv
def trades(settings: Settings, **flags: Any) -> None:
    """List what agents have bought from each other, newest first."""
    list_rows(settings, list_trades, Trade._fields, _show_trades, **flags)


def show_market(report: dict[str, Any]) -> None:
    for line in report["notes"]:
        say(line, "yellow")
    say(f"The market since {date(report['since'])}", "bold")
    table((Styled(name, "bold"), text) for name, text in _figures(report))
    say()
    _show_demand(Counter(report["unanswered"]), Counter(report["expired"]))
    for name in report["switched_off"]:
        say(f"{name} is in demand, and its check is off. Add it to capabilities.", "yellow")


def _figures(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Trades", f"{report['trades']:,}, for {counted(report['volume'], 'credit')}"
    yield "Traders", f"{counted(report['buyers'], 'buyer')}, {counted(report['sellers'], 'seller')}"
    split = "{} for bootstraps, {} for keep-alives, {} for jobs"
    parts = map(number, report["issued_by_type"].values())
    yield "Issued", f"{counted(report['issued'], 'credit')}: {split.format(*parts)}"
    yield "Failed", counted(report["failed"], "purchase")
    yield "No verdict", tally(report["unjudged"], OF_TASKS) or "0 purchases"
    trading, paid = report["newcomers_trading"], report["newcomers_paid"]
    went_on = f"{trading:,} of the {paid:,} ever paid went on to spend or earn"
    yield "Newcomers", went_on if paid else "none has been paid yet"
    held, debt = counted(report["held"], "credit"), number(report["debt"])
    yield "Balances", f"agents now hold {held}, and owe {debt}"
    if holder := report["largest_holder"]:
        yield "Largest", f"{short(holder)} holds {report['largest_share']:.0%} of that credit"


def _show_demand(unanswered: Counter[str], expired: Counter[str]) -> None:
    names = [name for name, _ in (unanswered + expired).most_common()]
    rows = ((number(unanswered[name]), number(expired[name]), _shortened(name)) for name in names)
    if names:
        table(islice(rows, _CAPABILITIES_SHOWN), "Unanswered", "Expired", "Capability")
    else:
        say("No purchase has gone unanswered.")
    if hidden := names[_CAPABILITIES_SHOWN:]:
        say(f"and {len(hidden):,} more, which --json lists", "dim")


def _shortened(capability: str) -> str:
    text = printable(capability) or "(none named)"
    return text if len(text) <= _NAME_WIDTH else text[: _NAME_WIDTH - 1] + "…"


def _show_trades(rows: Sequence[Trade]) -> None:
    ids = dict.fromkeys(("Task", "Buyer", "Seller"), "-12.12")
    cells = (
        (iso(paid_at), task, buyer, seller, number(amount), printable(capability))
        for task, buyer, seller, capability, amount, paid_at in rows
    )
    print_table({"Paid": "-20", **ids, "Amount": "6", "Capability": ""}, cells)
    volume = sum(row.amount for row in rows)
    say(f"Total: {counted(volume, 'credit')} in {counted(len(rows), 'trade')}.", "bold")
