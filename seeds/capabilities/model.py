"""Describe what the built-in checks ask of the language model, which runs in another process."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class ModelNeeded(Exception):
    """Signals that a check cannot decide without the model, so the model's worker must run it."""


class Similarity(NamedTuple):
    """Says how close two passages are in meaning. Each figure is a cosine, so 1 is the closest."""

    overall: float
    """Compares the two passages as wholes."""
    coverage: float
    """Compares each token with its best match on the other side, averaged over the sentence that
    fares worst. It drops when something is left out or added."""


class Model(Protocol):
    def cosine(self, first: str, second: str) -> float:
        """Compare two sentences as wholes. Their languages may differ."""

    def compare(self, first: Sequence[str], second: Sequence[str]) -> Similarity:
        """Compare two passages, each given as its sentences."""

    def language_odds(self, text: str, language: str) -> float:
        """Return how likely `language` is beside the text's likeliest language, from 0 to 1."""


def require(model: Model | None) -> Model:
    """Return the model, or raise ModelNeeded in a process that has none."""
    if model is None:
        raise ModelNeeded
    return model
