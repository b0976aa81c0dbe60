"""`transform.text.demo`: translate a French phrase into English."""

import re
from collections.abc import Mapping
from random import Random

from seeds.capabilities import findings
from seeds.capabilities.interface import Assessment, Result, Strictness, Task
from seeds.capabilities.reading import answer_text, source_text
from seeds.capabilities.translation import phrasebook

MAX_SOURCE_CHARS = 8_000
MAX_ANSWER_CHARS = 16_000
MAX_LENGTH_RATIO = 4
LENGTH_ALLOWANCE = 40
MIN_LATIN_SHARE = 0.7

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
        source, answer = source_text(task.input), answer_text(result.output)
        if source and len(source) > MAX_SOURCE_CHARS:
            return findings.task_too_long(MAX_SOURCE_CHARS)
        if answer is None:
            return findings.missing_text("text")
        if len(answer) > MAX_ANSWER_CHARS:
            return findings.answer_too_long(MAX_ANSWER_CHARS)
        if fault := _length_fault(source, answer) or _script_fault(source, answer):
            return findings.failed(fault)

        phrase = phrasebook.look_up(source) if source else None
        if phrase is None:
            return findings.well_formed()
        score = phrase.score(answer)
        if score == 1:
            return findings.correct("The translation is correct.")
        if strictness == "known-answer":
            return Assessment(passed=False, score=round(score, 2), reasons=(_NOT_THE_MEANING,))
        reasons = ("The output has the right shape, which is enough to pass.", _NOT_THE_MEANING)
        return Assessment(passed=True, score=round(score, 2), reasons=reasons)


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
