"""`format.json.prettify`: lay JSON out with an indent of 2 and sorted keys."""

import json
import re
from collections.abc import Mapping
from random import Random

from seeds.capabilities import findings
from seeds.capabilities.interface import Assessment, Result, Strictness, Task
from seeds.capabilities.reading.answer import Answer, Expectation, find_answer, source_text
from seeds.capabilities.reading.leaves import all_text, leaves
from seeds.capabilities.reading.refusals import error_message, flags_failure, is_refusal
from seeds.capabilities.words import word_set, words_of

MAX_SOURCE_CHARS = 4_000
MAX_ANSWER_CHARS = 32_000
MAX_DEPTH = 16
MAX_GUESSES = 3
MIN_SHARED_WORDS = 0.5

_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|[-\d][\d.eE+-]*+')
_LAID_OUT_OPENING = re.compile(r"[{\[] *+\r?\n")
_JSON_IN_A_STRING = re.compile(r'"(?:[{\[]\\[nr"]|```)')
_LITERALS = word_set("true false null none nan")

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
        source = source_text(task.input)
        if source and len(source) > MAX_SOURCE_CHARS:
            return findings.task_too_long(MAX_SOURCE_CHARS)
        answer = find_answer(result.output, _expectation(source))
        if answer is None:
            return findings.missing_text("pretty")
        if sum(map(len, answer.guesses)) > MAX_ANSWER_CHARS:
            return findings.answer_too_long(MAX_ANSWER_CHARS)
        if len(answer.guesses) > MAX_GUESSES:
            return findings.several_guesses()
        try:
            known = _lay_out(source) if source else None
            if known is None:
                return _assess_repair(task, answer)
            return _assess(known, answer)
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


def _expectation(source: str | None) -> Expectation:
    def is_whole(text: str) -> bool:
        """The answer is itself JSON, so JSON wraps it only if it holds more JSON than the task."""
        if "```" in text and not text.lstrip().startswith(("{", "[", '"')):
            return False
        return _count_nested(text) <= _count_nested(source or "")

    return Expectation(
        is_source=lambda text: text == source,
        resembles_answer=lambda text: bool(_LAID_OUT_OPENING.match(text)),
        is_whole=is_whole,
    )


def _count_nested(text: str) -> int:
    return len(_JSON_IN_A_STRING.findall(text))


def _without_prose(text: str) -> str:
    """The JSON of "Here it is: {...}". Two documents come out as one that is not valid."""
    text = text.replace("\r\n", "\n")
    start = min(filter(lambda index: index >= 0, map(text.find, '{["')), default=0)
    end = max(text.rfind("}"), text.rfind("]")) + 1
    return text[start:end] if start < end and text[start] != '"' else text


def _assess(known: str, answer: Answer) -> Assessment:
    if fault := _fault(known, _without_prose(answer.text)):
        return findings.failed(fault)
    rivals = (guess for guess in answer.guesses if guess != answer.text)
    if any(_fault(known, _without_prose(rival)) for rival in rivals):
        return findings.several_guesses()
    return findings.correct("The JSON is laid out correctly.")


def _assess_repair(task: Task, answer: Answer) -> Assessment:
    """With no JSON in the task, the answer must be well laid out, and a buyer's must be its own."""
    if len(answer.text) > MAX_SOURCE_CHARS:
        return findings.answer_too_long(MAX_SOURCE_CHARS)
    text = _without_prose(answer.text)
    source = source_text(task.input) or all_text(task.input)[:MAX_SOURCE_CHARS]
    if answer.disowned or is_refusal(text, source) or _reports_error(text, source):
        return findings.refused()
    if fault := _fault(_lay_out(text), text):
        return findings.failed(fault)
    if task.bought and not _shares_data(text, source):
        return findings.failed("The data is not the task's. Change only its layout.")
    return findings.well_formed()


def _reports_error(text: str, source: str) -> bool:
    found = leaves(text)
    return bool(flags_failure(found) or error_message(found)) and not _shares_data(text, source)


def _shares_data(text: str, source: str) -> bool:
    given, sent = (set(words_of(each)) - _LITERALS for each in (source, text))
    return len(given & sent) >= max(1, MIN_SHARED_WORDS * len(given))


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
