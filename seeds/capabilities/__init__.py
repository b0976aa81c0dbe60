"""Make tasks and check their results. This module is the public interface for plug-ins.

A capability is a way to make a task and a way to check its result. A check sees only the task and
the result, so the two services can run on different hosts. Read `builtin` next, which lists the
capabilities that ship with the package. `plugins` finds the others, and `core.checks` runs both.
"""

from collections.abc import Mapping
from random import Random
from typing import Literal, Protocol, Self

from attrs import field, frozen, validators

__all__ = ["Assessment", "Capability", "Result", "Strictness", "Task"]

Strictness = Literal["structural", "known-answer"]


@frozen
class Task:
    """Holds what a check sees of a task. Anyone can post one, so `input` may be any JSON value."""

    input: object
    created_at: int
    bought: bool = False
    """True if an ordinary agent pays for the task itself, and False if we issued the task."""
    strict: bool = False
    """True for every task but a newcomer's first, which is called its bootstrap.

    A task that is `bought` is checked strictly whatever this field says.
    """

    @property
    def is_bootstrap(self) -> bool:
        """Tell whether this is a newcomer's first task, which asks only for an honest attempt."""
        return not (self.strict or self.bought)


@frozen
class Result:
    """Holds what a check sees of a result. `output` may be any JSON value."""

    output: object
    created_at: int


@frozen
class Assessment:
    """Holds what a check found.

    `reasons` are published, so each should say what to fix, and should not quote the task or the
    result.
    """

    passed: bool = field(validator=validators.instance_of(bool))
    score: float = field(validator=[validators.ge(0), validators.le(1)])
    reasons: tuple[str, ...] = field(
        validator=validators.deep_iterable(
            validators.instance_of(str), validators.instance_of((tuple, list))
        )
    )
    known_correct: bool = False
    """True if the result matches a known answer, as opposed to only looking right."""
    sure: bool = field(default=True, validator=validators.instance_of(bool))
    """False if the check cannot tell right from wrong, which leaves the decision to the buyer."""
    by_model: bool = False
    """True if the finding rests on the language model, which filters junk and is no judge.

    Whoever pays for the task can overrule such a finding with a verdict of their own. Such a pass
    is published with the reason `plausible`.
    """

    @sure.validator
    def _require_sure_to_pass(self, _: object, sure: bool) -> None:
        if self.passed and not sure:
            raise ValueError("an assessment that is not sure cannot pass")

    @classmethod
    def unsure(cls, *reasons: str) -> Self:
        """Build the finding of a check that can neither pass nor fail the result."""
        return cls(passed=False, score=0.0, reasons=reasons, sure=False)


class Capability(Protocol):
    @property
    def name(self) -> str:
        """Return the id that agents declare, such as `transform.text.demo`."""

    @property
    def output_example(self) -> Mapping[str, object]:
        """Return a sample `output` with placeholders, which each task's instructions show."""

    def make_task(self, rng: Random) -> Mapping[str, object]:
        """Return the `input` of a new task."""

    def check(self, task: Task, result: Result, strictness: Strictness) -> Assessment:
        """Pass the result, fail it, or return `Assessment.unsure` to leave it to the buyer."""
