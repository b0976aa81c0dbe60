"""Printing for people. Control characters are spelt out, so a stranger's text stays text."""

import os
import sys
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest
from typing import NamedTuple

import click

from seeds.errors import printable

_PROGRESS_EVERY = 5  # seconds, where there is no terminal to redraw
_GAP = "  "
_NARROWEST = 20


class Styled(NamedTuple):
    value: object
    style: str = ""
    """A colour, `bold` or `dim`, or several of them."""


def write(text: str) -> None:
    """Flushed, so that a reader who has gone is noticed here and not at the exit."""
    sys.stdout.write(text)
    sys.stdout.flush()


def say(value: object = "", style: str = "") -> None:
    write(_painted(printable(str(value)), style) + "\n")


def note(value: object) -> None:
    """On standard error, apart from the rows that a pipe may be reading."""
    click.echo(printable(str(value)), err=True)


def table(rows: Iterable[Iterable[object]], *headers: str) -> None:
    """The widest column is folded to fit a terminal. In a pipe, a row is one line."""
    given = [[Styled(header, "bold") for header in headers]] if headers else []
    given += [[c if isinstance(c, Styled) else Styled(c) for c in row] for row in rows]
    texts = [[printable(str(cell.value)) for cell in row] for row in given]
    widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]
    if widths and (room := _terminal_width()):
        excess = sum(widths) + len(_GAP) * (len(widths) - 1) - room
        while excess > 0 and max(widths) > _NARROWEST:
            widths[widths.index(max(widths))] -= 1
            excess -= 1
    lines = []
    for row, cells in zip(given, texts, strict=True):
        for parts in zip_longest(*map(_fold, cells, widths), fillvalue=""):
            padded = (
                _painted(part, cell.style) + " " * (width - _width(part))
                for part, cell, width in zip(parts, row, widths, strict=True)
            )
            lines.append(_GAP.join(padded).rstrip() + "\n")
    write("".join(lines))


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
            with suppress(OSError):  # the work matters more than its watcher
                note(f"{what}: {done:,} of {total:,}")
            due = time.monotonic() + _PROGRESS_EVERY

    yield tell


def _painted(text: str, style: str) -> str:
    env, words = os.environ, style.split()
    has_colour = env.get("FORCE_COLOR") or (sys.stdout.isatty() and env.get("TERM") != "dumb")
    if not (text and words and has_colour) or env.get("NO_COLOR"):
        return text
    colour = next((word for word in words if word not in ("bold", "dim")), None)
    return click.style(text, fg=colour, bold="bold" in words or None, dim="dim" in words or None)


def _terminal_width() -> int | None:
    if not sys.stdout.isatty():
        return None
    import shutil

    return shutil.get_terminal_size().columns


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def _fold(text: str, width: int) -> list[str]:
    """Between words only, so that an id can be copied whole."""
    if _width(text) <= width:
        return [text]
    first, *words = text.split(" ")
    lines = [first]
    for word in words:
        if _width(lines[-1]) + 1 + _width(word) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
