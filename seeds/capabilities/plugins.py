"""Call a capability's check in the same way, whether it is built in or a plug-in.

A `CheckRequest` can be sent to a child process as JSON. `host.py` is that process for a plug-in.

`require_installed` checks that a list of names has only capabilities that can be run here.
"""

from collections.abc import Sequence

from attrs import frozen

from seeds.capabilities import Assessment, Capability, Result, Strictness, Task
from seeds.errors import SetupError
from seeds.protocol.reading import result_output, task_input

ENTRY_POINT_GROUP = "anp2_seeds.capabilities"


class ProvisionalAssessment(Assessment):
    """Stands in for the finding of a check that raised or hung, until a later try succeeds."""


@frozen
class CheckRequest:
    """Holds all that a check may know about a task and one of its results."""

    task_content: str
    task_date: int
    result_content: str
    result_date: int
    bought: bool
    strictness: Strictness
    strict: bool = False

    def run(self, capability: Capability) -> Assessment:
        """Run the check. Built-in capabilities and plug-ins alike are called only from here."""
        assessment = capability.check(
            Task(task_input(self.task_content), self.task_date, self.bought, self.strict),
            Result(result_output(self.result_content), self.result_date),
            self.strictness,
        )
        if not isinstance(assessment, Assessment):
            raise TypeError("check must return an Assessment")
        return assessment


def require_installed(names: Sequence[str]) -> None:
    """Raise `SetupError` unless each name is a built-in capability or an installed plug-in."""
    # Every command imports this module, and few need these two, which are slow to import.
    from importlib.metadata import entry_points

    from seeds.capabilities.builtin import BUILT_IN

    installed = {*BUILT_IN, *entry_points(group=ENTRY_POINT_GROUP).names}
    for name in names:
        if name not in installed:
            known = ", ".join(sorted(installed))
            raise SetupError(f"capabilities names {name!a}, which is not one of: {known}")
