"""Tell whether a "translation" is only its source again, when that needed translating."""

import re
from collections import Counter

from seeds.capabilities.reading import remarks
from seeds.capabilities.translation.languages import (
    ENGLISH,
    FOREIGN,
    PARTICLES,
    SHARED,
    english_lead,
)
from seeds.capabilities.words import words_of

# The opening of a source is enough to tell its language, and its names.
SAMPLE_CHARS = 1_000
SAMPLE_WORDS = 100
# One common word outweighs a declared language. A hint from spelling does not.
DECISIVE_LEAD = 2
# Fewer words than this can all be shared with English: "un restaurant excellent".
MAX_COGNATES = 3
MAX_WRAPPING_WORDS = 100
MAX_CARRIED_SHARE = 0.5
MIN_NEW_LETTERS_SHARE = 0.25

_NOT_PROSE = re.compile(r"(?<!\S)(?=\S*?(?:[\d_@]|://))\S++|`[^`]*+`")
_WORD = re.compile(r"[^\W\d_]+")
_LATIN_WORD = re.compile("[a-z\u00df-\u024f]+")
_COMMON_NOUN_ENDINGS = ("tion", "tions", "ement", "ements", "ité", "aire", "issez", "euse")
_WITHIN_A_NAME = re.compile(r"(?<=\w )(?:[a-z]{1,3}[ ']){1,2}(?=[A-Z])")


def needs_translating(source: str, declared_language: object) -> bool:
    """False for English, and for names and numbers."""
    words = _ordinary_words(source[:SAMPLE_CHARS])
    if not words:
        return False
    lead = english_lead(words)
    if abs(lead) >= DECISIVE_LEAD or not isinstance(declared_language, str):
        return lead <= 0
    return not (lead > 0 or declared_language.lower().startswith("en"))


def is_untranslated(source: str, answer: str) -> bool:
    given, sent = words_of(source), words_of(answer)
    whole, letters = "".join(given), "".join(sent)
    known = set(given)
    if letters == whole or known.issuperset(sent):
        return True
    if whole in letters and not _is_inside_a_word(whole, sent):
        return _adds_nothing(whole, known, sent)
    return _is_mostly_carried(source, known, sent)


def _ordinary_words(text: str) -> list[str]:
    """In lower case, without names, numbers, addresses, code or words that English shares."""
    words = [
        word for word in _WORD.findall(_NOT_PROSE.sub(" ", text)) if word.lower() not in SHARED
    ]
    if text.isupper() and len(words) > 1:
        return [word.lower() for word in words]
    ordinary = [word.lower() for word in words if not _is_name(word)]
    has_names = len(ordinary) < len(words)
    return [] if has_names and PARTICLES.issuperset(ordinary) else ordinary


def _is_name(word: str) -> bool:
    lower = word.lower()
    if not word[0].isupper() or lower in FOREIGN or lower in ENGLISH:
        return False
    return bool(_LATIN_WORD.fullmatch(lower)) and not lower.endswith(_COMMON_NOUN_ENDINGS)


def _is_inside_a_word(whole: str, sent: list[str]) -> bool:
    """As "vin" is in "vintage", by chance."""
    return any(whole in word and whole * 2 not in word and whole != word for word in set(sent))


def _adds_nothing(whole: str, known: set[str], sent: list[str]) -> bool:
    """The answer holds all of the source. Whether there is no translation beside it."""
    new = [word for word in sent if word not in known]
    if len(new) <= MAX_WRAPPING_WORDS:
        new = [word for word in new if word not in whole and not remarks.is_padding(word)]
    return sum(map(len, new)) < MIN_NEW_LETTERS_SHARE * len(whole)


def _is_mostly_carried(source: str, known: set[str], sent: list[str]) -> bool:
    """Over half of the answer's ordinary words are the source's own, and are not just cognates."""
    sample = source[:SAMPLE_CHARS]
    names = set(words_of(sample)) - set(words_of(" ".join(_ordinary_words(sample))))
    if names:
        names |= PARTICLES.intersection(words_of(" ".join(_WITHIN_A_NAME.findall(sample))))
    counts = Counter(word for word in sent[:SAMPLE_WORDS] if word not in names)
    carried = (known & counts.keys()) - ENGLISH
    if sum(counts[word] for word in carried) <= MAX_CARRIED_SHARE * counts.total():
        return False
    return len(carried) > MAX_COGNATES or not FOREIGN.isdisjoint(carried)
