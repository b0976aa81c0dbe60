"""`transform.text.demo`: translate a French phrase into English."""

import re
from collections.abc import Mapping
from random import Random

from seeds.capabilities import findings
from seeds.capabilities.interface import Assessment, Result, Strictness, Task
from seeds.capabilities.reading import prose, remarks
from seeds.capabilities.reading.answer import (
    OPENING_CHARS,
    Answer,
    Expectation,
    find_answer,
    source_text,
    whole_if_like,
)
from seeds.capabilities.reading.leaves import leaves
from seeds.capabilities.reading.refusals import is_refusal
from seeds.capabilities.translation import echoes, languages, phrasebook
from seeds.capabilities.translation.phrasebook import Phrase
from seeds.capabilities.words import letters_of, words_of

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

    @property
    def output_example(self) -> Mapping[str, object]:
        return {"text": "<English translation>"}

    def make_task(self, rng: Random) -> Mapping[str, object]:
        return {"text": phrasebook.compose(rng), "lang": "fr"}

    def check(self, task: Task, result: Result, strictness: Strictness) -> Assessment:
        source = source_text(task.input)
        if source and len(source) > MAX_SOURCE_CHARS:
            return findings.task_too_long(MAX_SOURCE_CHARS)
        phrase = phrasebook.look_up(source) if source else None
        expected = _expectation(source, phrase)
        answer = find_answer(result.output, expected)
        if answer is None:
            return findings.missing_text("text")
        if len(answer.text) > MAX_ANSWER_CHARS:
            return findings.answer_too_long(MAX_ANSWER_CHARS)
        if phrase and _says_only(phrase, answer, expected):
            return findings.correct("The translation is correct.")

        if answer.disowned or is_refusal(answer.text, source):
            return findings.refused()
        if fault := _shape_fault(source, answer.text, expected):
            return findings.failed(fault)
        if task.bought and (fault := _worthless_fault(task, answer.text, expected)):
            return findings.failed(fault)
        if phrase is None:
            return findings.well_formed()
        score = phrase.near_miss_score(answer.text)
        if strictness == "known-answer":
            return Assessment(passed=False, score=score, reasons=(_NOT_THE_MEANING,))
        reasons = ("The output has the right shape, which is enough to pass.", _NOT_THE_MEANING)
        return Assessment(passed=True, score=score, reasons=reasons)


def _expectation(source: str | None, phrase: Phrase | None) -> Expectation:
    given = source or ""
    opening = _opening(given)

    def is_source(text: str) -> bool:
        # Put into capitals, it is the sample loop's answer and not a quotation.
        if text.isupper() and not given.isupper():
            return False
        return bool(opening) and len(text) <= 2 * len(given) + 8 and _opening(text) == opening

    def is_english_prose(text: str) -> bool:
        if text.endswith(":") or remarks.is_code(text):
            return False
        if remarks.mentions_the_job(text) and not remarks.mentions_the_job(given[:OPENING_CHARS]):
            return False
        return languages.english_lead(words_of(text)) > 0

    resembles = phrase.is_attempted_by if phrase else is_english_prose
    return Expectation(is_source, resembles, whole_if_like(source))


def _opening(text: str) -> str:
    return letters_of(text[: 2 * OPENING_CHARS])[:OPENING_CHARS]


def _says_only(phrase: Phrase, answer: Answer, expected: Expectation) -> bool:
    """Every attempt in it is right, or they are the pieces of one right sentence."""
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


def _worthless_fault(task: Task, answer: str, expected: Expectation) -> str | None:
    """Why a requester that pays with its own credit would have got nothing."""
    source = source_text(task.input) or _stray_text(task.input)
    declared = task.input.get("lang") if isinstance(task.input, Mapping) else None
    # Remarks around a copy of the source are English, but they are no translation of it.
    quotes_source = len(answer) <= prose.MAX_CHARS and letters_of(source) in letters_of(answer)
    offered = " ".join(prose.attempts(answer, expected)) if quotes_source else answer
    if echoes.needs_translating(source, declared) and echoes.is_untranslated(source, offered):
        return "The text is the input again, or most of it. Send its translation into English."
    if remarks.is_only_padding(answer, source):
        return "The text speaks of the task and holds no translation. Send the English itself."
    return None


def _stray_text(task_input: object) -> str:
    """The longest text of an input that has no `text`."""
    texts = (value for value, _ in leaves(task_input) if isinstance(value, str))
    return max(texts, key=len, default="")[:MAX_SOURCE_CHARS]


def _shape_fault(source: str | None, answer: str, expected: Expectation) -> str | None:
    """Of the text as sent, unless it has the right shape once its remarks are gone."""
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
