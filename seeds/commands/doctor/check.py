from typing import Literal

from attrs import frozen


@frozen
class Check:
    """One thing that `doctor` looked at."""

    name: str
    result: Literal["ok", "skip", "warn", "fail"]
    found: str
    fix: str = ""
