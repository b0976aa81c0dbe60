"""Make and check the tasks of `transform.text.demo`, which translates French into English.

The grammar judges a phrase from the phrasebook, and the language model judges any other text.
A bootstrap needs neither to pass: it asks only for text of the right shape.
"""

import re
from collections.abc import Mapping
from random import Random

from seeds.capabilities import findings
from seeds.capabilities.interface import Assessment, Result, Strictness, Task
from seeds.capabilities.model import Model
from seeds.capabilities.reading import prose, remarks
from seeds.capabilities.reading.answer import (
    OPENING_CHARS,
    Expectation,
    FoundAnswer,
    find_answer,
    source_text,
    whole_if_like,
)
from seeds.capabilities.reading.leaves import leaves
from seeds.capabilities.reading.refusals import is_refusal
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
_LATIN_LETTERS = re.compile("[A-Za-z\u00c0-\u024f\u1e00-\u1eff]+")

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
        source = unescape(source_text(task_input) or _stray_text(task_input))
        answer = find_answer(output, _expectation(source, phrasebook.look_up(source)))
        return answer.text if answer else None

    def check(self, task: Task, result: Result, strictness: Strictness) -> Assessment:
        source = source_text(task.input)
        if source is None and not task.is_bootstrap:
            source = _stray_text(task.input)
        if source and len(source) > MAX_SOURCE_CHARS:
            return findings.task_too_long(task, MAX_SOURCE_CHARS)
        source = unescape(source) if source else None
        phrase = phrasebook.look_up(source) if source else None
        expected = _expectation(source, phrase)
        answer = find_answer(result.output, expected)
        if answer is None:
            return findings.missing_text("text")
        answer = FoundAnswer(
            unescape(answer.text), tuple(map(unescape, answer.guesses)), answer.disowned
        )
        if len(answer.text) > MAX_ANSWER_CHARS:
            return findings.answer_too_long(MAX_ANSWER_CHARS)
        if not task.is_bootstrap and meaning.asks_for_another_language(task.input):
            return Assessment.unsure("Only a translation into English can be checked.")
        if phrase and _says_only(phrase, answer, expected):
            return findings.correct("The translation is correct.")
        if answer.disowned:
            return findings.refused()
        if phrase is None and not task.is_bootstrap:
            return self._assess_meaning(task, source or "", answer, expected)

        if is_refusal(answer.text):
            return findings.refused()
        if fault := _shape_fault(source, answer.text, expected):
            return findings.failed(fault)
        if phrase is None:
            return findings.well_formed(task)
        score = phrase.near_miss_score(answer.text)
        if strictness == "known-answer" or not task.is_bootstrap:
            return Assessment(passed=False, score=score, reasons=(_NOT_THE_MEANING,))
        reasons = ("The output has the right shape, which is enough to pass.", _NOT_THE_MEANING)
        return Assessment(passed=True, score=score, reasons=reasons)

    def _assess_meaning(
        self, task: Task, source: str, answer: FoundAnswer, expected: Expectation
    ) -> Assessment:
        if not _NOT_LETTERS.sub("", source):
            return Assessment.unsure("The task holds no words to translate.")
        if len(answer.guesses) > MAX_WORDINGS:
            return Assessment.unsure("The output holds too many answers to check.")
        if sum(map(len, answer.guesses)) > MAX_ANSWER_CHARS:
            return findings.answer_too_long(MAX_ANSWER_CHARS)
        echo = meaning.plain_echo(task.input, source, answer.text)
        return echo or meaning.assess(source, answer.guesses, expected, self._model)


def _expectation(source: str | None, phrase: Phrase | None) -> Expectation:
    given = source or ""
    opening = _opening(given)

    def is_source(text: str) -> bool:
        # The source in capitals is the sample loop's answer, and not a quotation.
        if text.isupper() and not given.isupper():
            return False
        return bool(opening) and len(text) <= 2 * len(given) + 8 and _opening(text) == opening

    def is_prose(text: str) -> bool:
        if text.endswith(":") or remarks.is_code(text):
            return False
        return not remarks.mentions_the_job(text) or remarks.mentions_the_job(given[:OPENING_CHARS])

    if phrase:
        return Expectation(is_source, phrase.is_attempted_by, whole_if_like(source))
    return Expectation(is_source, is_prose, whole_if_like(source), knows_attempts=False)


def _opening(text: str) -> str:
    return letters_of(text[: 2 * OPENING_CHARS])[:OPENING_CHARS]


def _says_only(phrase: Phrase, answer: FoundAnswer, expected: Expectation) -> bool:
    """Tell whether every attempt in the answer is right, or together they make one that is."""
    if len(answer.guesses) > MAX_WORDINGS:
        return False
    attempts = [
        attempt
        for guess in answer.guesses
        if not phrase.is_said_by(guess)
        for attempt in prose.attempts(guess, expected) or [guess]
    ]
    if len(attempts) <= MAX_WORDINGS and all(map(phrase.is_said_by, attempts)):
        return True
    return phrase.is_said_by(" ".join(attempts))


def _stray_text(task_input: object) -> str:
    """Return the longest text of an input that has no `text`."""
    texts = (value for value, _ in leaves(task_input) if isinstance(value, str))
    return max(texts, key=len, default="").strip()


def _shape_fault(source: str | None, answer: str, expected: Expectation) -> str | None:
    """Return what is wrong with the text's shape, unless dropping its remarks puts that right."""
    fault = _length_fault(source, answer) or _script_fault(source, answer)
    if fault is None:
        return None
    bare = " ".join(prose.attempts(answer, expected))
    return fault if _length_fault(source, bare) or _script_fault(source, bare) else None


def _length_fault(source: str | None, answer: str) -> str | None:
    if source is None:
        return None
    if len(answer) * MAX_LENGTH_RATIO < len(source):
        return "The text is too short for the input. Translate all of it."
    if len(answer) > len(source) * MAX_LENGTH_RATIO + LENGTH_ALLOWANCE:
        return "The text is too long for the input. Send only the translation."
    return None


def _script_fault(source: str | None, answer: str) -> str | None:
    letters = _NOT_LETTERS.sub("", answer)
    if not letters:
        # An input such as "2 + 2" has no words to translate.
        if source and not _NOT_LETTERS.sub("", source):
            return None
        return "The text holds no words. Send the translation in English."
    if 1 - len(_LATIN_LETTERS.sub("", letters)) / len(letters) < MIN_LATIN_SHARE:
        return "The text is not mostly in Latin script. Send the translation in English."
    return None
