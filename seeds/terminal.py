"""Printing for people. Markup is off and control characters are spelt out: text stays text."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import click

from seeds.errors import printable

_PROGRESS_EVERY = 5  # seconds, where there is no terminal to redraw


class Styled(NamedTuple):
    value: object
    style: str = ""
    """A colour, `bold` or `dim`, or several of them."""


def say(value: object = "", style: str = "") -> None:
    words = style.split()
    colour = next((word for word in words if word not in ("bold", "dim")), None)
    line = printable(str(value))
    click.secho(line, fg=colour, bold="bold" in words or None, dim="dim" in words or None)


def table(rows: Iterable[Iterable[object]], *headers: str) -> None:
    """Folded to the terminal's width."""
    from rich.console import Console  # slow to import, and JSON needs none of it
    from rich.table import Table
    from rich.text import Text

    grid = Table(*headers, box=None, show_header=bool(headers), pad_edge=False)
    for row in rows:
        cells = (cell if isinstance(cell, Styled) else Styled(cell) for cell in row)
        grid.add_row(*(Text(printable(str(value)), style) for value, style in cells))
    for column in grid.columns:
        column.overflow = "fold"
    Console(markup=False, highlight=False, emoji=False).print(grid)


@contextmanager
def progress(what: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to tell how much is done, of how much. It shows on standard error."""
    if sys.stderr and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(what, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return

    due = time.monotonic() + _PROGRESS_EVERY

    def tell(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            click.echo(f"{what}: {done:,} of {total:,}", err=True)
            due = time.monotonic() + _PROGRESS_EVERY

    yield tell
