"""Define the commands about the operator's jobs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from seeds.cli import options
from seeds.terminal import note, say

if TYPE_CHECKING:
    from seeds.settings import Settings

_jobs = click.argument("job_ids", metavar="JOB...", nargs=-1, required=True)


@click.command()
@options.with_settings()
@options.as_json
@options.as_csv
def jobs(settings: Settings, as_json: bool, as_csv: bool) -> None:
    """List the jobs in requester.jobs, with their answers."""
    from seeds.cli import jobs as printing
    from seeds.commands.jobs import gather

    options.at_most_one(json=as_json, csv=as_csv)
    rows, notes = gather(settings)
    for line in notes:
        note(line)
    (printing.print_json if as_json else printing.print_csv if as_csv else printing.show)(rows)


@click.command()
@_jobs
@options.with_settings()
def accept(settings: Settings, job_ids: tuple[str, ...]) -> None:
    """Pay for the answers to these jobs, which are in review."""
    _review(settings, "accept", job_ids)


@click.command()
@_jobs
@options.with_settings()
def reject(settings: Settings, job_ids: tuple[str, ...]) -> None:
    """Refuse the answers to these jobs, and offer them to other agents."""
    _review(settings, "reject", job_ids)


def _review(settings: Settings, verb: str, job_ids: tuple[str, ...]) -> None:
    from seeds.commands.jobs import review
    from seeds.domain.orders import Verb
    from seeds.domain.wording import short

    offers, receipt = review(settings, Verb(verb), job_ids)
    for offer in offers:
        say(f"{verb.capitalize()}ed the answer to {offer.job}, by {short(offer.agent)}.")
    for warning in receipt.warnings:
        say(warning, "yellow")


COMMANDS = [jobs, accept, reject]
