"""`format.json.prettify`: lay JSON out with an indent of 2 and sorted keys."""

import json
import re
from collections.abc import Mapping
from random import Random

from seeds.capabilities import findings
from seeds.capabilities.interface import Assessment, Result, Strictness, Task
from seeds.capabilities.reading import answer_text, source_text

MAX_SOURCE_CHARS = 4_000
MAX_ANSWER_CHARS = 32_000
MAX_DEPTH = 16

_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|[-\d][\d.eE+-]*+')

_NAMES = ("amber", "birch", "comet", "delta", "ember", "fjord", "grove", "heron", "iris", "jade")
_CITIES = ("Accra", "Kraków", "Lima", "Montréal", "Osaka", "Oslo", "São Paulo", "Zürich")


class _TooDeepError(Exception):
    pass


class Prettify:
    name = "format.json.prettify"

    @property
    def output_example(self) -> Mapping[str, object]:
        return {"pretty": "<the JSON as a string: indent 2, sorted keys>"}

    def make_task(self, rng: Random) -> Mapping[str, object]:
        # Both objects start out of order, so that indenting alone is never enough.
        extras = {
            "active": rng.choice((True, False)),
            "id": rng.randrange(1, 100_000),
            "parent": None,
            "readings": rng.sample(range(-20, 100), 3),
            "tags": rng.sample(_NAMES, 2),
        }
        document = {
            "site": {"floor": rng.randrange(30), "city": rng.choice(_CITIES)},
            "name": rng.choice(_NAMES),
            **dict(rng.sample(list(extras.items()), 3)),
        }
        return {"text": json.dumps(document, separators=(",", ":"), ensure_ascii=False)}

    def check(self, task: Task, result: Result, strictness: Strictness) -> Assessment:
        source, answer = source_text(task.input), answer_text(result.output, "pretty")
        if source and len(source) > MAX_SOURCE_CHARS:
            return findings.task_too_long(MAX_SOURCE_CHARS)
        if answer is None:
            return findings.missing_text("pretty")
        if len(answer) > MAX_ANSWER_CHARS:
            return findings.answer_too_long(MAX_ANSWER_CHARS)
        try:
            return _assess(source, answer.replace("\r\n", "\n"))
        except (_TooDeepError, RecursionError):
            return findings.failed(
                f"The JSON is too deep to check. Use {MAX_DEPTH} levels at most."
            )


def prettify(text: str) -> str | None:
    """The answer for `text`, or None if it is not strict JSON within the depth limit."""
    try:
        return _lay_out(text)
    except (_TooDeepError, RecursionError):
        return None


def _lay_out(text: str) -> str | None:
    try:
        value = json.loads(text)
        _require_shallow(value)
        return json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False, allow_nan=False)
    except ValueError:
        return None


def _assess(source: str | None, answer: str) -> Assessment:
    known = _lay_out(source) if source else None
    if known is None and len(answer) > MAX_SOURCE_CHARS:
        return findings.answer_too_long(MAX_SOURCE_CHARS)
    # With no JSON in the task, all that can be asked is that the answer is itself well laid out.
    if fault := _fault(known or _lay_out(answer), answer):
        return findings.failed(fault)
    return findings.correct("The JSON is laid out correctly.") if known else findings.well_formed()


def _fault(expected: str | None, answer: str) -> str | None:
    not_json = "The text is not valid JSON. Send only the formatted JSON, as a string."
    if expected is None:
        return not_json
    if answer == expected:
        return None
    try:
        value = json.loads(answer)
    except ValueError:
        return not_json
    if value != json.loads(expected):
        return "The data differs from the input. Change only the layout and the order of keys."
    if json.loads(answer, object_pairs_hook=list) != json.loads(expected, object_pairs_hook=list):
        return "The keys are not in order. Sort them at every level, and give each once."
    # Libraries spell strings and numbers differently, and those are already known to be equal.
    if _STRING_OR_NUMBER.sub("_", answer) != _STRING_OR_NUMBER.sub("_", expected):
        return "The layout is wrong. Keep each value as it is, one a line, indented by 2 spaces."
    return None


def _require_shallow(value: object) -> None:
    """Indenting costs size times depth, so a short but deep document could stall the caller."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [
            child
            for container in containers
            for child in (container.values() if isinstance(container, dict) else container)
        ]
    raise _TooDeepError
