"""`summarize.text.simple`: shorten a paragraph.

No one summary is right, so the check asks only that it is shorter than the text and drawn from it.
"""

import re
from collections.abc import Mapping
from random import Random

from seeds.capabilities import findings
from seeds.capabilities.interface import Assessment, Result, Strictness, Task
from seeds.capabilities.reading import answer_text, source_text
from seeds.capabilities.summary import paragraphs

MAX_CHARS = 8_000
LONG_TEXT_WORDS = 40
MAX_LENGTH_SHARE = 0.75
MIN_SHARED_STEMS = 3
MIN_GROUNDED_SHARE = 0.5

# A crude stemmer, enough to pair "flooded" with "flooding".
_STEM_CHARS = 5
_WORD = re.compile(r"\w+")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+")
_FUNCTION_WORDS = frozenset(
    _WORD.findall(
        "a about after all also an and are as at be been before but by can could did do for from "
        "had has have he her his i if in into is it its more new not of on or s she should so some "
        "than that the their there they this to up was we were when which while who will with you"
    )
)


class Summary:
    name = "summarize.text.simple"

    @property
    def output_example(self) -> Mapping[str, object]:
        return {"summary": "<one or two sentences>"}

    def make_task(self, rng: Random) -> Mapping[str, object]:
        return {"text": paragraphs.compose(rng)}

    def check(self, task: Task, result: Result, strictness: Strictness) -> Assessment:
        source, answer = source_text(task.input), answer_text(result.output, "summary")
        if source and len(source) > MAX_CHARS:
            return findings.task_too_long(MAX_CHARS)
        if answer is None:
            return findings.missing_text("summary")
        if len(answer) > MAX_CHARS:
            return findings.answer_too_long(MAX_CHARS)
        return _assess(source, answer) if source else findings.well_formed()


def first_and_last_sentence(text: str) -> str:
    first, *rest = _SENTENCE_BREAK.split(text.strip())
    return " ".join([first, *rest[-1:]])


def _assess(source: str, answer: str) -> Assessment:
    source_words, answer_words = _words(source), _words(answer)
    extract_words = _words(first_and_last_sentence(source))
    if len(answer_words) > _word_limit(len(source_words), len(extract_words)):
        return findings.failed("The summary is too long. Keep only the text's main points.")

    source_stems, answer_stems = _stems(source_words), _stems(answer_words)
    if not source_stems:
        return findings.well_formed()
    shared = len(source_stems & answer_stems)
    grounded_share = shared / max(1, len(answer_stems))
    needed = min(MIN_SHARED_STEMS, len(_stems(extract_words)))
    if shared < needed or grounded_share < MIN_GROUNDED_SHARE:
        return findings.failed(
            "The summary has too little in common with the text. Use the text's own key words."
        )
    source_figures, answer_figures = _figures(source_words), _figures(answer_words)
    if source_figures and answer_figures and source_figures.isdisjoint(answer_figures):
        return findings.failed("The summary's figures are not in the text. Copy them exactly.")
    reason = "The summary is drawn from the text and is of a fitting length."
    return Assessment(passed=True, score=round(grounded_share, 2), reasons=(reason,))


def _word_limit(source_length: int, extract_length: int) -> float:
    if source_length <= LONG_TEXT_WORDS:
        # Too short to demand shortening; a lone sentence may come back as both first and last.
        return 2 * LONG_TEXT_WORDS
    return min(source_length - 1, max(source_length * MAX_LENGTH_SHARE, extract_length))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _stems(words: list[str]) -> set[str]:
    return {word.removesuffix("s")[:_STEM_CHARS] for word in set(words) - _FUNCTION_WORDS}


def _figures(words: list[str]) -> set[str]:
    return set(filter(str.isdigit, words))
