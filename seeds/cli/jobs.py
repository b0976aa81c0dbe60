"""Defines `jobs`, `accept` and `reject`, which list the jobs and review their answers.

Answers come from strangers, so they are escaped and cannot act on a terminal or a spreadsheet.
"""

import csv
import json
import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from itertools import count
from pathlib import Path

import click
import trio

from seeds.cli import options
from seeds.cli.orders import give, pasted_column
from seeds.cli.printing import without_formulas
from seeds.cli.view import open_view
from seeds.core.domain.orders import Verb
from seeds.core.domain.policy import Service
from seeds.errors import SetupError, printable
from seeds.jobs.board import Standing
from seeds.jobs.export import JobRow, Listing, open_listing
from seeds.jobs.review import find_answers
from seeds.jobs.states import JobState
from seeds.protocol.bodies import MAX_REASON_LENGTH
from seeds.settings.table import Settings
from seeds.terminal import note, say, write
from seeds.wording import short

_SHOWN = 40
_ROWS_SHOWN = 30
# An answer keeps its line breaks, tabs and every sort of space. These could act on a terminal.
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NEGATIVE = re.compile(r"-[0-9]+([.,][0-9]+)?([eE][-+]?[0-9]+)?")

_answers = click.argument("words", metavar="JOB...", nargs=-1, required=True)


@click.command()
@options.with_settings()
@click.option("--state", type=click.Choice([s.value for s in JobState]), help="List only these.")
@click.option("--ids", is_flag=True, help="Print the result id of each answer, one a line.")
@click.option("--xlsx", type=click.Path(path_type=Path), metavar="FILE", help="Write a workbook.")
@options.as_json
@options.as_csv
def jobs(
    settings: Settings, state: str | None, ids: bool, xlsx: Path | None, as_json: bool, as_csv: bool
) -> None:
    """List the jobs in requester.jobs, with their answers."""
    options.at_most_one(json=as_json, csv=as_csv, ids=ids, xlsx=bool(xlsx))
    source, others = settings.requester.jobs, count()
    is_summed_up = not (state or ids or xlsx or as_json or as_csv)

    def is_chosen(job: Standing) -> bool:
        if is_summed_up:
            return job.state is JobState.REVIEW or next(others) < _ROWS_SHOWN
        return state in (None, job.state)

    with open_listing(settings) as listing:
        if xlsx and source and xlsx.exists() and xlsx.samefile(source):
            raise SetupError(f"{xlsx} is the jobs file; give --xlsx another name")
        with open_view(settings) as view:
            checks = view.of(Service.VERIFIER).mirror.checks
            listing.choose(view.of(Service.REQUESTER), checks, is_chosen)
        unset = [] if source else ["No jobs file is set. Give its path in requester.jobs."]
        for line in (*view.notes, *unset):
            note(line)
        if not ids:
            trio.run(listing.fetch, settings)
        rows = (row for row, _ in listing)
        if xlsx:
            listing.save_workbook(xlsx)
            say(f"Wrote {xlsx}. {_totals(listing)}")
        elif ids:
            sys.stdout.writelines(f"{row.result_id}\n" for row in rows if row.result_id)
        elif as_json:
            _print_json(rows)
        elif as_csv:
            writer = csv.writer(sys.stdout, lineterminator="\n")
            writer.writerow(JobRow._fields)
            writer.writerows(map(_csv_row, rows))
        else:
            _show(listing, state)
        sys.stdout.flush()


def _print_json(rows: Iterable[JobRow]) -> None:
    before = "[\n"
    for row in rows:
        sys.stdout.write(before + json.dumps(row._asdict()))
        before = ",\n"
    write("[]\n" if before == "[\n" else "\n]\n")


def _show(listing: Listing, state: str | None) -> None:
    """Print a line for each job that was chosen, and then the totals of all jobs.

    If a job has an answer and is in review or in `state`, its input and answer are printed in full
    below its line.
    """
    template, shown = f"%-{max(listing.longest_id, 3)}s  %-8s  %-{_SHOWN}s  %s", 0
    say(template % ("Job", "State", "Input", "Answer"), "bold")
    for row, _ in listing:
        shown, is_whole = shown + 1, row.result_id and row.state in (state, JobState.REVIEW)
        last = "" if is_whole else " | ".join(filter(None, (_start(row.answer), row.reason)))
        say((template % (row.job, row.state, _start(row.input), last)).rstrip())
        for field in ("input", "answer", "reason", "result_id") if is_whole else ():
            # Each line has a bar, so that no answer can imitate a line of ours.
            for n, line in enumerate(_text(getattr(row, field)).splitlines()):
                say(f"  {'' if n else field:<9} | {line}")
    if not state and (hidden := listing.counts.total() - shown):
        say(f"and {hidden:,} more, which --state and --xlsx list.", "dim")
    say(_totals(listing), "bold")
    if listing.counts[JobState.REVIEW] or listing.counts[JobState.UNREAD]:
        say("Read the answers, and then run accept or reject. --state shows any whole.", "dim")


def _totals(listing: Listing) -> str:
    words, counts = {JobState.REVIEW: "in review", JobState.GIVEN_UP: "given up"}, listing.counts
    totals = ", ".join(f"{counts[s]:,} {words.get(s, s)}" for s in JobState if counts[s])
    return f"Jobs: {totals or 'none'}. Paid: {listing.paid:,} credits."


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _start(value: object) -> str:
    text = printable(_text(value)[: _SHOWN + 1])
    return text if len(text) <= _SHOWN else text[: _SHOWN - 1] + "…"


def _csv_row(row: JobRow) -> list[object]:
    return [v if v is None or type(v) in (int, float) else _csv_text(_text(v)) for v in row]


@lru_cache(64)  # Most rows repeat a state, a capability and a reason.
def _csv_text(text: str) -> str:
    text = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
    return text if _NEGATIVE.fullmatch(text) else without_formulas(text)


@click.command()
@_answers
@options.with_settings()
def accept(settings: Settings, words: tuple[str, ...]) -> None:
    """Accept these answers, and pay for any that is unpaid.

    A JOB is a job's id or an answer's result id, and - reads a column of them from standard input.
    """
    _review(settings, Verb.ACCEPT, words)


@click.command()
@_answers
@options.with_settings()
@click.option("--reason", default="", metavar="TEXT", help="Tell the agents why. This is public.")
def reject(settings: Settings, words: tuple[str, ...], reason: str) -> None:
    """Refuse these answers, even paid ones, and offer their jobs again.

    A JOB is a job's id or an answer's result id, and - reads a column of them from standard input.
    """
    if len(reason := printable(" ".join(reason.split()))) > MAX_REASON_LENGTH:
        raise SetupError(f"--reason may have at most {MAX_REASON_LENGTH} characters")
    _review(settings, Verb.REJECT, words, reason)


def _review(settings: Settings, verb: Verb, words: tuple[str, ...], reason: str = "") -> None:
    given = [word for word in words if word != "-"]
    if not (given := given + ([*pasted_column().values()] if "-" in words else [])):
        say("No answer was given, so nothing was done.")
        return
    with open_view(settings) as view:
        answers = find_answers(view.of(Service.REQUESTER), given, verb is Verb.ACCEPT)
    receipt = give(settings, verb, [str(offer.result) for offer, _ in answers], reason=reason)
    for offer, effect in answers:
        say(f"{verb.capitalize()}ed the answer to {offer.job}, by {short(offer.agent)}. {effect}")
    for warning in receipt.warnings:
        say(warning, "yellow")
