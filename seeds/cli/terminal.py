"""Printing for people. Markup is off and control characters are spelt out: text stays text."""

from collections.abc import Iterable
from datetime import UTC, datetime

from rich.console import Console
from rich.table import Table
from rich.text import Text

from seeds.errors import printable

console = Console(markup=False, highlight=False, emoji=False)

_LARGEST_EXACT = 10**300
_LAST_DATE = 253402300799


def text(value: object, style: str = "") -> Text:
    return value if isinstance(value, Text) else Text(printable(str(value)), style)


def say(value: object = "", style: str = "") -> None:
    console.print(text(value, style), soft_wrap=True)


def table(rows: Iterable[Iterable[object]], *headers: str) -> None:
    grid = Table(*headers, box=None, show_header=bool(headers), pad_edge=False)
    for row in rows:
        grid.add_row(*map(text, row))
    for column in grid.columns:
        column.overflow = "fold"
    console.print(grid)


def short(some_id: str) -> str:
    return some_id[:12]


def amount(value: int) -> int | str:
    """A stranger's reward can have more digits than Python will print."""
    if abs(value) <= _LARGEST_EXACT:
        return value
    return f"about {'-' * (value < 0)}2^{value.bit_length()}"


def date(seconds: float) -> str:
    moment = datetime.fromtimestamp(min(max(seconds, 0), _LAST_DATE), UTC)
    return moment.strftime("%Y-%m-%d %H:%M:%SZ")


def span(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s"
