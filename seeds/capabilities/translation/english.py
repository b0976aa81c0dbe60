"""Reduce English to the form that the phrasebook stores its renderings in."""

import re

_APOSTROPHES = str.maketrans("’‘ʼ`´", "'''''")
_LABEL = re.compile(r"^\W*(?:(?:in )?english(?: translation)?|translation)\W?\W?:")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?")
_NEGATIVE = re.compile(r"\b(did|has|have|is|are|was|were|wo|sha)n'?t\b")
_NEGATIVE_STEMS = {"wo": "will", "sha": "shall"}
_ENDINGS = {"'ll": " will", "'ve": " have", "'re": " are"}


def readings(text: str) -> set[str]:
    """Lower-case words with contractions spelt out. `'s` may be "is" or "has", hence a set."""
    unlabelled = _LABEL.sub("", text.lower().translate(_APOSTROPHES))
    words = " ".join(_WORD.findall(unlabelled))
    words = _NEGATIVE.sub(lambda found: f"{_NEGATIVE_STEMS.get(found[1], found[1])} not", words)
    for ending, spelt_out in _ENDINGS.items():
        words = words.replace(ending, spelt_out)
    return {words.replace("'s", " is"), words.replace("'s", " has")}
