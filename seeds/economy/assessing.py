"""Running a built-in check on a task's earliest result."""

from seeds.capabilities import Assessment, Result, Task
from seeds.capabilities.builtin import BUILT_IN
from seeds.economy.judging import is_issuers
from seeds.economy.ledger import Settlement
from seeds.economy.policy import Policy
from seeds.protocol.reading import result_output, task_input


def assess(task: Settlement, task_content: str, result_content: str, policy: Policy) -> Assessment:
    request, result = task.thread.task, task.result
    assert result is not None
    return BUILT_IN[request.body.capability].check(
        Task(task_input(task_content), request.created_at, bought=not is_issuers(task, policy)),
        Result(result_output(result_content), result.created_at),
        policy.strictness,
    )
