"""Text as bare words, so that case, accents, spacing and punctuation do not count."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]+")
_WORD = re.compile(r"[^\W_]+")
_APOSTROPHES = re.compile("[’‘ʼ`´]")


def without_accents(text: str) -> str:
    if text.isascii():
        return text.replace("`", "'")
    # Not NFKD, which can make a text 18 times as long.
    return _ACCENTS.sub("", unicodedata.normalize("NFD", _APOSTROPHES.sub("'", text)))


def fold(text: str) -> str:
    return without_accents(text).lower().replace("œ", "oe")


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def letters_of(text: str) -> str:
    """The words run together, digits included."""
    return "".join(words_of(text))


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
