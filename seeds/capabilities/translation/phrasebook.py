"""Compose and recognise the French phrases whose meaning is known.

Phrases are composed on demand and recognised by parsing, so no list of them is ever held.
"""

from collections.abc import Collection, Sequence
from itertools import accumulate
from random import Random
from typing import NamedTuple

from seeds.capabilities.translation import everyday
from seeds.capabilities.translation.actions import Statement
from seeds.capabilities.translation.everyday import Courtesy
from seeds.capabilities.translation.grammar import FRAMES
from seeds.capabilities.translation.locations import Location
from seeds.capabilities.translation.wordings import readings, without_emphasis

# No phrase or rendering comes near this length, so longer texts need not be read.
MAX_CHARS = 200
NEAR_MISS_CEILING = 0.5
MIN_ATTEMPT_WORDS = 4
MIN_ATTEMPT_PARTS = 2

_CUMULATIVE_SIZES = tuple(accumulate(frame.size for frame in FRAMES))


class Phrase(NamedTuple):
    meaning: Statement | Location | Courtesy

    def rendering(self) -> str:
        words = self.meaning.rendering().split()
        return _as_sentence(" ".join(word.title() if _is_name(word) else word for word in words))

    def is_said_by(self, text: str) -> bool:
        if len(text) > MAX_CHARS:
            return False
        if isinstance(self.meaning, Courtesy):
            return any(map(self.meaning.is_said_by, readings(text)))
        return any(self.meaning.is_said_by(without_emphasis(words)) for words in readings(text))

    def is_attempted_by(self, text: str) -> bool:
        """Tell whether the text reads like an attempt at this phrase, right or wrong."""
        words = readings(text[:MAX_CHARS])[0]
        if isinstance(self.meaning, Courtesy):
            return everyday.is_everyday_english(words)
        is_long_enough = len(words.split()) >= MIN_ATTEMPT_WORDS
        return is_long_enough and sum(self.meaning.parts_found(words)) >= MIN_ATTEMPT_PARTS

    def near_miss_score(self, text: str) -> float:
        found = self.meaning.parts_found(readings(text[:MAX_CHARS])[0])
        return round(NEAR_MISS_CEILING * sum(found) / len(found), 2)


def compose(rng: Random) -> str:
    """Compose a French sentence. All are equally likely."""
    (frame,) = rng.choices(FRAMES, cum_weights=_CUMULATIVE_SIZES)
    return _as_sentence(" ".join(rng.choice(list(slot)) for slot in frame.slots))


def look_up(french: str) -> Phrase | None:
    if len(french) > MAX_CHARS:
        return None
    if courtesy := everyday.look_up(french):
        return Phrase(courtesy)
    words = " ".join(french.split()).removesuffix(".").lower().replace("’", "'") + " "
    for frame in FRAMES:
        fillers = _parse(words, frame.slots)
        if fillers is not None:
            return Phrase(frame.meaning(*fillers))
    return None


def translate(french: str) -> str | None:
    """Return one right translation, or None if the phrase is not in the book."""
    phrase = look_up(french)
    return phrase.rendering() if phrase else None


def _parse(words: str, slots: Sequence[Collection[str]]) -> tuple[str, ...] | None:
    if not slots:
        return None if words else ()
    for filler in slots[0]:
        if words.startswith(filler + " "):
            rest = _parse(words[len(filler) + 1 :], slots[1:])
            if rest is not None:
                return (filler, *rest)
    return None


def _is_name(word: str) -> bool:
    return word == "i" or word in ("monday", "tuesday", "friday", "saturday")


def _as_sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."
