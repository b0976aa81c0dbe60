"""Describe one check of one result, in a form that can also be sent to a child process."""

from attrs import frozen

from seeds.capabilities import Assessment, Capability, Result, Strictness, Task
from seeds.protocol.reading import result_output, task_input


@frozen
class CheckRequest:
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
