"""Tell whether a "translation" is only its source again, when that needed translating."""

import re
from collections import Counter

from seeds.capabilities.reading import remarks
from seeds.capabilities.translation.languages import ENGLISH, FOREIGN, PARTICLES, english_lead
from seeds.capabilities.words import fold, letters_of, words_of

# The opening of a source is enough to tell its language.
SAMPLE_CHARS = 1_000
# One common word outweighs a declared language. A hint from spelling does not.
DECISIVE_LEAD = 2
# Fewer words than this can all be shared with English: "un restaurant excellent".
MAX_COGNATES = 3
MAX_CARRIED_SHARE = 0.5
MIN_NEW_LETTERS_SHARE = 0.25

_NOT_PROSE = re.compile(r"(?<!\S)(?=\S*?(?:[\d_@]|://))\S++|`[^`]*+`")
_WORD = re.compile(r"[^\W\d_]+")
_LATIN_WORD = re.compile("[a-z\u00df-\u024f]+")
_COMMON_NOUN_ENDINGS = ("tion", "tions", "ement", "ements", "ité", "aire", "issez", "euse")
_WITHIN_A_NAME = re.compile(r"(?<=\w )(?:[a-z]{1,3}[ ']){1,2}(?=[A-Z])")
_WRAPPING = re.compile(r"</?\w{1,20}>|\A(?:\s*+\[[^\]]{0,40}+\])+|\A[^:\n]{0,80}+:")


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
        return _adds_nothing(whole, known, answer)
    return _is_mostly_carried(source, known, sent)


def _ordinary_words(text: str) -> list[str]:
    """In lower case, without names, numbers, addresses or code."""
    words = _WORD.findall(_NOT_PROSE.sub(" ", text))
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


def _adds_nothing(whole: str, known: set[str], answer: str) -> bool:
    """The answer holds all of the source. Whether there is no translation beside it."""
    unwrapped = _WRAPPING.sub(" ", answer)
    if whole not in letters_of(unwrapped):
        unwrapped = answer
    new = (word for word in set(words_of(unwrapped)) - known if word not in whole)
    letters = sum(len(word) for word in new if not remarks.is_padding(word))
    return letters < MIN_NEW_LETTERS_SHARE * sum(map(len, known))


def _is_mostly_carried(source: str, known: set[str], sent: list[str]) -> bool:
    """Over half of the answer's ordinary words are the source's own, and are not just cognates."""
    names = known - set(map(fold, _ordinary_words(source)))
    if names:
        names |= PARTICLES & _joined_to_names(source)
    counts = Counter(word for word in sent if word not in names)
    carried = (known & counts.keys()) - ENGLISH
    if sum(counts[word] for word in carried) <= MAX_CARRIED_SHARE * counts.total():
        return False
    return len(carried) > MAX_COGNATES or not FOREIGN.isdisjoint(carried)


def _joined_to_names(source: str) -> set[str]:
    return set(words_of(" ".join(_WITHIN_A_NAME.findall(source))))
