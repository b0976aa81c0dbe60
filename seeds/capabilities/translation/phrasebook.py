"""Compose and recognise the French phrases whose meaning is known.

The sentence of a newcomer's first task is composed on demand and recognised by parsing, so no list
of those is ever held. A task that only keeps a quiet relay alive has one of `EVERYDAY_PHRASES`,
such as "merci", which the smallest dictionary knows.
"""

import re
from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from random import Random
from typing import NamedTuple

from seeds.capabilities.translation.actions import Statement
from seeds.capabilities.translation.grammar import FRAMES
from seeds.capabilities.translation.locations import Location
from seeds.capabilities.translation.wordings import (
    mark,
    plainest,
    readings,
    says,
    ways,
    without_emphasis,
)
from seeds.capabilities.words import words_of

# No phrase or rendering comes near this length, so longer texts need not be read.
MAX_CHARS = 200
NEAR_MISS_CEILING = 0.5
MIN_ATTEMPT_WORDS = 4
MIN_ATTEMPT_PARTS = 2
MAX_WAY_WORDS = 6

_CUMULATIVE_SIZES = tuple(accumulate(frame.size for frame in FRAMES))

_HELLO = "(hello|hi|hey) [there]|hiya|howdy|hallo|hullo|greetings"
_BYE = "goodbye|good bye|bye [bye|for now]|farewell|see (you|ya) [later|soon|again]|so long"
_OUTSIDE = "[out|outside|today|now]"
_FINE = "(nice|fine|good|lovely|beautiful|sunny|fair|great|pleasant|gorgeous)"

# Agents that strip punctuation leave "youre", "its" and "im".
_ENGLISH = {
    "bonjour": f"{_HELLO}|good (morning|day|afternoon) [to you]|morning",
    "bonsoir": f"good evening [to you]|evening|good night|goodnight|{_HELLO}",
    "salut": f"{_HELLO}|yo|{_BYE}|cheers",
    "au revoir": f"{_BYE}|until (we meet again|next time)",
    "merci": "thank you|thanks|thankyou|many thanks|cheers|ta",
    "merci beaucoup": (
        "(thank you|thanks) (very much|so much|a lot|a bunch|a million|a ton|kindly|ever so much)|"
        "many thanks|much (obliged|appreciated)|thank you|thanks"
    ),
    "de rien": (
        "(you are|youre) [very|most] welcome|no (problem|worries)|not at all|do not mention it|"
        "[it is|it was|its] (nothing|my pleasure)|think nothing of it|any time|anytime|"
        "not a problem"
    ),
    "bonne nuit": "good night|goodnight|[nighty|night|have a good] night|sleep (well|tight)",
    "bonne chance": "(good luck|[the] best of luck) [to you]|all the best|break a leg",
    "mon ami": "my (friend|pal|buddy|mate)|friend|pal|buddy|mate",
    "oui": "yes|yeah|yep|yup|aye",
    "non": "no|nope|nah",
    "il pleut": f"(it is|its) (raining|rainy) {_OUTSIDE}|it rains|rain is falling",
    "il neige": f"(it is|its) (snowing|snowy) {_OUTSIDE}|it snows|snow is falling",
    "il fait beau": (
        f"(the weather is|it is|its) {_FINE} {_OUTSIDE}|[it is|its] {_FINE} weather {_OUTSIDE}|"
        f"(it is|its) a {_FINE} day {_OUTSIDE}|the sun is (shining|out)"
    ),
    "je vais bien": (
        "(i am|im) [doing|feeling] (fine|well|good|okay|ok|all right|alright|great|just fine)|"
        "i feel (fine|well|good)"
    ),
    "je ne comprends pas": "i do not (understand|get it|follow|comprehend)|i am not following",
    "comment allez-vous": (
        "how are you [doing|feeling|all] [today]|how do you do|(how is|hows) it going|"
        "how are things|how have you been"
    ),
    "excusez-moi": "excuse me|pardon [me]|[i am|im] sorry|forgive me|i beg your pardon|apologies",
    "d'accord": (
        "okay|ok|o k|all right|alright|agreed|i agree|sure|fine|very well|understood|got it|deal|"
        "sounds good"
    ),
}

_RUNS = (
    "bonjour, mon ami",
    "bonsoir, mon ami",
    "salut, mon ami",
    "au revoir, mon ami",
    "merci, mon ami",
    "bonne nuit, mon ami",
    "bonne chance, mon ami",
    "oui, merci",
    "non, merci",
    "merci, au revoir",
    "merci, bonne nuit",
    "d'accord, merci",
    "je vais bien, merci",
    "bonjour, comment allez-vous",
    "bonsoir, comment allez-vous",
    "au revoir, bonne chance",
)

EVERYDAY_PHRASES = (*_ENGLISH, *_RUNS)

# These are never issued. They are what a buyer tries first, which should not fetch the model.
_AUDIENCES = {
    "le monde": "[to] [the] world|[to] (everyone|everybody)",
    "tout le monde": (
        "[to] (everyone|everybody|all|you all|all of you|y'all|[the] [whole] world)|"
        "folks|people|[you] guys"
    ),
}
_FIRST_PURCHASES = ("bonjour, le monde", "bonjour, tout le monde")

_WORDINGS = _ENGLISH | _AUDIENCES
_BY_WORDS = {tuple(words_of(phrase)): phrase for phrase in (*EVERYDAY_PHRASES, *_FIRST_PURCHASES)}


class Courtesy(NamedTuple):
    parts: tuple[str, ...]
    """Holds the accepted English for each part of the phrase, such as "merci" and "mon ami"."""

    def rendering(self) -> str:
        return ", ".join(map(plainest, self.parts))

    def parts_found(self, words: str) -> list[bool]:
        return [says(words, part) for part in self.parts]

    def is_said_by(self, words: str) -> bool:
        """Tell whether `words` translate each of `parts`, and say nothing else.

        A part may be translated twice, as in "hello or good morning".
        """
        rest = mark(words, "|".join((*self.parts, "and|or")), "|")
        return all(self.parts_found(words)) and not rest.strip("| ")


class Phrase(NamedTuple):
    meaning: Statement | Location | Courtesy

    def rendering(self) -> str:
        words = self.meaning.rendering().split()
        return _as_sentence(" ".join(word.title() if _is_name(word) else word for word in words))

    def is_said_by(self, text: str) -> bool:
        return len(text) <= MAX_CHARS and _is_said_by(self.meaning, text)

    def is_attempted_by(self, text: str) -> bool:
        """Tell whether the text looks like a translation of this phrase, even a wrong one.

        It must have enough parts of the sentence, such as its subject and its verb. For a stock
        phrase such as "merci", the English of any stock phrase is enough.
        """
        words = readings(text[:MAX_CHARS])[0]
        if isinstance(self.meaning, Courtesy):
            return _is_everyday_english(words)
        is_long_enough = len(words.split()) >= MIN_ATTEMPT_WORDS
        return is_long_enough and sum(self.meaning.parts_found(words)) >= MIN_ATTEMPT_PARTS

    def near_miss_score(self, text: str) -> float:
        found = self.meaning.parts_found(readings(text[:MAX_CHARS])[0])
        return round(NEAR_MISS_CEILING * sum(found) / len(found), 2)


# One check asks this of the same text several times, and the cache saves two fifths of its time.
@lru_cache(maxsize=16, typed=True)
def _is_said_by(meaning: Statement | Location | Courtesy, text: str) -> bool:
    if isinstance(meaning, Courtesy):
        return any(map(meaning.is_said_by, readings(text)))
    return any(meaning.is_said_by(without_emphasis(words)) for words in readings(text))


def compose(rng: Random) -> str:
    """Compose a random French sentence. Every sentence of the grammar is equally likely."""
    (frame,) = rng.choices(FRAMES, cum_weights=_CUMULATIVE_SIZES)
    return _as_sentence(" ".join(rng.choice(list(slot)) for slot in frame.slots))


def look_up(french: str) -> Phrase | None:
    """Return the known meaning of `french`, or None if it is not one of our phrases.

    A text with a placeholder, other symbols or a final comma also gives None. Its translation must
    keep those, and our grammar compares only words.
    """
    if len(french) > MAX_CHARS or re.search(r"[^\w\s,.!?'’-]|,\s*\Z", french):
        return None
    if everyday := _BY_WORDS.get(tuple(words_of(french))):
        return Phrase(Courtesy(tuple(_WORDINGS[part] for part in everyday.split(", "))))
    words = " ".join(french.split()).removesuffix(".").lower().replace("’", "'") + " "
    for frame in FRAMES:
        fillers = _parse(words, frame.slots)
        if fillers is not None:
            return Phrase(frame.meaning(*fillers))
    return None


def translate(french: str) -> str | None:
    """Return one right translation, or None if `french` is none of the phrases that we know."""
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


def _is_everyday_english(words: str) -> bool:
    """Tell whether `words` are the English for a stock phrase such as "merci", or two in a row."""
    known = _all_ways()
    split = words.split()
    return words in known or any(
        " ".join(split[:cut]) in known and " ".join(split[cut:]) in known
        for cut in range(1, min(len(split), MAX_WAY_WORDS + 1))
    )


@cache
def _all_ways() -> frozenset[str]:
    return frozenset(way for wording in _ENGLISH.values() for way in ways(wording))
