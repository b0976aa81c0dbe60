"""Catch the small changes that reverse a sentence and barely move the model's score."""

import re

from seeds.capabilities import figures
from seeds.capabilities.words import fold

_ENGLISH_NEGATION = re.compile(
    r"\b(?:not|no|never|cannot|nobody|none|nothing|nowhere|neither)\b|n't\b"
    r"|\b(?:do|does|did|is|are|was|wo|ca)nt\b"
)
# French may negate where English uses a word such as "without", and the other way round.
_ENGLISH_NEGATIVE_SENSE = re.compile(
    r"\b(?:without|nor|hardly|barely|only|unless|wrong|fail\w*|lack\w*|\w+less"
    r"|(?:un|im|dis)\w+(?:ble|ed|wn|ly|y))\b"
)
_SECOND_HALF = "(?:pas|plus|jamais|rien|aucune?|personne|guere|ni)"
_FRENCH_NEGATION = re.compile(
    rf"\b(?:ne\b|n')(?!importe)[^.;:!?]{{0,40}}?\b{_SECOND_HALF}(?: (?:a )?{_SECOND_HALF})?\b"
    r"|\b(?:personne|rien|aucune?\b[^.;:!?]{0,40}?) (?:ne\b|n')|\b(?:pas|jamais|rien|aucune?)\b"
)
_FRENCH_NEGATIVE_SENSE = re.compile(
    r"\b(?:ne|n|non|sans|ni|nulle?|ignor\w+|interdit\w*|refus\w+|absence|fichen?t?"
    r"|inutiles?|i[mn]\w+bles?)\b"
)
_NOT_A_NEGATION = re.compile(r"\b(?:un|le|les|des|premiers?) pas\b|\b(?:que|a) jamais\b")
_CONVERSION = re.compile(r"\(\d[^()]{0,30}\)")
_AFTERNOON = re.compile(r"\b(1[3-9]|2[0-3]) ?h(?:eures)?(?: ?00)?(?![a-z])")
_FULL_HOUR = re.compile(r"(?<=\d)(?: ?h ?|:)00\b")


def changes_negation(french: str, english: str) -> bool:
    """Tell whether either side negates more often than the other can account for."""
    french, english = _NOT_A_NEGATION.sub("", fold(french)), fold(english)
    french_rest, in_french = _FRENCH_NEGATION.subn("", french)
    english_rest, in_english = _ENGLISH_NEGATION.subn("", english)
    added = in_english > in_french + len(_FRENCH_NEGATIVE_SENSE.findall(french_rest))
    dropped = in_french > in_english + len(_ENGLISH_NEGATIVE_SENSE.findall(english_rest))
    return added or dropped


def changes_figures(french: str, english: str) -> bool:
    """Tell whether a number was swapped, added or dropped. It may be spelt out on either side."""
    # French writes "15 h" for "3 p.m.".
    as_afternoon = _AFTERNOON.sub(lambda found: f"{int(found[1]) - 12} h ", french)
    return _figures_differ(french, english) and _figures_differ(as_afternoon, english)


def _figures_differ(french: str, english: str) -> bool:
    french, english = _FULL_HOUR.sub(" ", french), _FULL_HOUR.sub(" ", english)
    given, sent = (figures.in_digits(text) | figures.in_words(text) for text in (french, english))
    dropped, added = given - sent, sent - given
    # A translator may add a figure in other units, in brackets.
    added &= figures.in_digits(_CONVERSION.sub("", english)) | figures.in_words(english)
    # Idioms come and go with "un", "one" and "deux", so those count only when swapped.
    in_digits = figures.in_digits(french) | figures.in_digits(english)
    return bool(dropped and added) or any(n > 2 or n in in_digits for n in dropped | added)
