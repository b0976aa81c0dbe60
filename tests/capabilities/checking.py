"""Run a built-in check in one line."""

from seeds.capabilities import Assessment, Result, Strictness, Task
from seeds.capabilities.builtin import BUILT_IN

NOW = 1_800_000_000  # 2027-01-15T08:00:00Z
STRICTNESSES: tuple[Strictness, ...] = ("structural", "known-answer")


def check(
    capability: str,
    task_input: object,
    output: object,
    strictness: Strictness = "structural",
    sent_at: int = NOW,
    bought: bool = False,
) -> Assessment:
    return BUILT_IN[capability].check(
        Task(task_input, created_at=NOW - 10, bought=bought),
        Result(output, created_at=sent_at),
        strictness,
    )
