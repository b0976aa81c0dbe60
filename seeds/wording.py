"""Ids, amounts and times, written as people read them."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

_LARGEST_EXACT = 10**300
_LARGEST_IN_FULL = 10**15
_IDS_SHOWN = 10
_LAST_DATE = 253402300799


def short(some_id: str) -> str:
    return some_id[:12]


def some(ids: Sequence[str]) -> str:
    shown = ", ".join(map(short, ids[:_IDS_SHOWN]))
    return f"{shown}, …" if len(ids) > _IDS_SHOWN else shown


def amount(value: int) -> int | str:
    """Return `value` as it is, or its rough size as text if it is huge.

    A stranger's reward can have more digits than Python will print.
    """
    if abs(value) <= _LARGEST_EXACT:
        return value
    return f"about {'-' if value < 0 else ''}2^{value.bit_length()}"


def number(value: int) -> str:
    """Write a number in full, or only its size if a stranger has made it too long to read."""
    return f"{value:,}" if value < _LARGEST_IN_FULL else f"about 10^{round(math.log10(value))}"


def counted(count: int, noun: str) -> str:
    return f"{number(count)} {noun}" if count == 1 else f"{number(count)} {noun}s"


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
