"""A read-only view of one process's state at one moment. Every report is drawn from one."""

from collections.abc import Iterable

from attrs import frozen

from seeds.core.domain.outcomes import Service
from seeds.core.domain.snapshot import Snapshot
from seeds.core.store.mirror import Mirror


@frozen
class Period:
    """Includes its start and not its end, so that two periods which meet count nothing twice."""

    since: float = float("-inf")
    until: float = float("inf")


@frozen
class ReadView:
    mirror: Mirror
    services: frozenset[Service]
    snapshot: Snapshot
    now: float
    events_per_minute: int
    notes: tuple[str, ...] = ()
    """Says why an answer may be out of date."""


def not_ready(problems: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"Not ready: {problem}." for problem in problems)
