"""French phrases with known English renderings.

Phrases are composed on demand and recognised by parsing, so no list of them is ever held.
"""

from collections.abc import Sequence
from itertools import accumulate
from random import Random
from typing import NamedTuple

from seeds.capabilities.translation.english import readings
from seeds.capabilities.translation.grammar import FRAMES, Slot

_CUMULATIVE_SIZES = tuple(accumulate(frame.size for frame in FRAMES))

# No rendering comes near this length, so longer answers need not be read.
MAX_ANSWER_CHARS = 400
NEAR_MISS_CEILING = 0.5


class Phrase(NamedTuple):
    parts: tuple[list[str], ...]
    """The accepted renderings of each part of the sentence."""
    orders: tuple[tuple[int, ...], ...]

    def rendering(self) -> str:
        sentence = " ".join(self.parts[index][0] for index in self.orders[0])
        words = (word.title() if _is_weekday(word) else word for word in sentence.split())
        return _as_sentence(" ".join(words))

    def score(self, answer: str) -> float:
        """1 for an accepted rendering. Anything else gets at most `NEAR_MISS_CEILING`."""
        if len(answer) > MAX_ANSWER_CHARS:
            return 0.0
        return max(
            1.0 if self._accepts(words) else NEAR_MISS_CEILING * self._overlap(words)
            for words in readings(answer)
        )

    def _accepts(self, words: str) -> bool:
        # Every word must be accounted for, or a list of guesses would pass.
        for order in self.orders:
            remainders = {words + " "}
            for index in order:
                remainders = {
                    rest[len(option) + 1 :]
                    for rest in remainders
                    for option in self.parts[index]
                    if rest.startswith(option + " ")
                }
            if "" in remainders:
                return True
        return False

    def _overlap(self, words: str) -> float:
        """The share of parts that are present, times the share of the answer that they fill."""
        padded = f" {words} "
        lengths = [
            max((len(option) + 1 for option in part if f" {option} " in padded), default=0)
            for part in self.parts
        ]
        present = sum(map(bool, lengths)) / len(lengths)
        return present * min(1.0, sum(lengths) / (len(words) + 1))


def compose(rng: Random) -> str:
    """A French phrase. All are equally likely."""
    (frame,) = rng.choices(FRAMES, cum_weights=_CUMULATIVE_SIZES)
    return _as_sentence(" ".join(rng.choice(list(slot)) for slot in frame.slots))


def look_up(french: str) -> Phrase | None:
    words = french.strip().removesuffix(".").lower().replace("’", "'") + " "
    for frame in FRAMES:
        parts = _parse(words, frame.slots)
        if parts is not None:
            return Phrase(parts, frame.english_orders)
    return None


def translate(french: str) -> str | None:
    """One accepted rendering, or None if the phrase is not in the book."""
    phrase = look_up(french)
    return phrase.rendering() if phrase else None


def _parse(words: str, slots: Sequence[Slot]) -> tuple[list[str], ...] | None:
    if not slots:
        return None if words else ()
    for french, english in slots[0].items():
        if words.startswith(french + " "):
            rest = _parse(words[len(french) + 1 :], slots[1:])
            if rest is not None:
                return (english.split("|"), *rest)
    return None


def _is_weekday(word: str) -> bool:
    return word.endswith("day") and word not in ("today", "yesterday")


def _as_sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."
