"""Build the assessments that the built-in capabilities share."""

from seeds.capabilities import Assessment, Task

UNCHECKED_MEANING_SCORE = 0.5


def failed(reason: str) -> Assessment:
    return Assessment(passed=False, score=0.0, reasons=(reason,))


def filtered(reason: str) -> Assessment:
    """Fail a result on the word of the model or the language identifier, which a payer outranks."""
    return Assessment(passed=False, score=0.0, reasons=(reason,), by_model=True)


def correct(reason: str) -> Assessment:
    return Assessment(passed=True, score=1.0, reasons=(reason,), known_correct=True)


def well_formed(task: Task) -> Assessment:
    """Judge an output of which only the shape is known to be right. Only a bootstrap passes."""
    reason = "The output has the right shape. Its meaning cannot be checked for this task."
    if task.is_bootstrap:
        return Assessment(passed=True, score=UNCHECKED_MEANING_SCORE, reasons=(reason,))
    return Assessment.unsure(reason)


def beyond_limits(task: Task, reason: str) -> Assessment:
    """Decline to read a task that is past a limit. That says nothing against its result."""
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
