"""Match English against a pattern of accepted phrases, such as `(the|that) [front] door`.

Such a pattern is called a wording, and each phrase that it allows is called a way. `|` separates
choices, round brackets group them and square brackets make them optional. Words are in lower case,
with no accents, punctuation or contractions. The first way is the plainest.

`readings` reduces an answer to such words. Other helpers then remove its negations and its words of
emphasis, such as "really".
"""

import re
from functools import cache
from itertools import product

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
_TOKEN = re.compile(r"[()\[\]|]|[^\s()\[\]|]+")


def readings(text: str) -> list[str]:
    """List the versions of `text` in lower-case words, with its contractions spelt out.

    There may be several, because `'s` is ambiguous: "He's gone" gives "he is gone" and "he has
    gone".
    """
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


@cache
def ways(wording: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_choices(_TOKEN.findall(wording)[::-1])))


def plainest(wording: str) -> str:
    return ways(wording)[0]


def mark(text: str, wording: str, symbol: str) -> str:
    """Replace with `symbol` each phrase in `text` that fits the pattern `wording`.

    With the pattern `(the|a) car` and the symbol O, "he sold the car" becomes "he sold O". Longer
    phrases are replaced first.
    """
    padded = f" {text} "
    for way in _longest_first(wording):
        if way in padded:
            padded = padded.replace(way, f" {symbol} ")
    return " ".join(padded.split())


def without(text: str, wording: str) -> str | None:
    """Remove from `text` the longest phrase that fits a pattern, such as `(the|a) [front] door`.

    If no phrase fits, return None. But if the pattern also fits no words at all, as `[please]`
    does, return `text` unchanged.
    """
    padded = f" {text} "
    for way in _longest_first(wording):
        if way in padded:
            return padded.replace(way, " ", 1).strip()
    return text if "" in ways(wording) else None


def says(text: str, wording: str) -> bool:
    padded = f" {text} "
    return any(way in padded for way in _longest_first(wording))


@cache
def _longest_first(wording: str) -> tuple[str, ...]:
    return tuple(f" {way} " for way in sorted(ways(wording), key=len, reverse=True) if way)


def _choices(tokens: list[str]) -> list[str]:
    """List the phrases that one bracketed group of a pattern allows.

    For `(the|a)`, they are "the" and "a". `tokens` is in reverse order, and is consumed up to the
    bracket that closes the group.
    """
    finished: list[str] = []
    current = [""]
    while tokens and (token := tokens.pop()) not in ")]":
        if token == "|":
            finished, current = finished + current, [""]
            continue
        endings = _choices(tokens) if token in "([" else [token]
        if token == "[":
            endings.insert(0, "")
        current = [f"{start} {ending}".strip() for start in current for ending in endings]
    return finished + current
