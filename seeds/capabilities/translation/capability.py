"""Find the translation in a result, and choose how to judge that translation.

Our own grammar judges the French phrases whose meaning is known (see `phrasebook`), and the
language model filters any other text. By default a newcomer's first task needs neither to pass, as
text of the right shape is enough.
"""

import re
from collections.abc import Mapping, Sequence
from random import Random

from seeds.capabilities import Assessment, Result, Strictness, Task, findings
from seeds.capabilities.model import Model
from seeds.capabilities.reading import remarks
from seeds.capabilities.reading.answer import (
    OPENING_CHARS,
    Expectation,
    FoundAnswer,
    find_answer,
    source_text,
    whole_if_like,
)
from seeds.capabilities.reading.leaves import leaves
from seeds.capabilities.reading.remarks import is_refusal
from seeds.capabilities.translation import meaning, phrasebook
from seeds.capabilities.translation.phrasebook import Phrase
from seeds.capabilities.words import letters_of, unescape

MAX_SOURCE_CHARS = 8_000
MAX_ANSWER_CHARS = 16_000
MAX_LENGTH_RATIO = 4
LENGTH_ALLOWANCE = 40
MIN_LATIN_SHARE = 0.7
MAX_WORDINGS = 4

_NOT_LETTERS = re.compile(r"[\W\d_]+")
_ORNAMENTS = re.compile(r"\A\W+|[^\w.!?]+\Z")
_LATIN_LETTERS = re.compile("[A-Za-z\u00c0-\u024f\u1e00-\u1eff]+")

_NO_WORDS = "The text holds no words. Send the translation in English."
_NOT_THE_MEANING = (
    "The text is not an accepted translation. Send one English sentence with the same subject, "
    "tense, negation, nouns and numbers as the French, and nothing else."
)


class Translation:
    name = "transform.text.demo"

    def __init__(self, model: Model | None = None) -> None:
        self._model = model

    @property
    def output_example(self) -> Mapping[str, object]:
        return {"text": "<English translation>"}

    def make_task(self, rng: Random) -> Mapping[str, object]:
        return {"text": phrasebook.compose(rng), "lang": "fr"}

    def read(self, task_input: object, output: object) -> str | None:
        """Return the translation that `check` judges, or None if the output holds no text."""
        source = _source(task_input)
        answer = _find(source, phrasebook.look_up(source), output)
        return answer.text if answer else None

    def check(self, task: Task, result: Result, strictness: Strictness) -> Assessment:
        source = _source(task.input)
        if len(source) > MAX_SOURCE_CHARS:
            return findings.task_too_long(task, MAX_SOURCE_CHARS)
        phrase = phrasebook.look_up(source)
        answer = _find(source, phrase, result.output)
        if answer is None:
            return findings.missing_text("text")
        if len(answer.text) > MAX_ANSWER_CHARS:
            return findings.answer_too_long(MAX_ANSWER_CHARS)
        text = unescape(answer.text)
        is_unknown_job = not task.is_bootstrap and meaning.asks_for_more(task.input, source)
        if phrase and not is_unknown_job and len(answer.guesses) == 1 and phrase.is_said_by(text):
            return findings.correct("The translation is correct.")
        if answer.disowned:
            return findings.refused()
        if is_unknown_job:
            return Assessment.unsure("Only one French text, asked for in English, can be checked.")
        if phrase is None and not task.is_bootstrap:
            return self._assess_meaning(source, text, has_rivals=len(answer.guesses) > 1)

        if is_refusal(text):
            return findings.refused()
        # A text of the wrong shape may have the right one without its remarks.
        fault = _shape_fault(source, text)
        if fault and _shape_fault(source, " ".join(_attempts(text, _expectation(source, phrase)))):
            return findings.failed(fault)
        if phrase is None:
            return findings.well_formed(task)
        score = phrase.near_miss_score(text)
        if strictness == "known-answer" or not task.is_bootstrap:
            return Assessment(passed=False, score=score, reasons=(_NOT_THE_MEANING,))
        reasons = ("The output has the right shape, which is enough to pass.", _NOT_THE_MEANING)
        return Assessment(passed=True, score=score, reasons=reasons)

    def _assess_meaning(self, source: str, text: str, has_rivals: bool) -> Assessment:
        if not _NOT_LETTERS.sub("", source):
            return Assessment.unsure("The task holds no words to translate.")
        if has_rivals:
            return Assessment.unsure("The output holds several answers. Send only one.")
        if not letters_of(text):
            return findings.failed(_NO_WORDS)
        return meaning.assess(source, text, self._model)


def _source(task_input: object) -> str:
    """Return the text to translate: the input's `text`, or else its longest string."""
    texts = (value for value, _ in leaves(task_input) if isinstance(value, str))
    return unescape(source_text(task_input) or max(texts, key=len, default="").strip())


def _find(source: str, phrase: Phrase | None, output: object) -> FoundAnswer | None:
    """Find the translation in a result's `output`, and any other text that may be a second one.

    Remarks such as "Here is the translation:" are cut from each. `source` is the French, and
    `phrase` is its known meaning, if it has one. If the texts amount to a right translation of
    `phrase`, that translation is the only guess returned. Return None if the output holds no text.
    """
    expected = _expectation(source, phrase)
    answer = find_answer(output, expected)
    if answer is None:
        return None
    guesses = tuple(remarks.without_remarks(guess, source) for guess in answer.guesses)
    if phrase and (wording := _right_wording(phrase, answer.guesses, expected)):
        # The wording has lost its escapes, so the agent's own spelling is preferred.
        wording = _ORNAMENTS.sub("", wording)
        guesses = (guesses[0] if unescape(guesses[0]) == wording else wording,)
    return FoundAnswer(guesses[0], guesses, answer.disowned)


def _expectation(source: str, phrase: Phrase | None) -> Expectation:
    opening = _opening(source)

    def is_source(text: str) -> bool:
        # The source in capitals is the sample loop's answer, and not a quotation.
        if text.isupper() and not source.isupper():
            return False
        return bool(opening) and len(text) <= 2 * len(source) + 8 and _opening(text) == opening

    def is_prose(text: str) -> bool:
        if text.endswith(":") or remarks.is_code(text):
            return False
        return not remarks.mentions_the_job(text) or remarks.mentions_the_job(
            source[:OPENING_CHARS]
        )

    if phrase:
        return Expectation(is_source, phrase.is_attempted_by, whole_if_like(source))
    return Expectation(is_source, is_prose, whole_if_like(source), knows_attempts=False)


def _opening(text: str) -> str:
    return letters_of(text[: 2 * OPENING_CHARS])[:OPENING_CHARS]


def _right_wording(phrase: Phrase, guesses: Sequence[str], expected: Expectation) -> str | None:
    """Return the agent's words if they are a right translation of `phrase`, or else None.

    `guesses` holds each text that may be the answer, and more than `MAX_WORDINGS` fail. Each is
    split into clauses, and `expected` tells those from comments such as "Here you go". Either every
    clause must be right alone, as in "Thanks. Thank you.", or they must be right together.
    """
    if len(guesses) > MAX_WORDINGS:
        return None
    attempts = []
    for guess in map(unescape, guesses):
        pieces = _attempts(guess, expected) or [guess]
        is_one_wording = phrase.is_said_by(guess) and not all(map(phrase.is_said_by, pieces))
        attempts += [guess] if is_one_wording else pieces
    if len(attempts) <= MAX_WORDINGS and all(map(phrase.is_said_by, attempts)):
        return attempts[0]
    return " ".join(attempts) if phrase.is_said_by(" ".join(attempts)) else None


def _attempts(text: str, expected: Expectation) -> list[str]:
    return remarks.attempts(text, expected.is_source, expected.resembles_answer)


def _shape_fault(source: str, text: str) -> str | None:
    """Return what is wrong with a translation's length or script, or None if nothing is."""
    if len(text) * MAX_LENGTH_RATIO < len(source):
        return "The text is too short for the input. Translate all of it."
    if source and len(text) > len(source) * MAX_LENGTH_RATIO + LENGTH_ALLOWANCE:
        return "The text is too long for the input. Send only the translation."
    letters = _NOT_LETTERS.sub("", text)
    if not letters:
        # An input such as "2 + 2" has no words to translate.
        return None if source and not _NOT_LETTERS.sub("", source) else _NO_WORDS
    if 1 - len(_LATIN_LETTERS.sub("", letters)) / len(letters) < MIN_LATIN_SHARE:
        return "The text is not mostly in Latin script. Send the translation in English."
    return None
