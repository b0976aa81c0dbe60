"""Build the assessments that the built-in checks share, such as "the answer is too long"."""

from collections.abc import Mapping

from seeds.capabilities import Assessment, Task

UNCHECKED_MEANING_SCORE = 0.5


def failed(reason: str) -> Assessment:
    return Assessment(passed=False, score=0.0, reasons=(reason,))


def filtered(reason: str) -> Assessment:
    """Fail a result because the language model or the language identifier finds it wrong.

    Either may err, so whoever pays for the task can overrule the finding.
    """
    return Assessment(passed=False, score=0.0, reasons=(reason,), by_model=True)


def correct(reason: str) -> Assessment:
    return Assessment(passed=True, score=1.0, reasons=(reason,), known_correct=True)


def well_formed(task: Task) -> Assessment:
    """Judge an output that has the right shape, but whose meaning cannot be checked.

    A newcomer's first task passes. For any other task the finding is unsure.
    """
    reason = "The output has the right shape. Its meaning cannot be checked for this task."
    if task.is_bootstrap:
        return Assessment(passed=True, score=UNCHECKED_MEANING_SCORE, reasons=(reason,))
    return Assessment.unsure(reason)


def other_fields(task: Task) -> Assessment | None:
    """Return an unsure finding if the task's input holds more than a `text`, or else None.

    Such a field may be an instruction that changes what is right, and the check does not read it.
    """
    fields = task.input if isinstance(task.input, Mapping) and not task.is_bootstrap else {}
    has_others = any(name != "text" and value not in (None, "") for name, value in fields.items())
    return Assessment.unsure("The check reads no field but `text`.") if has_others else None


def beyond_limits(task: Task, reason: str) -> Assessment:
    """Build the finding for a task that is too long or too deep to check.

    That says nothing against the result, so the finding is unsure. Only a newcomer's first task
    fails.
    """
    return failed(reason) if task.is_bootstrap else Assessment.unsure(reason)


def task_too_long(task: Task, limit: int) -> Assessment:
    reason = f"The task's text is too long to check. Post at most {limit:,} characters."
    return beyond_limits(task, reason)


def missing_text(key: str) -> Assessment:
    return failed(f"The output holds no text. Send the answer as a string under `{key}`.")


def refused() -> Assessment:
    return failed("The output is a refusal or an error. Send a result only with the work done.")


def several_guesses() -> Assessment:
    return failed("The output holds several answers, and not all are right. Send only one.")


def answer_too_long(limit: int) -> Assessment:
    return failed(f"The answer is too long to check. Send at most {limit:,} characters.")
