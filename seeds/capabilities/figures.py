"""Read the numbers in a text by their value, so that 4,300, 4 300 and 4300 are the same."""

import re
from decimal import Decimal

from seeds.capabilities.words import words_of

MAX_DIGITS = 20

_FIGURE = re.compile(
    r"(\d{1,3}(?:[,.'’ \u00a0\u202f]\d{3}(?!\d)){1,6}"  # This is grouped in thousands,
    r"|\d{1,2}(?:,\d\d){1,6},\d{3}(?!\d)"  # or in the Indian way,
    rf"|\d{{1,{MAX_DIGITS}}})"  # or not at all.
    rf"(?:[.,](\d{{1,{MAX_DIGITS}}}))?"
)
_NOT_A_DIGIT = re.compile(r"\D")
_UNITS = (
    "zero",
    "one un une",
    "two deux both twice",
    "three trois",
    "four quatre",
    "five cinq",
    "six",
    "seven sept",
    "eight huit",
    "nine neuf",
    "ten dix",
    "eleven onze",
    "twelve douze dozen douzaine",
    "thirteen treize",
    "fourteen quatorze",
    "fifteen quinze",
    "sixteen seize",
    "seventeen",
    "eighteen",
    "nineteen",
)
_TENS = (
    "twenty vingt vingts",
    "thirty trente",
    "forty quarante",
    "fifty cinquante",
    "sixty soixante",
    "seventy septante",
    "eighty huitante",
    "ninety nonante",
)
_SCALES = {
    100: "hundred cent cents",
    10**3: "thousand mille",
    10**6: "million millions",
    10**9: "billion billions bn milliard milliards",
}
_NUMBER_WORDS = {
    word: value
    for value, words in (
        *enumerate(_UNITS),
        *zip(range(20, 100, 10), _TENS, strict=True),
        *_SCALES.items(),
    )
    for word in words.split()
}
_DIGIT = re.compile(r"\d")
_PER_CENT = re.compile(r"\b(?:per|pour)[ -]cent\b", re.I)


def in_digits(text: str) -> set[Decimal]:
    """Return the numbers that are written in digits. A comma or a point may mark the decimals."""
    return {
        Decimal(f"{_NOT_A_DIGIT.sub('', whole)}.{decimals or 0}")
        for whole, decimals in _FIGURE.findall(text)
    }


def in_words(text: str) -> set[Decimal]:
    """Return the numbers that are spelt out in English or French, such as "quatre-vingt-dix".

    Millions and billions count as numbers of their own, so that "two million" and "2 million"
    both give 2 and 1,000,000.
    """
    numbers: list[int] = []
    previous = 0
    for word in words_of(_DIGIT.sub(" 0 ", _PER_CENT.sub("", text))):
        value = _NUMBER_WORDS.get(word)
        if value is None:
            previous = previous if word in ("et", "and") and previous >= 20 else 0
            continue
        if previous == 4 and word.startswith("vingt"):
            numbers[-1] = 80
        elif value in (100, 1000) and 0 < previous < value:
            numbers[-1] *= value
        elif _continues(previous, value):
            numbers[-1] += value
        else:
            numbers.append(value)
        previous = numbers[-1]
    return set(map(Decimal, numbers))


def _continues(previous: int, value: int) -> bool:
    """Tell whether `value` adds to the number before it, as in "twenty-five" or "soixante-dix"."""
    if previous % 100 == 0:
        return value < min(previous, 100) and previous < 10**6
    return previous % 10 == 0 and value < min(previous, 20)


def is_rounded_from(figure: Decimal, exact: Decimal) -> bool:
    """Tell whether `figure` may be `exact` rounded or in other units, as 1.2 is for 1,234,000."""
    if not figure or not exact:
        return figure == exact
    _, digits, _ = figure.normalize().as_tuple()
    shift = exact.adjusted() - figure.adjusted()
    last_place = Decimal(1).scaleb(figure.adjusted() - len(digits) + 1)
    # Units step by thousands, or by ten thousands in Chinese and Japanese.
    shifts = [0] + ([shift] if shift % 3 == 0 or shift % 4 == 0 else [])
    return any(abs(exact.scaleb(-each) - figure) < last_place for each in shifts)
