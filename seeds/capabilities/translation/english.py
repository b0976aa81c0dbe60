"""Reduce English to plain words, and take out those that change no meaning."""

import re
from itertools import product

from seeds.capabilities.translation.wordings import mark
from seeds.capabilities.words import fold

MAX_AMBIGUOUS_CONTRACTIONS = 2

_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?")
_NEGATIVE = re.compile(r"\b(do|does|did|has|have|had|is|are|was|were|wo|sha|ca|could|ai)n'?t\b")
_NEGATIVE_STEMS = {"wo": "will", "sha": "shall", "ca": "can", "ai": "is"}
_SPELT_OUT = {
    "'ll": " will",
    "'ve": " have",
    "'re": " are",
    "'m": " am",
    "'d": " would",
    "cannot": "can not",
    "gonna": "going to",
}
_EMPHASIS = (
    "actually|indeed|really|certainly|definitely|surely|simply|in fact|for sure|of course|"
    "at all|as it happens|as it happened|as a matter of fact|you know|you see"
)
_OPENER = re.compile("^(?:well|oh|so) ")
_NEGATION = re.compile(r"\b(do|does|did|has|have|had|is|are|was|were|will|shall|can|could) not\b")


def readings(text: str) -> list[str]:
    """List the text's readings in lower case with contractions spelt out. `'s` gives two."""
    words = " ".join(_WORD.findall(fold(text)))
    words = _NEGATIVE.sub(lambda found: f"{_NEGATIVE_STEMS.get(found[1], found[1])} not", words)
    for contraction, spelt_out in _SPELT_OUT.items():
        words = words.replace(contraction, spelt_out)
    first, *rest = words.split("'s", MAX_AMBIGUOUS_CONTRACTIONS)
    return [
        first + "".join(verb + part for verb, part in zip(verbs, rest, strict=True))
        for verbs in product((" is", " has"), repeat=len(rest))
    ]


def without_emphasis(words: str) -> str:
    return _OPENER.sub("", mark(words, _EMPHASIS, ""))


def without_negation(words: str) -> tuple[str, int]:
    """Return the words without their negations, and how many negations there were."""
    affirmed, count = _NEGATION.subn(r"\1", words)
    return " ".join(affirmed.split()), count
