"""Print for people, with control characters escaped so that no stranger can drive the terminal.

Importing rich takes as long as a short command, so plain output to a pipe does without it.
"""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import click

from seeds.errors import printable

_SECONDS_BETWEEN_LINES = 5
_GAP = "  "
_NARROWEST = 20


class Styled(NamedTuple):
    value: object
    style: str = ""
    """Names a style in the words of the rich library, such as `bold red`."""


def write(text: str) -> None:
    """Write and flush, so that a closed pipe is noticed here and not at the exit."""
    sys.stdout.write(text)
    sys.stdout.flush()


def say(value: object = "", style: str = "") -> None:
    write(_painted(printable(str(value)), style) + "\n")


def note(value: object) -> None:
    """Print on standard error, away from the rows that a pipe may be reading."""
    click.echo(printable(str(value)), err=True)


def table(rows: Iterable[Iterable[object]], *headers: str) -> None:
    """Print aligned columns. On a terminal, wrap the last column between words.

    The tables of rich would cut or split an id that does not fit, and nobody could then copy it.
    """
    given = [[Styled(header, "bold") for header in headers]] if headers else []
    given += [[c if isinstance(c, Styled) else Styled(c) for c in row] for row in rows]
    texts = [[printable(str(cell.value)) for cell in row] for row in given]
    widths = [max(map(_width, column)) + len(_GAP) for column in zip(*texts, strict=True)][:-1]
    lines, indent = [], sum(widths)
    for row, cells in zip(given, texts, strict=True):
        start = "".join(
            _painted(text, cell.style) + " " * (width - _width(text))
            for text, cell, width in zip(cells, row, widths, strict=False)
        )
        for part in _wrapped(cells[-1], indent):
            lines.append((start + _painted(part, row[-1].style)).rstrip() + "\n")
            start = " " * indent
    write("".join(lines))


@contextmanager
def progress(what: str) -> Iterator[Callable[[int, int], None]]:
    """Show progress on standard error, and yield a function that takes the count and the total.

    A terminal gets a bar. Anything else gets a line every few seconds, so short work prints
    nothing.
    """
    if sys.stderr and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(what, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return

    due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def tell(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            with suppress(OSError):  # The work goes on even if nobody reads this.
                note(f"{what}: {done:,} of {total:,}")
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    yield tell


def _painted(text: str, style: str) -> str:
    if not style or not (sys.stdout.isatty() or "FORCE_COLOR" in os.environ):
        return text
    from rich.console import Console

    console = Console()
    has_colour = console.color_system and not console.no_color
    return console.get_style(style).render(text) if has_colour else text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _wrapped(text: str, indent: int) -> list[str]:
    if not sys.stdout.isatty():
        return [text]
    import shutil
    import textwrap

    room = max(shutil.get_terminal_size().columns - indent, _NARROWEST)
    return textwrap.wrap(text, room, break_long_words=False, break_on_hyphens=False) or [""]
