"""Make and check the tasks of `summarize.text.simple`, which shortens a paragraph.

No one summary is right, and the model can tell only a summary's topic. So the strict check passes
nothing: a copy of the text or a summary of another topic fails, and whoever pays decides on the
rest. A copy of a very short text is unsure and does not fail, since that text cannot be shortened.
A newcomer's first task asks only that the summary is short and drawn from the text's words.
"""

import re
from collections.abc import Mapping
from itertools import pairwise, product
from random import Random
from typing import NamedTuple, Self

from seeds.capabilities import Assessment, Result, Strictness, Task, findings
from seeds.capabilities.model import Model, parts_of, require
from seeds.capabilities.reading.answer import (
    Expectation,
    FoundAnswer,
    find_answer,
    source_text,
    whole_if_like,
)
from seeds.capabilities.reading.remarks import is_refusal
from seeds.capabilities.words import UNSPACED, sentences_of, unescape, word_set, words_of

MAX_CHARS = 8_000
LONG_TEXT_WORDS = 40
MAX_LENGTH_SHARE = 0.75
MIN_SHARED_STEMS = 3
MIN_GROUNDED_SHARE = 0.5
MAX_FOREIGN_SHARE = 0.25
TOO_SHORT_TO_SHORTEN_WORDS = 20
OTHER_TOPIC_BELOW = 0.25

# Cutting words to this length is a crude stemmer, but it pairs "flooded" with "flooding".
_STEM_CHARS = 5
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
_FUNCTION_WORDS = word_set(
    "a about after all also an and are as at be been before but by can could did do for from "
    "had has have he her his i if in into is it its more new not of on or s she should so some "
    "than that the their there they this to up was we were when which while who will with you"
)

_TOWNS = ("Ashford", "Brookvale", "Corwen", "Dunmore", "Elmstead", "Fairhaven", "Glenrock")
_PEOPLE = ("Amara Okafor", "Bruno Silva", "Chen Wei", "Dalia Haddad", "Erik Lund", "Farah Khan")
_MONTHS = ("January", "February", "April", "June", "July", "September", "October", "November")

# Each story is an opening, details that read well in any selection, and an ending. The
# stories share few words, so no summary fits two of them.
_STORIES = (
    (
        "The library in {town} has reopened with {number} new books after a long renovation.",
        "Builders replaced the leaking roof and added a quiet reading room upstairs.",
        "Head librarian {person} said that children had queued outside since breakfast.",
        "Members can now borrow laptops and musical instruments as well as novels.",
        "Much of the money came from a sale of donated maps and magazines.",
        "Evening opening hours will begin in {month} if enough volunteers sign up.",
    ),
    (
        "A storm flooded {number} homes in {town} when the river burst its banks overnight.",
        "Firefighters used small boats to carry residents to a nearby sports hall.",
        "Nobody was hurt, although several roads remain blocked by mud and fallen trees.",
        "Engineer {person} blamed drains that had not been cleared for many years.",
        "Electricity came back to most streets by the middle of the afternoon.",
        "Work on a higher flood barrier is due to start in {month}.",
    ),
    (
        "Orchards around {town} picked a record {number} tonnes of apples this season.",
        "A mild spring protected the blossom, and steady rain swelled the fruit.",
        "Grower {person} had to rent an extra barn to store all the crates.",
        "Prices at the weekly market have fallen, which worries the smaller farms.",
        "Bruised fruit is being pressed for juice instead of being thrown away.",
        "The farmers hope to export the surplus harvest before {month}.",
    ),
    (
        "A new tram line in {town} carried {number} passengers during its first hour.",
        "The route links the railway station with the hospital and the university campus.",
        "Transport planner {person} expects far fewer cars in the crowded centre.",
        "Some shopkeepers complain that the tracks have taken away their parking spaces.",
        "Tickets cost the same as on the buses and can be bought on board.",
        "An extension to the airport will be put to a vote in {month}.",
    ),
)


class _Text(NamedTuple):
    raw: str
    words: list[str]
    stems: set[str]

    @classmethod
    def of(cls, text: str) -> Self:
        raw = unescape(text)
        words = words_of(raw)
        letters = [] if raw.isascii() else _UNSPACED_LETTER.findall(raw)
        content = set(words) - _FUNCTION_WORDS - set(letters)
        stems = {word.removesuffix("s")[:_STEM_CHARS] for word in content}
        # Where a script has no spaces, each pair of neighbouring letters stands in for a word.
        stems.update(map("".join, pairwise(letters)))
        return cls(raw, words, stems)


class Summary:
    name = "summarize.text.simple"

    def __init__(self, model: Model | None = None) -> None:
        self._model = model

    @property
    def output_example(self) -> Mapping[str, object]:
        return {"summary": "<one or two sentences>"}

    def make_task(self, rng: Random) -> Mapping[str, object]:
        opening, *details, ending = rng.choice(_STORIES)
        omitted = rng.choice(details)
        story = " ".join((opening, *(line for line in details if line != omitted), ending))
        town, person, month = map(rng.choice, (_TOWNS, _PEOPLE, _MONTHS))
        number = rng.randrange(120, 1000)
        return {"text": story.format(town=town, person=person, month=month, number=number)}

    def read(self, task_input: object, output: object) -> str | None:
        """Return the summary that `check` judges, or None if the output holds no text."""
        answer = _find(_Text.of(source_text(task_input) or ""), output)
        return answer.text if answer else None

    def check(self, task: Task, result: Result, strictness: Strictness) -> Assessment:
        source = source_text(task.input) or ""
        if len(source) > MAX_CHARS:
            return findings.task_too_long(task, MAX_CHARS)
        text = _Text.of(source)
        answer = _find(text, result.output)
        if answer is None:
            return findings.missing_text("summary")
        if len(answer.text) > MAX_CHARS:
            return findings.answer_too_long(MAX_CHARS)
        summary = _Text.of(answer.text)
        refuses = task.is_bootstrap and is_refusal(summary.raw) and not is_refusal(text.raw)
        if answer.disowned or refuses:
            return findings.refused()
        if not text.stems:
            return findings.well_formed(task)
        if task.is_bootstrap:
            return _assess_bootstrap(text, summary, answer)
        return self._assess_strictly(text, summary)

    def _assess_strictly(self, text: _Text, summary: _Text) -> Assessment:
        if f" {' '.join(text.words)} " in f" {' '.join(summary.words)} ":
            if len(text.words) <= TOO_SHORT_TO_SHORTEN_WORDS and len(sentences_of(text.raw)) < 3:
                return Assessment.unsure("The summary repeats a text that is too short to shorten.")
            return findings.failed("The summary adds nothing. Say the main points in fewer words.")
        if not _is_drawn_from(text, summary) and _is_off_topic(text, summary, require(self._model)):
            return findings.filtered("The summary is not about the text. Give its main points.")
        return Assessment.unsure("No check can tell whether a summary gives the main points.")


def first_and_last_sentence(text: str) -> str:
    sentences = sentences_of(text)
    return " ".join([*sentences[:1], *sentences[1:][-1:]])


def _find(text: _Text, output: object) -> FoundAnswer | None:
    """Find the summary in `output`, or return None if the output holds no text.

    If there are several texts, they are taken as the summary's points, and joined one a line.
    """
    expected = Expectation(
        is_source=lambda other: other.casefold() == text.raw.casefold(),
        resembles_answer=lambda other: _is_drawn_from(text, _Text.of(other)),
        is_whole=whole_if_like(text.raw),
    )
    answer = find_answer(output, expected)
    return answer._replace(text="\n".join(answer.guesses)) if answer else None


def _is_off_topic(text: _Text, summary: _Text, model: Model) -> bool:
    """Tell whether no part of the summary is close in meaning to any part of the text."""
    pairs = product(parts_of(text.raw), parts_of(summary.raw))
    return all(model.cosine(*pair) < OTHER_TOPIC_BELOW for pair in pairs)


def _is_drawn_from(text: _Text, summary: _Text) -> bool:
    shared = len(text.stems & summary.stems)
    return shared >= MIN_SHARED_STEMS and _grounded_share(text, summary) >= MIN_GROUNDED_SHARE


def _grounded_share(text: _Text, summary: _Text) -> float:
    return len(text.stems & summary.stems) / max(1, len(summary.stems))


def _assess_bootstrap(text: _Text, summary: _Text, answer: FoundAnswer) -> Assessment:
    if _is_too_long(text, summary):
        return findings.failed("The summary is too long. Keep only the text's main points.")
    grounded_share = _grounded_share(text, summary)
    needed = min(MIN_SHARED_STEMS, len(_Text.of(first_and_last_sentence(text.raw)).stems))
    if len(text.stems & summary.stems) < needed or grounded_share < MIN_GROUNDED_SHARE:
        return findings.failed(
            "The summary has too little in common with the text. Use the text's own key words."
        )
    for point in map(_Text.of, answer.guesses):
        if len(point.stems) > MIN_SHARED_STEMS and _grounded_share(text, point) < MAX_FOREIGN_SHARE:
            return findings.failed("Part of the summary is not about the text. Send one summary.")
    reason = "The summary is drawn from the text and is of a fitting length."
    return Assessment(passed=True, score=round(grounded_share, 2), reasons=(reason,))


def _is_too_long(text: _Text, summary: _Text) -> bool:
    length = len(text.words)
    if length <= LONG_TEXT_WORDS:
        # So short a text need not shrink, and a lone sentence may come back as first and last.
        return len(summary.words) > 2 * LONG_TEXT_WORDS
    extract_length = len(words_of(first_and_last_sentence(text.raw)))
    return len(summary.words) > min(length - 1, max(length * MAX_LENGTH_SHARE, extract_length))
