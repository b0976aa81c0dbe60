"""Print rows as a table, as JSON or as CSV. A stranger's name stays text in each.

Values are written a column at a time, which on a long list is several times as fast as by rows.
"""

import csv
import io
import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from seeds.errors import printable
from seeds.terminal import say, table, write
from seeds.wording import short

Rows = Sequence[Sequence[Any]]

_DATES = {"first_seen", "paid_at", "created_at"}
_STRANGERS_TEXT = {"name", "what"}
_LAST_DATE = 2**35
_BATCH = 1000
_NAMES_SHOWN = 40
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
    **dict.fromkeys(("check_passed", "buyer_passed", "other_task_first"), "awaiting a verdict"),
    **dict.fromkeys(("check_failed", "late", "wrong_payee", "not_accepted"), "failed"),
    **dict.fromkeys(("already_paid", "buyer_failed", "refund"), "failed"),
    **dict.fromkeys(("no_check", "high_stakes", "own_task"), "left to other verifiers"),
    **dict.fromkeys(("unsure", "awaiting_buyer"), "awaiting the buyer's word"),
    "passed": "passed without credit",
    "overdraft": "beyond the buyer's overdraft",
    "low_trust": "waiting for trust",
    "history": "too old to judge",
}


def print_json(names: Sequence[str], rows: Rows) -> None:
    """Print an array with one object on each line, which suits a pager and grep."""
    template, before = "{" + ", ".join(f'"{name}": %s' for name in names) + "}", "[\n"
    for columns in _in_batches(rows):
        values = (json.dumps(c, separators=("\n", ":"))[1:-1].split("\n") for c in columns)
        write(before + ",\n".join(_lines(template, *values)))
        before = ",\n"
    write("\n]\n" if rows else "[]\n")


def print_csv(names: Sequence[str], rows: Rows) -> None:
    _print([",".join(names)])
    template = ",".join(["%s"] * len(names))
    for columns in _in_batches(rows):
        _print(_lines(template, *map(_cells, names, columns)))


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


def _in_batches(rows: Rows) -> Iterator[list[tuple[Any, ...]]]:
    """Split the rows into batches, and yield the columns of each batch."""
    for start in range(0, len(rows), _BATCH):
        yield list(zip(*rows[start : start + _BATCH], strict=True))


def _lines(template: str, *columns: Iterable[object]) -> Iterator[str]:
    return map(template.__mod__, zip(*columns, strict=True))


def _print(lines: Iterable[str]) -> None:
    write("\n".join(lines) + "\n")


def _iso(dates: Iterable[int]) -> list[str]:
    return [_hour(date // 3600) + _rest_of_hour(date % 3600) for date in dates]


@cache
def _hour(hours: int) -> str:
    return time.strftime("%Y-%m-%dT%H:", time.gmtime(min(max(hours * 3600, 0), _LAST_DATE)))


@cache
def _rest_of_hour(seconds: int) -> str:
    return f"{seconds // 60:02}:{seconds % 60:02}Z"


def _cells(name: str, column: Sequence[Any]) -> Iterable[object]:
    if name in _DATES:
        return _iso(column)
    if name in _STRANGERS_TEXT:
        return _quoted(map(_text_cell, column))
    if isinstance(column[0], bool):
        return map(("false", "true").__getitem__, column)
    return column


def _quoted(cells: Iterable[str]) -> list[str]:
    """Quote one column of text for CSV. Ids need no quoting, and would take a quarter longer."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(cells))
    return text.getvalue().split("\n")[:-1]


def _text_cell(text: str) -> str:
    return without_formulas(printable(text))


def without_formulas(text: str) -> str:
    """Put a quote before whatever a spreadsheet would take for a formula."""
    return _FORMULA.sub(r"\1'", text) if _FORMULA.search(text) else text


def plain(reason: str, phrases: Mapping[str, str]) -> str:
    """Return the phrase for a reason. A name that is plain already needs none."""
    return phrases.get(reason) or reason.replace("_", " ")


def tally(counts: Mapping[str, int], phrases: Mapping[str, str]) -> str:
    """List the counts with the largest first, adding up the reasons that share a phrase."""
    totals: Counter[str] = Counter()
    for reason, count in counts.items():
        totals[plain(reason, phrases)] += count
    return ", ".join(f"{count:,} {words}" for words, count in totals.most_common() if count)
