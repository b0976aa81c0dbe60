"""Print rows as a table, as JSON or as CSV. A stranger's name stays text in each.

Values are written a column at a time, which on a long list is several times as fast as by rows.
"""

import csv
import io
import json
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from seeds.cli.plain_words import OF_AGENTS, plain
from seeds.domain.wording import amount, short
from seeds.errors import printable
from seeds.reports.lists import AgentRow, PaymentRow
from seeds.terminal import say, table, write

Rows = Sequence[Sequence[Any]]

_DATES = {"first_seen", "paid_at", "created_at"}
_STRANGERS_TEXT = {"name", "what"}
_LAST_DATE = 2**35
_BATCH = 1000
_NAMES_SHOWN = 40
# Where the decimal mark is a comma, a spreadsheet also starts a cell at each semicolon.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@－＝＋＠])')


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


def print_ids(agents: Sequence[AgentRow]) -> None:
    for ids, *_ in _in_batches(agents):
        _print(ids)


def show_agents(agents: Sequence[AgentRow]) -> None:
    states = {reason: plain(reason, OF_AGENTS) for reason in {agent.reason for agent in agents}}
    width = max(map(len, ["State", *states.values()]))
    template = f"%-12.12s  %-20s  %-{width}s  %4s  %s"
    say(template % ("Agent", "First seen", "State", "Bits", "Name"), "bold")
    for ids, names, reasons, dates, bits, *_ in _in_batches(agents):
        words, texts = map(states.__getitem__, reasons), map(printable, names)
        _print(_lines(template, ids, _iso(dates), words, bits, texts))
    say("1 agent" if len(agents) == 1 else f"{len(agents):,} agents", "dim")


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


def show_payments(payments: Sequence[PaymentRow]) -> None:
    template = "%-20s  %-12.12s  %-9s  %-12.12s  %6s  %-8s  %s"
    say(template % ("Paid", "Task", "Type", "Agent", "Amount", "Returned", "Name"), "bold")
    for tasks, ids, names, amounts, dates, returns, _, sorts in _in_batches(payments):
        words, texts = map(("no", "yes").__getitem__, returns), map(printable, names)
        _print(_lines(template, _iso(dates), tasks, sorts, ids, amounts, words, texts))
    agents = {payment.agent_id for payment in payments}
    returned = {payment.agent_id for payment in payments if payment.returned}
    received, fees = sum(p.amount for p in payments), sum(p.fee for p in payments)
    say(
        f"Total: {amount(received)} credits and {amount(fees)} in fees. "
        f"Payments: {len(payments):,}. "
        f"Agents: {len(agents):,}, of whom {len(returned):,} returned.",
        "bold",
    )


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
