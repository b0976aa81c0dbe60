"""Commands that show the trade between agents."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from seeds.cli import options
from seeds.terminal import note

if TYPE_CHECKING:
    from seeds.settings import Settings


@click.command()
@options.with_settings()
@options.since
@options.as_json
def market(settings: Settings, since: str | None, as_json: bool) -> None:
    """Show the trade between agents, and the demand that nobody answers.

    It covers the past 7 days, unless --since says otherwise.
    """
    from seeds.cli.market import show_market
    from seeds.commands.view import open_view
    from seeds.domain.outcomes import Service
    from seeds.reports.market import summary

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
    from seeds.cli import lists as printing
    from seeds.cli.market import print_csv, show_trades
    from seeds.commands.view import open_view
    from seeds.domain.outcomes import Service
    from seeds.reports.market import trades
    from seeds.store.market import Trade

    options.at_most_one(json=as_json, csv=as_csv)
    period = options.period(since, until)
    with open_view(settings) as view:
        state = view.of(Service.REQUESTER)
        rows = trades(state, period(state.now))
    for line in view.notes:
        note(line)
    if as_json:
        printing.print_json(Trade._fields, rows)
    elif as_csv:
        print_csv(rows)
    else:
        show_trades(rows)


COMMANDS = [market, trades]
