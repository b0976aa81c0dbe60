"""The result of one of `doctor`'s checks."""

from typing import Literal

from attrs import frozen


@frozen
class Check:
    """Record one thing that `doctor` looked at, what it found, and the fix if one is needed."""

    name: str
    result: Literal["ok", "skip", "warn", "fail"]
    found: str
    fix: str = ""
