"""Print the jobs as a table, as JSON or as CSV. A stranger's answer stays text in each."""

import csv
import json
import re
import sys
from collections import Counter
from collections.abc import Sequence

from seeds.cli.lists import without_formulas
from seeds.commands.jobs import JobRow
from seeds.domain.jobs import JobState
from seeds.errors import printable
from seeds.terminal import say, write

_SHOWN = 40
# An answer keeps its line breaks, tabs and every sort of space. These could act on a terminal.
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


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
