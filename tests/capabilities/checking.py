"""Run a built-in check in one line."""

from seeds.capabilities import Assessment, Result, Strictness, Task
from seeds.capabilities.builtin import built_in
from seeds.capabilities.model import ModelNeeded

NOW = 1_800_000_000  # 2027-01-15T08:00:00Z
STRICTNESSES: tuple[Strictness, ...] = ("structural", "known-answer")
NEEDS_MODEL = Assessment.unsure("The check needs the model.")


def check(
    capability: str,
    task_input: object,
    output: object,
    strictness: Strictness = "structural",
    sent_at: int = NOW,
    bought: bool = False,
    strict: bool = False,
    model: object = None,
) -> Assessment:
    """Check a bootstrap, unless `bought` or `strict` is set."""
    task = Task(task_input, created_at=NOW - 10, bought=bought, strict=strict)
    try:
        return built_in(model)[capability].check(task, Result(output, sent_at), strictness)
    except ModelNeeded:
        assert not task.is_bootstrap
        return NEEDS_MODEL


def outcome(assessment: Assessment) -> str:
    if assessment is NEEDS_MODEL:
        return "model"
    return "pass" if assessment.passed else "fail" if assessment.sure else "unsure"
