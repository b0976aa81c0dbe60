"""Text as bare words, so that case, accents, spacing and punctuation do not count."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]+")
_WORD = re.compile(r"[^\W_]+")
# A table, because normalising a stranger's run of combining marks takes quadratic time.
_PLAIN = {code: unicodedata.normalize("NFD", chr(code))[0] for code in range(0x250)} | {
    ord("œ"): "oe",
    **dict.fromkeys(map(ord, "’‘ʼ`´"), "'"),
}


def fold(text: str) -> str:
    """In lower case, with no accents and one kind of apostrophe."""
    if text.isascii():
        return text.lower().replace("`", "'")
    return _ACCENTS.sub("", text.lower().translate(_PLAIN))


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def letters_of(text: str) -> str:
    """The words run together, digits included."""
    return "".join(words_of(text))


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
