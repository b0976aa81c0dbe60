"""`summarize.text.simple`: shorten a paragraph.

No one summary is right, so the check asks only that it is shorter than the text and drawn from it.
"""

import re
from collections.abc import Mapping
from random import Random
from typing import NamedTuple, Self

from seeds.capabilities import findings
from seeds.capabilities.interface import Assessment, Result, Strictness, Task
from seeds.capabilities.reading import remarks
from seeds.capabilities.reading.answer import (
    Answer,
    Expectation,
    find_answer,
    source_text,
    whole_if_like,
)
from seeds.capabilities.reading.leaves import all_text
from seeds.capabilities.reading.refusals import is_refusal
from seeds.capabilities.summary import paragraphs

MAX_CHARS = 8_000
LONG_TEXT_WORDS = 40
MAX_LENGTH_SHARE = 0.75
MIN_SHARED_STEMS = 3
MIN_GROUNDED_SHARE = 0.5
MAX_FOREIGN_SHARE = 0.25
TOO_SHORT_TO_SHORTEN_WORDS = 20
MAX_SENTENCES_READ = 40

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


class _Text(NamedTuple):
    raw: str
    words: list[str]
    stems: set[str]
    figures: set[str]

    @classmethod
    def of(cls, raw: str) -> Self:
        words = _WORD.findall(raw.casefold())
        content = set(words) - _FUNCTION_WORDS
        stems = {word.removesuffix("s")[:_STEM_CHARS] for word in content}
        return cls(raw, words, stems, set(filter(str.isdigit, content)))


class Summary:
    name = "summarize.text.simple"

    @property
    def output_example(self) -> Mapping[str, object]:
        return {"summary": "<one or two sentences>"}

    def make_task(self, rng: Random) -> Mapping[str, object]:
        return {"text": paragraphs.compose(rng)}

    def check(self, task: Task, result: Result, strictness: Strictness) -> Assessment:
        source = source_text(task.input)
        if source and len(source) > MAX_CHARS:
            return findings.task_too_long(MAX_CHARS)
        text = _Text.of(source or "")
        expected = Expectation(
            is_source=lambda other: other.casefold() == text.raw.casefold(),
            resembles_answer=lambda other: _is_drawn_from(text, _Text.of(other)),
            is_whole=whole_if_like(source),
        )
        answer = find_answer(result.output, expected)
        if answer is None:
            return findings.missing_text("summary")
        if sum(map(len, answer.guesses)) > MAX_CHARS:
            return findings.answer_too_long(MAX_CHARS)
        summary = _Text.of(answer.text)
        if answer.disowned or is_refusal(answer.text, source):
            return findings.refused()
        if task.bought and _gives_nothing(source or all_text(task.input)[:MAX_CHARS], summary):
            return findings.failed("The summary adds nothing. Say the main points in fewer words.")
        return _assess_guesses(text, summary, answer) if source else findings.well_formed()


def first_and_last_sentence(text: str) -> str:
    first, *rest = _SENTENCE_BREAK.split(text.strip())
    return " ".join([first, *rest[-1:]])


def _is_drawn_from(text: _Text, summary: _Text) -> bool:
    shared = len(text.stems & summary.stems)
    return shared >= MIN_SHARED_STEMS and _grounded_share(text, summary) >= MIN_GROUNDED_SHARE


def _grounded_share(text: _Text, summary: _Text) -> float:
    return len(text.stems & summary.stems) / max(1, len(summary.stems))


def _gives_nothing(source: str, summary: _Text) -> bool:
    """It is only padding, or holds the whole of a text that could have been shortened."""
    words = _WORD.findall(source.casefold())
    if remarks.is_only_padding(summary.raw, source):
        return True
    if len(words) <= TOO_SHORT_TO_SHORTEN_WORDS and len(_SENTENCE_BREAK.findall(source)) < 2:
        return False
    return " ".join(words) in " ".join(summary.words)


def _assess_guesses(text: _Text, summary: _Text, answer: Answer) -> Assessment:
    """Several texts may be one summary's points, but none may be about something else."""
    assessment = _assess(text, summary)
    if not assessment.passed and len(answer.guesses) > 1:
        assessment = _assess(text, _Text.of(" ".join(answer.guesses)))
    if assessment.passed and _holds_another_story(text, answer):
        return findings.failed("Part of the summary is not about the text. Send one summary.")
    return assessment


def _holds_another_story(text: _Text, answer: Answer) -> bool:
    def is_foreign(part: _Text) -> bool:
        return (
            len(part.stems) > MIN_SHARED_STEMS and _grounded_share(text, part) < MAX_FOREIGN_SHARE
        )

    if any(is_foreign(_Text.of(guess)) for guess in answer.guesses if guess != answer.text):
        return True
    # A free paraphrase may share no word with the text, but it brings no figure of its own.
    sentences = _SENTENCE_BREAK.split(answer.text, MAX_SENTENCES_READ)
    return any(
        part.figures - text.figures and is_foreign(part) and not remarks.is_remark(part.raw)
        for part in map(_Text.of, sentences)
    )


def _assess(text: _Text, summary: _Text) -> Assessment:
    extract = _Text.of(first_and_last_sentence(text.raw))
    if len(summary.words) > _word_limit(len(text.words), len(extract.words)):
        return findings.failed("The summary is too long. Keep only the text's main points.")
    if not text.stems:
        return findings.well_formed()
    grounded_share = _grounded_share(text, summary)
    needed = min(MIN_SHARED_STEMS, len(extract.stems))
    if len(text.stems & summary.stems) < needed or grounded_share < MIN_GROUNDED_SHARE:
        return findings.failed(
            "The summary has too little in common with the text. Use the text's own key words."
        )
    if text.figures and summary.figures and text.figures.isdisjoint(summary.figures):
        return findings.failed("The summary's figures are not in the text. Copy them exactly.")
    reason = "The summary is drawn from the text and is of a fitting length."
    return Assessment(passed=True, score=round(grounded_share, 2), reasons=(reason,))


def _word_limit(source_length: int, extract_length: int) -> float:
    if source_length <= LONG_TEXT_WORDS:
        # Too short to demand shortening; a lone sentence may come back as both first and last.
        return 2 * LONG_TEXT_WORDS
    return min(source_length - 1, max(source_length * MAX_LENGTH_SHARE, extract_length))
