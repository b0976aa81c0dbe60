"""Choose the one answer among the texts of a result, and list any other guesses beside it.

Blank texts are dropped, and so are those under a key such as `note` or `model`. Of the rest, the
answer is the text that has the most fitting key and looks most like an answer. Any other text that
could be a second guess is called a rival. A check must judge the rivals too, so that nothing is
gained by sending several.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import NamedTuple

from seeds.capabilities.reading import remarks
from seeds.capabilities.reading.leaves import Label, Leaf, label_of, leaves, may_hold_more
from seeds.capabilities.reading.remarks import error_message, flags_failure, is_refusal
from seeds.capabilities.words import unescape

MAX_TEXTS = 8
MAX_SOURCE_DEPTH = 3
# A text's opening is enough to tell what kind of text it is.
OPENING_CHARS = 200


class Expectation(NamedTuple):
    """Holds the tests by which a capability helps `find_answer` pick the answer from a result."""

    is_source: Callable[[str], bool]
    resembles_answer: Callable[[str], bool]
    """Tells whether a text's opening looks like an attempt, right or wrong."""
    is_whole: Callable[[str], bool]
    """Tells whether JSON or a code fence in a text belongs to the answer, or only wraps it."""
    knows_attempts: bool = True
    """False if `resembles_answer` accepts any prose, and so cannot alone show a second guess."""
    is_prose: bool = True
    """False if the answer is data, in which an escape such as `&#39;` must stay as it is."""


class FoundAnswer(NamedTuple):
    text: str
    """Holds the answer as its author wrote it, escapes included."""
    guesses: tuple[str, ...]
    """Holds `text` first, and then each other text of the result that may be a second guess."""
    disowned: bool
    """True if the result itself says that the work failed."""


class _Standing(IntEnum):
    NOISE = 0
    DOUBTFUL = 1
    SOURCE = 2
    STATUS = 3
    LIKELY = 4


class _Candidate(NamedTuple):
    text: str
    keys: tuple[str, ...]
    label: Label
    standing: _Standing
    resembles: bool


def source_text(task_input: object) -> str | None:
    """Return the `text` of a task's input, or the input itself if it is a bare string.

    Return None if there is no such text, or it is blank.
    """
    for _ in range(MAX_SOURCE_DEPTH):
        if isinstance(task_input, Mapping):
            task_input = task_input.get("text")
    return task_input.strip() or None if isinstance(task_input, str) else None


def whole_if_like(source: str | None) -> Callable[[str], bool]:
    """Build the test that says whether JSON or a code fence in a result is part of the answer.

    The test says yes if the task's own text, `source`, seems to hold JSON or a code fence too.
    Otherwise they only wrap the answer, and are taken apart. It is used as `Expectation.is_whole`.
    """
    structured = bool(source and may_hold_more(source.lstrip('"')))
    return lambda _: structured


def find_answer(output: object, expected: Expectation) -> FoundAnswer | None:
    found = leaves(output, expected.is_whole)
    candidates = _candidates(found, expected)
    if not candidates:
        return None
    best = max(candidates, key=_rank)
    rivals = (each.text for each in candidates if _is_rival(each, best, expected))
    guesses = tuple(dict.fromkeys((best.text, *rivals)))
    return FoundAnswer(best.text, guesses, _is_disowned(best, found))


def _rank(candidate: _Candidate) -> tuple[_Standing, bool, bool, Label]:
    is_labelled = candidate.label >= Label.HOLDER
    return candidate.standing, is_labelled, candidate.resembles, candidate.label


def _is_disowned(best: _Candidate, found: list[Leaf]) -> bool:
    error = error_message(found)
    # Beside a proper answer, an error such as "cache miss" is only a warning.
    is_proper = best.standing is _Standing.LIKELY and best.label >= Label.HOLDER
    return flags_failure(found) or bool(error and (not is_proper or is_refusal(error)))


def _candidates(found: list[Leaf], expected: Expectation) -> list[_Candidate]:
    labelled = [(label_of(leaf.keys), leaf) for leaf in found]
    texts = [
        (label, text, keys)
        for label, (value, keys) in labelled
        if label is not Label.ASIDE and isinstance(value, str) and (text := value.strip())
    ]
    # Among equals, one word alone is the likeliest to be an id or a code.
    texts.sort(key=lambda each: (each[0], " " in each[1]), reverse=True)
    candidates = [_weigh(text, keys, label, expected) for label, text, keys in texts[:MAX_TEXTS]]
    # Where the answer has a place, even an empty one, no stray text stands in for it.
    has_place = any(label >= Label.HOLDER for label, _ in labelled)
    lowest = _Standing.SOURCE if has_place else _Standing.DOUBTFUL
    return [each for each in candidates if each.label >= Label.HOLDER or each.standing >= lowest]


def _weigh(text: str, keys: tuple[str, ...], label: Label, expected: Expectation) -> _Candidate:
    plain = unescape(text) if expected.is_prose else text
    if expected.is_source(plain):
        return _Candidate(text, keys, label, _Standing.SOURCE, resembles=False)
    opening = plain[:OPENING_CHARS]
    resembles = expected.resembles_answer(opening)
    if resembles:
        standing = _Standing.STATUS if remarks.is_status(opening) else _Standing.LIKELY
    elif remarks.is_code(opening):
        standing = _Standing.NOISE
    else:
        is_talk = remarks.mentions_the_job if label is Label.ANSWER else remarks.is_remark
        is_doubtful = label is Label.UNKNOWN or is_talk(opening)
        standing = _Standing.DOUBTFUL if is_doubtful else _Standing.LIKELY
    return _Candidate(text, keys, label, standing, resembles)


def _is_rival(other: _Candidate, best: _Candidate, expected: Expectation) -> bool:
    same_list = other.keys == best.keys
    if other.standing is _Standing.STATUS:
        return same_list or best.standing is _Standing.STATUS
    if other.resembles and (expected.knows_attempts or other.label >= best.label):
        return True
    opening = other.text[:OPENING_CHARS]
    if other.standing in (_Standing.NOISE, _Standing.SOURCE) or remarks.is_remark(opening):
        return False
    if opening.endswith(":"):
        return False
    return same_list or (other.label >= best.label and remarks.is_sentence(opening))
