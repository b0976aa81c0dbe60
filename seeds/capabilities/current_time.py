"""Make and check the tasks of `util.time.now`, which tells the time in ISO 8601 and Unix time."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from random import Random

from seeds.capabilities import Assessment, Result, Strictness, Task, findings
from seeds.capabilities.reading.leaves import Label, Leaf, key_words, label_of, leaves

MAX_DISAGREEMENT_SECONDS = 2
MAX_DRIFT_SECONDS = 300
MAX_FIELD_CHARS = 64
MAX_PROSE_CHARS = 300
MAX_READINGS = 100

# As seconds this is past the year 5000; as milliseconds it is 1973.
_FINER_UNITS_FROM = 1e11
# This is the year 2001. A smaller number under some other key is a count or a duration.
_EARLIEST_UNLABELLED = 1e9
_NANOSECONDS_UNTIL = 1e19

_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?", re.I)
_EPOCH = re.compile(r"(?<![\w.-])\d{10}(?:\d{3}){0,3}(?:\.\d+)?(?![\w-])")


class CurrentTime:
    name = "util.time.now"

    @property
    def output_example(self) -> Mapping[str, object]:
        return {"iso": "<now, ISO 8601>", "epoch": "<now, Unix seconds>"}

    def make_task(self, rng: Random) -> Mapping[str, object]:
        return {}

    def check(self, task: Task, result: Result, strictness: Strictness) -> Assessment:
        if unsure := findings.other_fields(task):
            return unsure
        found = [leaf for leaf in leaves(result.output) if label_of(leaf.keys) is not Label.ASIDE]
        isos = _readings(found, "iso", _iso_seconds, _ISO)
        epochs = _readings(found, "epoch", _epoch_seconds, _EPOCH)
        if not isos:
            return findings.failed("Send the current date and time under `iso`, in ISO 8601.")
        if not epochs:
            return findings.failed("Send the current Unix time under `epoch`, in seconds.")
        epoch = epochs[0]
        # Every reading counts, so that several guesses do not pass. NaN fails any comparison.
        if not all(abs(other - epoch) <= MAX_DISAGREEMENT_SECONDS for other in isos + epochs):
            return findings.failed(
                "`iso` and `epoch` disagree. Read the clock once, and give `iso` its UTC offset."
            )
        # The result's own date is the reference, so an honest agent with a wrong clock passes.
        # That date is only the agent's claim, so a pass is never `known_correct`.
        sent = result.created_at
        if not sent - MAX_DRIFT_SECONDS <= epoch <= sent + MAX_DRIFT_SECONDS:
            return findings.failed(
                f"The time is more than {MAX_DRIFT_SECONDS} seconds from the result's "
                "`created_at`. Read the clock just before you publish."
            )
        if not task.is_bootstrap and epoch < task.created_at - MAX_DRIFT_SECONDS:
            return findings.failed("The time is from before the task was posted. Set your clock.")
        return Assessment(passed=True, score=1.0, reasons=("The time matches the result's date.",))


def _readings(
    found: list[Leaf], key: str, parse: Callable[[object], float | None], shape: re.Pattern[str]
) -> list[float]:
    """List the times under `key`, in Unix seconds.

    If the output has no such key, list the times that the pattern `shape` finds in any short value.
    `parse` turns a value into seconds, and a value that it cannot read is left out.
    """
    named = [value for value, keys in found if keys and key_words(keys[-1]) == [key]]
    if not named:
        texts = filter(None, (_as_short_text(value) for value, _ in found))
        named = shape.findall("\n".join(texts))[:MAX_READINGS]
    return [seconds for seconds in map(parse, named) if seconds is not None]


def _as_short_text(value: object) -> str | None:
    if isinstance(value, int | float) and _EARLIEST_UNLABELLED <= value < _NANOSECONDS_UNTIL:
        return str(int(value))
    return value if isinstance(value, str) and len(value) <= MAX_PROSE_CHARS else None


def _iso_seconds(value: object) -> float | None:
    if not isinstance(value, str) or len(value) > MAX_FIELD_CHARS:
        return None
    try:
        moment = datetime.fromisoformat(value.strip().upper().removesuffix(" UTC"))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _epoch_seconds(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    if isinstance(value, str) and len(value) > MAX_FIELD_CHARS:
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        if number >= _FINER_UNITS_FROM:
            number /= 1000
    return number
