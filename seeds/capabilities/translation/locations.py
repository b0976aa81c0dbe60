"""Tell whether an English sentence says that something is, or was, in a place.

In "the hat is on the table", the thing becomes the symbol X, the relation "on" becomes R, and the
landmark "the table" becomes L. X may come before or after "R L", because the two cannot change
roles. Every other word must be a way to say "is", or part of a cleft such as "it is ... that".
"""

import re
from typing import NamedTuple

from seeds.capabilities.translation.tenses import Tense
from seeds.capabilities.translation.vocabulary import INSIDE, ON, Position
from seeds.capabilities.translation.wordings import mark, plainest, says, without_negation

_SEEN = "(found|seen)"
_IS = (
    f"is|are|sits|sit|lies|lie|stands|stand|rests|rest|hangs|(do|does) (sit|lie)|can be {_SEEN}|"
    "(you|one) (will|can) find|one finds|you find|you (have|have got)"
)
_WAS = (
    f"was|were|sat|lay|stood|rested|hung|did (sit|lie)|used to (be|sit|lie)|could be {_SEEN}|"
    "(you|one) (could|would) find|you would have found"
)
_HAS, _HAD = "has|has got|does have", "had|did have|used to have"
_HOLDS = "holds|contains|does (hold|contain)|is holding"
_HELD = "held|contained|did (hold|contain)|was holding|used to (hold|contain)"
_POSTURE = (
    "(sitting|lying|laying|standing|resting|hanging) [around]|located|situated|placed|positioned|"
    f"perched|tucked [away]|to be {_SEEN}|present|there|anywhere|somewhere|"
    "in all|in total|altogether|currently|as for"
)
_CLEFT = "that|which|where|what|it|they|them|the (place|spot|thing|things)"
_ABSENCE = "(missing|absent|gone) from"

_QUESTION = ("is ", "are ", "was ", "were ")
_NOT = re.compile(r"\bnowhere\b|\bno (?:sign|trace) of\b")
_HOLDER = re.compile(r"^L (?:HAS|(HAD)) X R(?: it)?$")
_CONTAINER = re.compile(r"^L (?:HOLDS|(HELD)) X(?: R(?: it)?)?$")


class Location(NamedTuple):
    thing: str
    place: Position
    tense: Tense
    negated: bool = False
    counted: bool = False

    def rendering(self) -> str:
        thing, place = plainest(self.thing), plainest(self._where)
        past = self.tense is Tense.PAST
        if self.counted:
            return f"there {'were' if past else 'are'} {thing} {place}"
        verb = "was" if past else "is"
        return f"{thing} {verb} not {place}" if self.negated else f"{thing} {verb} {place}"

    def parts_found(self, words: str) -> list[bool]:
        verb = _WAS if self.tense is Tense.PAST else _IS
        parts = (self.thing, verb, self.place.relation, self.place.landmark)
        return [says(words, wording) for wording in parts]

    def is_said_by(self, words: str) -> bool:
        if words.startswith(_QUESTION):
            return False
        words = _NOT.sub("not", words.replace("not far from", "near"))
        if self._can_hold:
            words = mark(words, _ABSENCE, f"not {plainest(self.place.relation)}")
        words, negations = without_negation(words)
        symbols = self._symbols(words)
        found = symbols.split()
        verbs = found.count("IS") + found.count("WAS")
        return (
            negations == self.negated
            and {"X", "R", "L", "IS", "WAS", "CLEFT"}.issuperset(found)
            and [found.count(symbol) for symbol in "XRL"] == [1, 1, 1]
            and "R L" in symbols
            # Only a cleft has a second verb. In "it is there that it was", the past one counts.
            and 1 <= verbs <= 1 + ("CLEFT" in found)
            and ("WAS" in found) == (self.tense is Tense.PAST)
        )

    @property
    def _where(self) -> str:
        return f"({self.place.relation}) ({self.place.landmark})"

    @property
    def _can_hold(self) -> bool:
        return self.place.relation in (INSIDE, ON)

    def _symbols(self, words: str) -> str:
        for wording, symbol in (
            (self.thing, "X"),
            (self.place.landmark, "L"),
            (_HOLDS, "HOLDS"),
            (_HELD, "HELD"),
            (_WAS, "WAS"),
            (_IS, "IS"),
            (_HAD, "HAD"),
            (_HAS, "HAS"),
            (_POSTURE, ""),
            (f"[right|just|over|up|down|out] ({self.place.relation})", "R"),
        ):
            words = mark(words, wording, symbol)
        # These match "the box has three pens in it" and "the box held three pens".
        if owner := _HOLDER.match(words) or (self._can_hold and _CONTAINER.match(words)):
            return "X WAS R L" if owner[1] else "X IS R L"
        return mark(words, _CLEFT, "CLEFT")
