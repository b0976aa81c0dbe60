"""Make and check the tasks of `summarize.text.simple`, which shortens a paragraph.

No one summary is right, and the model can tell only a summary's topic. So the check is sure of
little: the text's own sentences pass, and an echo, another topic or a foreign figure fails.
A bootstrap asks only that the summary is shorter than the text and drawn from its words.
"""

import re
from collections.abc import Mapping
from decimal import Decimal
from itertools import pairwise, product
from random import Random
from typing import NamedTuple, Self

from seeds.capabilities import figures, findings
from seeds.capabilities.alignment import parts_of
from seeds.capabilities.interface import Assessment, Result, Strictness, Task
from seeds.capabilities.model import Model, require
from seeds.capabilities.reading import remarks
from seeds.capabilities.reading.answer import (
    Expectation,
    FoundAnswer,
    find_answer,
    source_text,
    whole_if_like,
)
from seeds.capabilities.reading.refusals import is_refusal
from seeds.capabilities.summary import paragraphs
from seeds.capabilities.words import (
    UNSPACED,
    letters_of,
    sentences_of,
    unescape,
    word_set,
    words_of,
)

MAX_CHARS = 8_000
LONG_TEXT_WORDS = 40
MAX_LENGTH_SHARE = 0.75
MIN_SHARED_STEMS = 3
MIN_GROUNDED_SHARE = 0.5
MAX_FOREIGN_SHARE = 0.25
TOO_SHORT_TO_SHORTEN_WORDS = 20
MAX_SENTENCES_READ = 40
MAX_FIGURES_READ = 40
OTHER_TOPIC_BELOW = 0.25
# A summary may count what the text lists, or number its own points.
MAX_COUNTED = 10

# Cutting words to this length is a crude stemmer, but it pairs "flooded" with "flooding".
_STEM_CHARS = 5
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
_BULLET = re.compile(r"^(?:[-*•]|\d{1,2}[.)])\s+", re.M)
_LEAD_IN = re.compile(r"\A[^:.\n]{0,60}:")
_FUNCTION_WORDS = word_set(
    "a about after all also an and are as at be been before but by can could did do for from "
    "had has have he her his i if in into is it its more new not of on or s she should so some "
    "than that the their there they this to up was we were when which while who will with you"
)

_TOO_LONG = "The summary is too long. Keep only the text's main points."
_FOREIGN_FIGURE = "The summary's figures are not in the text. Copy them exactly."


class _Text(NamedTuple):
    raw: str
    words: list[str]
    stems: set[str]
    figures: set[Decimal]

    @classmethod
    def of(cls, raw: str) -> Self:
        words = words_of(raw)
        letters = [] if raw.isascii() else _UNSPACED_LETTER.findall(raw)
        content = set(words) - _FUNCTION_WORDS - set(letters)
        stems = {word.removesuffix("s")[:_STEM_CHARS] for word in content}
        # Where a script has no spaces, each pair of neighbouring letters stands in for a word.
        stems.update(map("".join, pairwise(letters)))
        return cls(raw, words, stems, figures.in_digits(_BULLET.sub("", raw)))


class Summary:
    name = "summarize.text.simple"

    def __init__(self, model: Model | None = None) -> None:
        self._model = model

    @property
    def output_example(self) -> Mapping[str, object]:
        return {"summary": "<one or two sentences>"}

    def make_task(self, rng: Random) -> Mapping[str, object]:
        return {"text": paragraphs.compose(rng)}

    def read(self, task_input: object, output: object) -> str | None:
        answer = _find(_Text.of(unescape(source_text(task_input) or "")), output)
        return "\n".join(answer.guesses) if answer else None

    def check(self, task: Task, result: Result, strictness: Strictness) -> Assessment:
        source = source_text(task.input)
        if source and len(source) > MAX_CHARS:
            return findings.task_too_long(task, MAX_CHARS)
        text = _Text.of(unescape(source or ""))
        answer = _find(text, result.output)
        if answer is None:
            return findings.missing_text("summary")
        answer = FoundAnswer(
            unescape(answer.text), tuple(map(unescape, answer.guesses)), answer.disowned
        )
        if sum(map(len, answer.guesses)) > MAX_CHARS:
            return findings.answer_too_long(MAX_CHARS)
        if answer.disowned:
            return findings.refused()
        if not task.is_bootstrap:
            return self._assess_strictly(text, answer) if source else findings.well_formed(task)
        if is_refusal(answer.text) and not is_refusal(text.raw):
            return findings.refused()
        return _assess_bootstrap(task, text, answer) if source else findings.well_formed(task)

    def _assess_strictly(self, text: _Text, answer: FoundAnswer) -> Assessment:
        summary = _Text.of("\n".join(answer.guesses))
        if text.words and f" {' '.join(text.words)} " in f" {' '.join(summary.words)} ":
            if len(text.words) <= TOO_SHORT_TO_SHORTEN_WORDS and len(sentences_of(text.raw)) < 3:
                return Assessment.unsure("The summary repeats a text that is too short to shorten.")
            return findings.failed("The summary adds nothing. Say the main points in fewer words.")
        if _is_extract(text, summary) and not _is_too_long(text, summary):
            reason = "The summary is made of the text's own sentences."
            return Assessment(passed=True, score=1.0, reasons=(reason,))
        # Words are counted differently in another language, so only the text's own are measured.
        if _is_drawn_from(text, summary) and _is_too_long(text, _Text.of(answer.text)):
            return findings.failed(_TOO_LONG)
        if _has_foreign_figure(text, summary):
            return findings.failed(_FOREIGN_FIGURE)
        if not _is_drawn_from(text, summary) and _is_off_topic(text, summary, require(self._model)):
            return findings.failed("The summary is not about the text. Give its main points.")
        return Assessment.unsure("The summary is in its own words, so its truth cannot be checked.")


def _find(text: _Text, output: object) -> FoundAnswer | None:
    expected = Expectation(
        is_source=lambda other: other.casefold() == text.raw.casefold(),
        resembles_answer=lambda other: _is_drawn_from(text, _Text.of(other)),
        is_whole=whole_if_like(text.raw),
    )
    return find_answer(output, expected)


def first_and_last_sentence(text: str) -> str:
    sentences = sentences_of(text)
    return " ".join([*sentences[:1], *sentences[1:][-1:]])


def _is_extract(text: _Text, summary: _Text) -> bool:
    """Tell whether the summary is some of the text's sentences, each whole and given once."""
    lead_in = _LEAD_IN.match(summary.raw)
    is_introduced = lead_in and remarks.mentions_the_job(lead_in[0]) and lead_in[0] not in text.raw
    sent = _sentence_keys(_LEAD_IN.sub("", summary.raw) if is_introduced else summary.raw)
    given = set(_sentence_keys(text.raw))
    return (
        len(sent) == len(set(sent))
        and set(sent) < given
        and len(summary.stems & text.stems) >= MIN_SHARED_STEMS
    )


def _sentence_keys(text: str) -> list[tuple[str, frozenset[Decimal]]]:
    """Reduce each sentence to its letters and figures, so that 4300 equals 4,300 but not 4.3."""
    return [
        (letters, frozenset(figures.in_digits(sentence)))
        for sentence in sentences_of(_BULLET.sub("", text))
        if (letters := letters_of(sentence))
    ]


def _has_foreign_figure(text: _Text, summary: _Text) -> bool:
    """Tell whether the summary has a figure that is none of the text's, even when rounded."""
    new = sorted(figure for figure in summary.figures - text.figures if figure > MAX_COUNTED)
    if not new or not 0 < len(text.figures) <= MAX_FIGURES_READ:
        return False
    known = text.figures | figures.in_words(text.raw)
    return any(
        not any(figures.is_rounded_from(figure, exact) for exact in known)
        for figure in new[-MAX_FIGURES_READ:]
    )


def _is_off_topic(text: _Text, summary: _Text, model: Model) -> bool:
    """Tell whether no part of the summary is close in meaning to any part of the text."""
    pairs = product(parts_of(text.raw), parts_of(summary.raw))
    return all(model.cosine(*pair) < OTHER_TOPIC_BELOW for pair in pairs)


def _is_drawn_from(text: _Text, summary: _Text) -> bool:
    shared = len(text.stems & summary.stems)
    return shared >= MIN_SHARED_STEMS and _grounded_share(text, summary) >= MIN_GROUNDED_SHARE


def _grounded_share(text: _Text, summary: _Text) -> float:
    return len(text.stems & summary.stems) / max(1, len(summary.stems))


def _assess_bootstrap(task: Task, text: _Text, answer: FoundAnswer) -> Assessment:
    """Judge a bootstrap. Several texts may be one summary's points, if all are on its topic."""
    assessment = _assess_words(task, text, _Text.of(answer.text))
    if not assessment.passed and len(answer.guesses) > 1:
        assessment = _assess_words(task, text, _Text.of(" ".join(answer.guesses)))
    if assessment.passed and _holds_another_story(text, answer):
        return findings.failed("Part of the summary is not about the text. Send one summary.")
    return assessment


def _holds_another_story(text: _Text, answer: FoundAnswer) -> bool:
    def is_foreign(part: _Text) -> bool:
        return (
            len(part.stems) > MIN_SHARED_STEMS and _grounded_share(text, part) < MAX_FOREIGN_SHARE
        )

    if any(is_foreign(_Text.of(guess)) for guess in answer.guesses if guess != answer.text):
        return True
    # A free paraphrase may share no word with the text, but it brings no figure of its own.
    sentences = sentences_of(answer.text)[:MAX_SENTENCES_READ]
    return any(
        part.figures - text.figures and is_foreign(part) and not remarks.is_remark(part.raw)
        for part in map(_Text.of, sentences)
    )


def _assess_words(task: Task, text: _Text, summary: _Text) -> Assessment:
    if _is_too_long(text, summary):
        return findings.failed(_TOO_LONG)
    if not text.stems:
        return findings.well_formed(task)
    grounded_share = _grounded_share(text, summary)
    needed = min(MIN_SHARED_STEMS, len(_Text.of(first_and_last_sentence(text.raw)).stems))
    if len(text.stems & summary.stems) < needed or grounded_share < MIN_GROUNDED_SHARE:
        return findings.failed(
            "The summary has too little in common with the text. Use the text's own key words."
        )
    if text.figures and summary.figures and text.figures.isdisjoint(summary.figures):
        return findings.failed(_FOREIGN_FIGURE)
    reason = "The summary is drawn from the text and is of a fitting length."
    return Assessment(passed=True, score=round(grounded_share, 2), reasons=(reason,))


def _is_too_long(text: _Text, summary: _Text) -> bool:
    length = len(text.words)
    if length <= LONG_TEXT_WORDS:
        # So short a text need not shrink, and a lone sentence may come back as first and last.
        return len(summary.words) > 2 * LONG_TEXT_WORDS
    extract_length = len(words_of(first_and_last_sentence(text.raw)))
    return len(summary.words) > min(length - 1, max(length * MAX_LENGTH_SHARE, extract_length))
