"""Print rows as a table, as JSON or as CSV, and put the reasons of the services in plain words.

A stranger's text is escaped, so that it cannot act on a terminal or a spreadsheet. JSON and CSV are
encoded a column at a time, in batches that fit the processor's cache. On a log of 500,000 events,
that saves `agents` 0.3 s for JSON and 0.8 s for CSV.
"""

import csv
import io
import json
import re
import string
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from seeds.errors import printable
from seeds.terminal import say, table, write
from seeds.wording import short

Rows = Sequence[Sequence[Any]]
_Encoder = Callable[[str, Sequence[Any]], Iterable[Any]]

_DATES = {"first_seen", "last_seen", "paid_at", "created_at"}
_LAST_DATE = 2**35
_BATCH = 1000
_NAMES_SHOWN = 40
# Translating by this table leaves nothing of a text that CSV can hold as it is.
_HARMLESS = str.maketrans("", "", string.ascii_letters + string.digits + "._")
# Where the decimal mark is a comma, a spreadsheet also starts a cell at each semicolon.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@－＝＋＠])')

_OF_EITHER = {
    "awaiting_result": "awaiting an answer",
    "awaiting_verdict": "awaiting a verdict",
    "checking": "being checked",
    "fetching": "waiting for the relay",
    "plugin_busy": "waiting for a plug-in",
    "plugin_failed": "stuck on a plug-in",
    "decision_failed": "stuck on a bug",
    "relay_refused": "refused by the relay",
    "work_too_hard": "stuck on proof of work",
    "max_supply": "over the supply limit",
}
OF_AGENTS = _OF_EITHER | {
    "ours": "our own key",
    "no_profile": "without a profile",
    "no_declaration": "without a capability",
    "near_miss": "with a misspelt capability",
    "other_capability": "with another capability",
    "too_old": "long inactive",
    "first_task": "due a first task",
    "retry": "due another try",
    "spoiled": "due a replacement",
    "reissued": "due an extra task",
    "paused": "waiting out the pause",
    "hourly_budget": "over the hourly budget",
    "daily_budget": "over the daily budget",
    "in_crowd": "waiting in a crowd",
    "never_answered": "waiting for a retry",
    "awaiting_reserve": "waiting for the reserve",
    "cooling_off": "waiting after a theft",
}
OF_TASKS = _OF_EITHER | {
    **dict.fromkeys(("release", "trust_vote"), "paid"),
    **dict.fromkeys(("check_passed", "plausible", "buyer_passed"), "awaiting a verdict"),
    **dict.fromkeys(("check_failed", "late", "wrong_payee", "not_accepted"), "failed"),
    **dict.fromkeys(("already_paid", "buyer_failed", "refund"), "failed"),
    **dict.fromkeys(("no_check", "high_stakes", "own_task"), "left to other verifiers"),
    **dict.fromkeys(("unsure", "awaiting_buyer"), "awaiting the buyer's word"),
    "other_task_first": "awaiting a verdict",
    "passed": "passed without credit",
    "overdraft": "beyond the buyer's overdraft",
    "low_trust": "waiting for trust",
    "history": "too old to judge",
}


def print_table(columns: Mapping[str, str], rows: Iterable[tuple[object, ...]]) -> None:
    """Print a long table. `columns` maps each title to a width for `%s`, such as `-12.12`.

    Unlike `terminal.table`, this measures no cell. The caller makes a stranger's text printable.
    """
    template = "  ".join(f"%{width}s" for width in columns.values())
    say(template % tuple(columns), "bold")
    print_lines(map(template.__mod__, rows))


def print_json(names: Sequence[str], rows: Rows) -> None:
    """Print an array with one object on each line, which suits a pager and grep."""
    template = ", ".join(json.dumps(name).replace("%", "%%") + ": %s" for name in names)
    before = "[\n"
    for objects in _batches(f"{{{template}}}", _json_values, names, rows):
        write(before + ",\n".join(objects))
        before = ",\n"
    write("\n]\n" if rows else "[]\n")


def print_csv(names: Sequence[str], rows: Rows) -> None:
    """Print a header, and then one line for each row. Each column holds values of one type."""
    print_lines([",".join(_csv_cells("", names))])
    for lines in _batches(",".join(["%s"] * len(names)), _csv_cells, names, rows):
        print_lines(lines)


def print_lines(lines: Iterable[str]) -> None:
    write("\n".join([*lines, ""]))


def show_names(names: Mapping[str, str]) -> None:
    """List agents by id and name, so that one who does not belong among them stands out.

    In a long list, names that differ only in their numbers share a line, and the rarest come first.
    """
    groups = defaultdict(list)
    for agent, name in names.items():
        groups[re.sub(r"[0-9a-f]*[0-9][0-9a-f]*", "0", name.casefold())].append(agent)
    lines = sorted(groups.values(), key=len)
    if len(names) <= _NAMES_SHOWN:
        lines = [[agent] for group in lines for agent in group]
    rows = []
    for first, *others in lines[:_NAMES_SHOWN]:
        more = f" and {len(others):,} more named like it" if others else ""
        rows.append((f"  {short(first)}", (names[first] or "(no name)") + more))
    table(rows)
    if hidden := sum(map(len, lines[_NAMES_SHOWN:])):
        say(f"  and {hidden:,} more. The columns of agents --csv show who is ignored or approved.")


def _batches(
    template: str, encode: _Encoder, names: Sequence[str], rows: Rows
) -> Iterator[Iterable[str]]:
    """Yield the rows in batches, each row as the template filled with its encoded values."""
    for start in range(0, len(rows), _BATCH):
        columns = map(encode, names, zip(*rows[start : start + _BATCH], strict=True))
        yield map(template.__mod__, zip(*columns, strict=True))


def _json_values(_name: str, column: Sequence[object]) -> Iterable[str]:
    """Return the JSON of each value in the column.

    One call encodes them all, which is quicker, unless the column holds lists or objects that would
    then break over several lines.
    """
    lines = json.dumps(column, separators=("\n", ": "))[1:-1].split("\n")
    return lines if len(lines) == len(column) else map(json.dumps, column)


def _csv_cells(name: str, column: Sequence[Any]) -> Iterable[Any]:
    if name in _DATES:
        return map(iso, column)
    if isinstance(column[0], bool):
        return map(("false", "true").__getitem__, column)
    # Numbers, ids and reasons need no quoting. Passing them through `csv` would add 0.2 s.
    if not isinstance(column[0], str) or not "".join(column).translate(_HARMLESS):
        return column
    text, cells = io.StringIO(), map(without_formulas, map(printable, column))
    csv.writer(text, lineterminator="\n").writerows(zip(cells))
    return text.getvalue().split("\n")[:-1]


def iso(seconds: int) -> str:
    """Write a Unix time in ISO 8601.

    The text up to the hour and the text after it are cached apart, which saves the `agents` command
    0.15 s on a long log.
    """
    return _hour(seconds // 3600) + _rest_of_hour(seconds % 3600)


@cache
def _hour(hours: int) -> str:
    return time.strftime("%Y-%m-%dT%H:", time.gmtime(min(max(hours * 3600, 0), _LAST_DATE)))


@cache
def _rest_of_hour(seconds: int) -> str:
    return f"{seconds // 60:02}:{seconds % 60:02}Z"


def without_formulas(text: str) -> str:
    """Put a quote before whatever a spreadsheet would take for a formula."""
    return _FORMULA.sub(r"\1'", text) if _FORMULA.search(text) else text


def plain(reason: str, phrases: Mapping[str, str]) -> str:
    """Return the entry of `phrases` for a reason, or else its name with spaces for underscores."""
    return phrases.get(reason) or reason.replace("_", " ")


def tally(counts: Mapping[str, int], phrases: Mapping[str, str]) -> str:
    """Write counts by reason on one line, largest first, such as "3 paid, 1 failed".

    Reasons that have the same entry in `phrases` are added up.
    """
    totals: Counter[str] = Counter()
    for reason, count in counts.items():
        totals[plain(reason, phrases)] += count
    return ", ".join(f"{count:,} {words}" for words, count in totals.most_common() if count)
