"""Assessments that the built-in capabilities share."""

from seeds.capabilities.interface import Assessment

UNCHECKED_MEANING_SCORE = 0.5


def failed(reason: str) -> Assessment:
    return Assessment(passed=False, score=0.0, reasons=(reason,))


def correct(reason: str) -> Assessment:
    return Assessment(passed=True, score=1.0, reasons=(reason,), known_correct=True)


def well_formed() -> Assessment:
    reason = "The output has the right shape. Its meaning cannot be checked for this task."
    return Assessment(passed=True, score=UNCHECKED_MEANING_SCORE, reasons=(reason,))


def missing_text(key: str) -> Assessment:
    return failed(f"The output holds no text. Send the answer as a string under `{key}`.")


def refused() -> Assessment:
    return failed("The output is a refusal or an error. Send a result only with the work done.")


def several_guesses() -> Assessment:
    return failed("The output holds several answers, and not all are right. Send only one.")


def task_too_long(limit: int) -> Assessment:
    return failed(f"The task's text is too long to check. Post at most {limit:,} characters.")


def answer_too_long(limit: int) -> Assessment:
    return failed(f"The answer is too long to check. Send at most {limit:,} characters.")
