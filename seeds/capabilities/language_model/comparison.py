"""Implement `capabilities.model.Model` with the sentence encoder and a language identifier."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from py3langid.langid import MODEL_FILE, LanguageIdentifier  # type: ignore[import-untyped]

from seeds.capabilities.language_model.encoder import Encoder, Vectors
from seeds.capabilities.model import Similarity

# The cache holds every sentence of one check, so that none is encoded twice.
_CACHED_SENTENCES = 256
# With its capital, a name is over seven times as common as without. This is that ratio's logarithm.
_NAME_MARGIN = 2


class LoadedModel:
    def __init__(self, folder: Path) -> None:
        self._encoder = Encoder(folder)
        self._tokens = lru_cache(_CACHED_SENTENCES)(self._encode)
        self._meaning = lru_cache(_CACHED_SENTENCES)(lambda text: self._pool([text]))
        self._languages = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

    def cosine(self, first: str, second: str) -> float:
        return float(self._meaning(first) @ self._meaning(second))

    def compare(self, first: Sequence[str], second: Sequence[str]) -> Similarity:
        overall = float(self._pool(first) @ self._pool(second))
        return Similarity(
            overall, min(self._coverage(first, second), self._coverage(second, first))
        )

    def language_odds(self, text: str, language: str) -> float:
        chances = dict(self._languages.rank(text))
        return float(chances[language] / max(chances.values()))

    def is_name(self, word: str) -> bool:
        likelihood = self._encoder.log_likelihood
        return likelihood(word) - likelihood(word.lower()) > _NAME_MARGIN

    def forget(self) -> None:
        """Drop the vectors of the last check, so that memory does not grow with long texts."""
        self._tokens.cache_clear()
        self._meaning.cache_clear()

    def _encode(self, sentence: str) -> Vectors:
        # The model has seen little text in capitals, and cannot read it.
        return self._encoder.encode(sentence.capitalize() if sentence.isupper() else sentence)

    def _pool(self, sentences: Sequence[str]) -> Vectors:
        return _unit(np.concatenate([self._tokens(each) for each in sentences]).mean(axis=0))

    def _coverage(self, sentences: Sequence[str], others: Sequence[str]) -> float:
        """Return how well `others` cover the worst-covered of `sentences`, where 1 is the best.

        A sentence's score is the mean cosine of each of its tokens with the closest token in
        `others`.
        """
        targets = np.concatenate([self._words(each) for each in others]).T
        return min(float((self._words(each) @ targets).max(axis=1).mean()) for each in sentences)

    def _words(self, sentence: str) -> Vectors:
        tokens = self._tokens(sentence)
        return _unit(tokens[1:-1] if len(tokens) > 2 else tokens)


def _unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return scaled
