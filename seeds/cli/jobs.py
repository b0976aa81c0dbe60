"""Print the jobs as a table, as JSON or as CSV. A stranger's answer stays text in each."""

import csv
import json
import re
import sys
from collections import Counter
from collections.abc import Sequence

import click
import trio

from seeds.cli import options
from seeds.cli.orders import Receipt, give
from seeds.cli.printing import without_formulas
from seeds.cli.view import open_view
from seeds.core.domain.orders import Verb
from seeds.core.domain.policy import Service
from seeds.errors import Fatal, SetupError, printable
from seeds.jobs.board import JobBoard
from seeds.jobs.export import JobRow, _fetch, _row
from seeds.jobs.file import read_jobs
from seeds.jobs.states import JobState, Offer
from seeds.requester import reports
from seeds.settings import Settings
from seeds.terminal import note, say, write
from seeds.wording import short

_SHOWN = 40
# An answer keeps its line breaks, tabs and every sort of space. These could act on a terminal.
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_jobs = click.argument("job_ids", metavar="JOB...", nargs=-1, required=True)


def print_json(rows: Sequence[JobRow]) -> None:
    lines = ",\n".join(json.dumps(row._asdict()) for row in rows)
    write(f"[\n{lines}\n]\n" if rows else "[]\n")


def print_csv(rows: Sequence[JobRow]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(JobRow._fields)
    writer.writerows(map(_cell, row) for row in rows)
    sys.stdout.flush()


def show(rows: Sequence[JobRow]) -> None:
    width = max([len("Job"), *(len(row.job) for row in rows)])
    template = f"%-{width}s  %-8s  %-{_SHOWN}s  %s"
    say(template % ("Job", "State", "Input", "Answer"), "bold")
    cells = (
        (r.job, r.state, _start(r.input), f"{_start(r.answer)} {r.reason}".strip()) for r in rows
    )
    write("".join((template % line).rstrip() + "\n" for line in cells))
    counts = Counter(row.state for row in rows)
    words = {JobState.REVIEW: "in review", JobState.GIVEN_UP: "given up"}
    totals = ", ".join(f"{counts[s]:,} {words.get(s, s)}" for s in JobState if counts[s])
    say(f"Jobs: {totals or 'none'}. Paid: {sum(row.cost for row in rows):,} credits.", "bold")
    if counts[JobState.REVIEW]:
        say("Read the whole answers with --csv or --json, and then run accept or reject.", "dim")


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _start(value: object) -> str:
    text = printable(_text(value)[: _SHOWN + 1])
    return text if len(text) <= _SHOWN else text[: _SHOWN - 1] + "…"


def _cell(value: object) -> str:
    return without_formulas(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], _text(value)))


def gather(settings: Settings) -> tuple[list[JobRow], tuple[str, ...]]:
    """Return the rows, and notes on how far to trust them."""
    jobs = list(read_jobs(settings))
    with open_view(settings) as view:
        state = view.of(Service.REQUESTER)
        found = list(JobBoard(state.mirror, state.snapshot, state.now).standings(jobs))
        names, issuers = reports.names_and_activity(state.mirror.db), state.snapshot.policy.issuers
    notes = view.notes
    if settings.requester.jobs is None:
        notes += ("No jobs file is set. Give its path in requester.jobs.",)
    offers = [standing.offer for standing in found if standing.offer]
    contents = trio.run(_fetch, settings, offers, issuers) if offers else {}
    return [_row(standing, names, contents) for standing in found], notes


def review(settings: Settings, verb: Verb, job_ids: Sequence[str]) -> tuple[list[Offer], Receipt]:
    """Order the Verifier to pass or fail these jobs' present answers, or else order nothing."""
    with open_view(settings) as view:
        state = view.of(Service.REQUESTER)
        board, offers = JobBoard(state.mirror, state.snapshot, state.now), []
        for job in dict.fromkeys(job_ids):
            found = board.standing(job)
            if found is None or found.offer is None:
                raise SetupError(f"the job {job[:100]!r} has no answer, so nothing was done")
            if found.state not in (JobState.REVIEW, JobState.UNREAD, JobState.DONE):
                raise Fatal(f"the job {job[:100]!r} is {found.state}, so nothing was done")
            offers.append(found.offer)
    return offers, give(settings, verb, [offer.result for offer in offers if offer.result])


@click.command()
@options.with_settings()
@options.as_json
@options.as_csv
def jobs(settings: Settings, as_json: bool, as_csv: bool) -> None:
    """List the jobs in requester.jobs, with their answers."""

    options.at_most_one(json=as_json, csv=as_csv)
    rows, notes = gather(settings)
    for line in notes:
        note(line)
    (print_json if as_json else print_csv if as_csv else show)(rows)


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

    offers, receipt = review(settings, Verb(verb), job_ids)
    for offer in offers:
        say(f"{verb.capitalize()}ed the answer to {offer.job}, by {short(offer.agent)}.")
    for warning in receipt.warnings:
        say(warning, "yellow")
