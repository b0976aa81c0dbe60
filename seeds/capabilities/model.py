"""Describe what the built-in checks ask of the language model, and cut texts into parts for it.

The model runs in another process: see `language_model`. It gives one vector for whatever it reads,
so in a whole paragraph a wrong sentence hides among the right ones. A check therefore cuts both
texts into parts, pairs the parts in order, and compares each pair.
"""

from collections.abc import Sequence
from itertools import product
from math import ceil, inf
from textwrap import wrap
from typing import NamedTuple, Protocol

from seeds.capabilities.words import sentences_of

MAX_PARTS = 100
MAX_PART_CHARS = 450
MIN_PART_CHARS = 12

Passage = list[str]


class ModelNeeded(Exception):
    """Signals that a check needs the language model, and so must run in the model's process."""


class Similarity(NamedTuple):
    """Says how close two passages are in meaning. Each figure is a cosine, so 1 is the closest."""

    overall: float
    """Compares the two passages as wholes."""
    coverage: float
    """Compares each token with its best match on the other side, averaged over the sentence that
    fares worst. The figure drops when something is left out or added."""


class Model(Protocol):
    def cosine(self, first: str, second: str) -> float:
        """Compare two sentences as wholes. Their languages may differ."""

    def compare(self, first: Sequence[str], second: Sequence[str]) -> Similarity:
        """Compare two passages, each given as its sentences."""

    def language_odds(self, text: str, language: str) -> float:
        """Return the chance that `text` is in `language`, relative to its likeliest language.

        The result runs from 0 to 1, and is 1 if `language` is the likeliest.
        """

    def is_name(self, word: str) -> bool:
        """Tell whether a capitalised word is usually written so, as "Sophie" is but not "The"."""


def require(model: Model | None) -> Model:
    """Return the model, or raise ModelNeeded in a process that has none."""
    if model is None:
        raise ModelNeeded
    return model


def parts_of(text: str) -> Passage:
    """Split the text into sentences, joining the shortest and cutting up the longest."""
    shortest = max(MIN_PART_CHARS, len(text) // MAX_PARTS)
    parts: Passage = []
    for sentence in sentences_of(text):
        if parts and (len(parts[-1]) < shortest or len(sentence) < MIN_PART_CHARS):
            parts[-1] += f" {sentence}"
        else:
            parts.append(sentence)
    return [piece for part in parts for piece in _cut_evenly(part)]


def align(first: Passage, second: Passage, model: Model) -> list[tuple[Passage, Passage]]:
    """Pair the parts of two passages in order, so that each pair is as close in meaning as can be.

    Each pair holds a run of parts from `first` and a run from `second`. No part is left out.

    A translator may join or split sentences, so a run may hold several. This is dynamic time
    warping: the cheapest path through the table of distances, where a diagonal step starts a run.
    """
    costs = {(-1, -1): 0.0}

    def cheapest_before(i: int, j: int) -> tuple[int, int]:
        return min((i - 1, j - 1), (i - 1, j), (i, j - 1), key=lambda cell: costs.get(cell, inf))

    for i, j in product(range(len(first)), range(len(second))):
        costs[i, j] = costs[cheapest_before(i, j)] + 1 - model.cosine(first[i], second[j])

    pairs = []
    i, j = len(first) - 1, len(second) - 1
    first_end, second_end = len(first), len(second)
    while i >= 0 and j >= 0:
        before = cheapest_before(i, j)
        if before == (i - 1, j - 1):
            pairs.append((first[i:first_end], second[j:second_end]))
            first_end, second_end = i, j
        i, j = before
    return pairs[::-1]


def _cut_evenly(part: str) -> list[str]:
    if len(part) <= MAX_PART_CHARS:
        return [part]
    pieces = ceil(len(part) / MAX_PART_CHARS)
    # The slack keeps a last word or two from becoming a piece of its own.
    return wrap(part, len(part) // pieces + 20)
