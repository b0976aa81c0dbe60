"""Expand a wording, which lists the ways to say one thing, such as `(the|that) [front] door`.

`|` separates choices, round brackets group them and square brackets make them optional. Words are
in lower case, with no accents, punctuation or contractions. The first way is the plainest.
"""

import re
from functools import cache

_TOKEN = re.compile(r"[()\[\]|]|[^\s()\[\]|]+")


@cache
def ways(wording: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_choices(_TOKEN.findall(wording)[::-1])))


def plainest(wording: str) -> str:
    return ways(wording)[0]


def mark(text: str, wording: str, symbol: str) -> str:
    """Put `symbol` wherever the words of `text` say `wording`, the longest way first."""
    padded = f" {text} "
    for way in _longest_first(wording):
        if way in padded:
            padded = padded.replace(way, f" {symbol} ")
    return " ".join(padded.split())


def without(text: str, wording: str) -> str | None:
    """Remove `wording` from the text once. Return None if it is required and is not there."""
    padded = f" {text} "
    for way in _longest_first(wording):
        if way in padded:
            return padded.replace(way, " ", 1).strip()
    return text if "" in ways(wording) else None


def says(text: str, wording: str) -> bool:
    padded = f" {text} "
    return any(way in padded for way in _longest_first(wording))


@cache
def _longest_first(wording: str) -> tuple[str, ...]:
    return tuple(f" {way} " for way in sorted(ways(wording), key=len, reverse=True) if way)


def _choices(tokens: list[str]) -> list[str]:
    """Consume `tokens`, which are reversed, up to the bracket that closes this group."""
    finished: list[str] = []
    current = [""]
    while tokens and (token := tokens.pop()) not in ")]":
        if token == "|":
            finished, current = finished + current, [""]
            continue
        endings = _choices(tokens) if token in "([" else [token]
        if token == "[":
            endings.insert(0, "")
        current = [f"{start} {ending}".strip() for start in current for ending in endings]
    return finished + current
