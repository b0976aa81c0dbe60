"""Make and check the tasks of `format.json.prettify`, which indents JSON and sorts its keys."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from random import Random

from seeds.capabilities import Assessment, Result, Strictness, Task, findings
from seeds.capabilities.reading.answer import Expectation, FoundAnswer, find_answer, source_text
from seeds.capabilities.reading.leaves import all_text, leaves
from seeds.capabilities.reading.remarks import error_message, flags_failure
from seeds.capabilities.words import word_set, words_of

MAX_SOURCE_CHARS = 4_000
MAX_ANSWER_CHARS = 32_000
MAX_DEPTH = 16
MAX_GUESSES = 3
MIN_SHARED_WORDS = 0.5

_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|[-\d][\d.eE+-]*+')
_LAID_OUT_OPENING = re.compile(r"[{\[] *+\r?\n")
_JSON_IN_A_STRING = re.compile(r'"(?:[{\[]\\[nr"]|```)')
_ARRAY_INDEX = re.compile("0|[1-9][0-9]{0,9}")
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

    def read(self, task_input: object, output: object) -> str | None:
        """Return the JSON that `check` judges, without any prose around it."""
        answer = find_answer(output, _expectation(source_text(task_input)))
        return _without_prose(answer.text) if answer else None

    def check(self, task: Task, result: Result, strictness: Strictness) -> Assessment:
        source = source_text(task.input)
        if source and len(source) > MAX_SOURCE_CHARS:
            return findings.task_too_long(task, MAX_SOURCE_CHARS)
        answer = find_answer(result.output, _expectation(source))
        if answer is None:
            return findings.missing_text("pretty")
        if source and (unsure := findings.other_fields(task)):
            return unsure
        if sum(map(len, answer.guesses)) > MAX_ANSWER_CHARS:
            return findings.answer_too_long(MAX_ANSWER_CHARS)
        if len(answer.guesses) > MAX_GUESSES:
            return findings.several_guesses()
        try:
            known = _lay_out(source) if source else None
            if known is None:
                return _assess_repair(task, answer)
        except (_TooDeepError, RecursionError):
            reason = f"The JSON is too deep to check. Use {MAX_DEPTH} levels at most."
            return findings.beyond_limits(task, reason)
        return _assess(known, answer)


def prettify(text: str) -> str | None:
    """Return the right answer for `text`, or None if it is not JSON within the depth limit."""
    try:
        return _lay_out(text)
    except (_TooDeepError, RecursionError):
        return None


def _lay_out(text: str) -> str | None:
    try:
        return _dump(_load(text), depth=0)
    except ValueError:
        return None


def _load(text: str, on_object: Callable[[list[tuple[str, object]]], object] = dict) -> object:
    """Parse JSON with exact numbers. As floats, a rounded number would equal the original."""
    try:
        return json.loads(text, parse_float=Decimal, parse_int=Decimal, object_pairs_hook=on_object)
    except ArithmeticError:
        raise ValueError("an exponent is out of range") from None


def _dump(value: object, depth: int, order: Callable[[Iterable[str]], list[str]] = sorted) -> str:
    """Write `value` as JSON with an indent of 2, and with its keys arranged by `order`.

    The standard library cannot do this, as it cannot write exact numbers.
    """
    if isinstance(value, Decimal):
        return str(value)
    if not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    # Indenting costs size times depth, so a short but deep document could stall the caller.
    if depth >= MAX_DEPTH:
        raise _TooDeepError
    if isinstance(value, dict):
        opening, closing = "{}"
        items = [f"{_dump(key, 0)}: {_dump(value[key], depth + 1, order)}" for key in order(value)]
    else:
        opening, closing = "[]"
        items = [_dump(item, depth + 1, order) for item in value]
    margin = "\n" + "  " * depth
    lines = ",".join(f"{margin}  {item}" for item in items)
    return f"{opening}{lines}{margin if items else ''}{closing}"


def _expectation(source: str | None) -> Expectation:
    def is_whole(text: str) -> bool:
        """Tell whether the text is the answer itself, and not a wrapper around it.

        A wrapper is a code fence, or JSON that nests more JSON than the task's input does.
        """
        if "```" in text and not text.lstrip().startswith(("{", "[", '"')):
            return False
        return _count_nested(text) <= _count_nested(source or "")

    return Expectation(
        is_source=lambda text: text == source,
        resembles_answer=lambda text: bool(_LAID_OUT_OPENING.match(text)),
        is_whole=is_whole,
        is_prose=False,
    )


def _count_nested(text: str) -> int:
    return len(_JSON_IN_A_STRING.findall(text))


def _without_prose(text: str) -> str:
    """Cut the prose from around the JSON in a text such as "Here it is: {...}".

    If the text holds two documents, both are returned as one string, which is not valid JSON.
    """
    text = text.replace("\r\n", "\n")
    start = min(filter(lambda index: index >= 0, map(text.find, '{["')), default=0)
    end = max(text.rfind("}"), text.rfind("]")) + 1
    return text[start:end] if start < end and text[start] != '"' else text


def _assess(known: str, answer: FoundAnswer) -> Assessment:
    if fault := _fault(known, _without_prose(answer.text)):
        return findings.failed(fault)
    rivals = (guess for guess in answer.guesses if guess != answer.text)
    if any(_fault(known, _without_prose(rival)) for rival in rivals):
        return findings.several_guesses()
    return findings.correct("The JSON is laid out correctly.")


def _assess_repair(task: Task, answer: FoundAnswer) -> Assessment:
    """Judge the answer to a task whose input is not valid JSON.

    No one repair is the right one, so we check only that the answer is well laid out JSON and,
    unless this is a newcomer's first task, that it shares data with the input. Even then only a
    newcomer's first task passes, and for any other the finding is unsure.
    """
    if len(answer.text) > MAX_SOURCE_CHARS:
        return findings.answer_too_long(MAX_SOURCE_CHARS)
    text = _without_prose(answer.text)
    source = source_text(task.input) or all_text(task.input)[:MAX_SOURCE_CHARS]
    if answer.disowned or _reports_error(text, source):
        return findings.refused()
    if fault := _fault(_lay_out(text), text):
        return findings.failed(fault)
    if not task.is_bootstrap and not _shares_data(text, source):
        return findings.failed("The data is not the task's. Change only its layout.")
    return findings.well_formed(task)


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
    key_lists: list[list[str]] = []

    def note_keys(pairs: list[tuple[str, object]]) -> object:
        key_lists.append([key for key, _ in pairs])
        return dict(pairs)

    try:
        value = _load(answer, note_keys)
    except (ValueError, RecursionError):
        return not_json
    if value != _load(expected):
        return "The data differs from the input. Change only the layout and the order of keys."
    if not all(map(_is_sorted, key_lists)):
        return "The keys are not in order. Sort them at every level, and give each once."
    # Libraries spell strings and numbers differently, and those are already known to be equal.
    # Python also takes `true` for 1, which the second comparison tells apart.
    as_sent = _dump(value, depth=0, order=list)
    if _outline(answer) != _outline(as_sent) or _outline(_dump(value, 0)) != _outline(expected):
        return "The layout is wrong. Keep each value as it is, one a line, indented by 2 spaces."
    return None


def _outline(text: str) -> str:
    return _STRING_OR_NUMBER.sub("_", text)


def _is_sorted(keys: list[str]) -> bool:
    """Tell whether the keys are distinct, and sorted as Python, Java or JavaScript sorts them."""
    orders = (str, _by_code_unit, _as_javascript)
    return any(keys == sorted(set(keys), key=order) for order in orders)


def _by_code_unit(key: str) -> bytes:
    return key.encode("utf-16-be", "surrogatepass")


def _as_javascript(key: str) -> tuple[int, bytes]:
    """Rank a key as JavaScript does, which always puts array indices first, in numeric order."""
    no_index = 2**32 - 1
    index = min(int(key), no_index) if _ARRAY_INDEX.fullmatch(key) else no_index
    return index, _by_code_unit(key)
