"""`util.time.now`: tell the time, as ISO 8601 and as seconds since the epoch."""

from collections.abc import Mapping
from datetime import UTC, datetime
from random import Random

from seeds.capabilities import findings
from seeds.capabilities.interface import Assessment, Result, Strictness, Task
from seeds.capabilities.reading import WRAPPER_KEYS, layers

MAX_DISAGREEMENT_SECONDS = 2
MAX_DRIFT_SECONDS = 300
MAX_FIELD_CHARS = 64

# As seconds this is past the year 5000; as milliseconds it is 1973.
_MILLISECONDS_FROM = 1e11


class CurrentTime:
    name = "util.time.now"

    @property
    def output_example(self) -> Mapping[str, object]:
        return {"iso": "<now, ISO 8601>", "epoch": "<now, Unix seconds>"}

    def make_task(self, rng: Random) -> Mapping[str, object]:
        return {}

    def check(self, task: Task, result: Result, strictness: Strictness) -> Assessment:
        fields = _find_fields(result.output)
        iso, epoch = _iso_seconds(fields.get("iso")), _epoch_seconds(fields.get("epoch"))
        if iso is None:
            return findings.failed("Send the current date and time under `iso`, in ISO 8601.")
        if epoch is None:
            return findings.failed("Send the current Unix time under `epoch`, in seconds.")
        # Written so that NaN, for which every comparison is false, fails.
        if not abs(iso - epoch) <= MAX_DISAGREEMENT_SECONDS:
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
        return Assessment(passed=True, score=1.0, reasons=("The time matches the result's date.",))


def _find_fields(output: object) -> Mapping[str, object]:
    for layer in layers(output, WRAPPER_KEYS):
        if isinstance(layer, Mapping) and ("iso" in layer or "epoch" in layer):
            return layer
    return {}


def _iso_seconds(value: object) -> float | None:
    if not isinstance(value, str) or len(value) > MAX_FIELD_CHARS:
        return None
    try:
        moment = datetime.fromisoformat(value.strip().upper())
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
    return number / 1000 if number >= _MILLISECONDS_FROM else number
