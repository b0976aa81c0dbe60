"""Split text into sentences and words, and tidy it for the checks to compare.

Words are put in lower case, without accents or punctuation, so that those do not count. Tidying
undoes escapes and joins lines that were wrapped.
"""

import html
import re
import unicodedata

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff"
"""Holds the letters of Thai, Lao, Burmese, Khmer, Japanese and Chinese, which use no spaces."""

_ACCENTS = re.compile("[\u0300-\u036f]+")
# Python counts no combining mark as a letter, which would cut Hindi words at every vowel.
_VOWEL_SIGNS = "\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0df3"
_WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]++|[{_VOWEL_SIGNS}]++)++")
_ASCII_WORD = re.compile("[a-z0-9]+")
# This is a table because normalising a stranger's run of combining marks takes quadratic time.
_PLAIN = {code: unicodedata.normalize("NFD", chr(code))[0] for code in range(0x250)} | {
    ord("œ"): "oe",
    **dict.fromkeys(map(ord, "’‘ʼ`´"), "'"),
}
_ENTITY = re.compile(r"&(?:amp;)?(#?\w{1,8};)")
_ESCAPED_CHARACTER = re.compile(r"""\\(?:u(00[2-9a-f][0-9a-f]|20[12][0-9a-f])|(['"]))""", re.I)
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff\ud800-\udfff]")
_SENTENCE_END = re.compile(r"""[.!?…؟](?:\s?[»”"’')])?(?=\s)|[。！？।][」”]?|\n""")
_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:[A-Za-z]|Mrs?|Ms|Mme|Mlle|MM|Dr|Prof|St|Jr|Sen|Gen|Gov|Rep|Capt|Lt|Sgt|vs)\.$"
)
_BLANK_LINE = re.compile(r"\n\s*\n")
_RUNS_ON = re.compile(r"\n *[a-zà-ÿ]|[.!?…]\W{0,3}\Z")


def fold(text: str) -> str:
    """Put the text in lower case, with no accents and one kind of apostrophe."""
    if text.isascii():
        return text.lower().replace("`", "'")
    return _ACCENTS.sub("", text.lower().translate(_PLAIN))


def words_of(text: str) -> list[str]:
    """List the text's words in lower case and without accents.

    In a script with no spaces, each character counts as a word.
    """
    folded = fold(text)
    return (_ASCII_WORD if folded.isascii() else _WORD).findall(folded)


def letters_of(text: str) -> str:
    """Return the text's letters and digits alone, in lower case and without accents."""
    return "".join(words_of(text))


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def unescape(text: str) -> str:
    """Undo the escapes that web services leave in prose, and drop invisible characters."""
    text = _ENTITY.sub(lambda found: html.unescape(f"&{found[1]}"), text)
    text = _ESCAPED_CHARACTER.sub(lambda found: found[2] or chr(int(found[1], 16)), text)
    return _INVISIBLE.sub("", text)


def sentences_of(text: str) -> list[str]:
    """Split the text at line breaks and at full stops that do not end an abbreviation."""
    sentences, start = [], 0
    for found in _SENTENCE_END.finditer(text):
        end = found.end()
        if not _ABBREVIATION.search(text, max(start, end - 6), end):
            sentences.append(text[start:end])
            start = end
    return [sentence for sentence in map(str.strip, [*sentences, text[start:]]) if sentence]


def unwrap(text: str) -> str:
    """Put each paragraph of wrapped prose on one line. The lines of a list stay apart.

    A paragraph is taken for prose if it ends as a sentence does, or a line starts in lower case.
    """
    paragraphs = _BLANK_LINE.split(text)
    return "\n".join(
        " ".join(each.split()) if _RUNS_ON.search(each) else each for each in paragraphs
    )
