"""Catch the small changes that spoil a translation and barely move the model's score.

Each test here only makes the check unsure, which leaves the answer to whoever pays for the task. So
a false alarm costs a review, and never a provider's payment.
"""

import re
from collections import Counter
from decimal import Decimal

from seeds.capabilities.model import Model
from seeds.capabilities.words import fold, word_set, words_of

MAX_COPIED_SHARE = 0.2
SHORT_ANSWER_WORDS = 5
SAME_NAME_FROM = 0.72
ALIKE_NAME_FROM = 0.5
MAX_NAMES = 16

# English has borrowed these words, so a right translation may keep them.
LOANWORDS = word_set(
    "a al au brulee cafe canape carte chocolat cliche creme crepe crepes croissant cuisine decor "
    "eau entree facto fiance fiancee foie fraiche gras gratin jour lait mode naive oeuvres parfum "
    "pate puree resume saute souffle tatin toilette vin vu"
)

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

_PLACEHOLDER = (
    r"\{[^{}]{0,60}\}|\[\w+\]|%\w+%|%(?:\(\w+\)|\d\$)?[\d.l]{0,4}[sdifu@]\b|(?<!\S)[$:][A-Za-z]\w*"
)
_MARKUP = r"</?[A-Za-z][^<>]{0,200}>|`[^`]{1,200}`|\*\*|[<>≤≥±]"
_ADDRESS = (
    r"(?:https?://|www\.)[^\s<>]*[\w/]|(?<![\w.+-])[\w.+-]*+[@#][\w.-]*\w"
    r"|(?<![\w/<-])(?:[\w-]{2,}+\.[a-z]{2,4}\b|/[\w-]++)(?:/[\w-]++)*"
    r"|(?<=\d )(?:rue|avenue|boulevard|place|quai|chemin) [a-z' ’]{0,7}[A-ZÀ-Þ]\w+"
)
_CODE = r"\b[^\W_]++_\w+|\b[A-Z]++-?\d\w*"
_VERBATIM = re.compile("|".join((_PLACEHOLDER, _MARKUP, _ADDRESS, _CODE)))
_CALENDAR = (
    "lundi mardi mercredi jeudi vendredi samedi dimanche janvier fevrier mars avril mai juin "
    "juillet aout septembre octobre novembre decembre",
    "monday tuesday wednesday thursday friday saturday sunday january february march april may "
    "june july august september october november december",
)
_CAPITALISED = r"\b[A-ZÀ-Þ][^\W\d_]*"
_FIRST_WORD = re.compile(rf"(?<![\w,][ '’-])(?<![A-Z]\. ){_CAPITALISED}")
_NAME = re.compile(rf"{_CAPITALISED}(?:[ .-]{_CAPITALISED})*")
# French capitalises these ordinary words, which are translated like any others.
_TITLES = word_set("assemblee conseil etat jeux madame mme monsieur nations nord premier sud")
# An English name in the source may hold these, or French spells another word so.
_ALSO_ENGLISH = word_set("and as but for in me of on or the to")
# A term in quotation marks, such as the name of a setting, may be kept.
_QUOTED_TERM = re.compile(r"«\s?[a-z-]+\s?»")
# Words that end so are often spelt alike in both languages.
_SHARED_ENDINGS = ("ion", "ant", "ble", "age", "nce")
# No English word has an accent, and few end as these French verbs and plurals do.
_ONLY_FRENCH = re.compile(r"[^a-z]|(?:[^i]ons|ez|[ae]ux|ai[st]|aient)$")

# The digits are grouped in thousands or not at all, and a comma or a point marks the decimals.
_FIGURE = r"(\d{1,3}(?:[,.' \u00a0\u202f]\d{3}(?!\d)){1,6}|\d{1,20})(?:[.,](\d{1,20}))?"
_TOKEN = re.compile(rf"((?<![\w%°])[-−–])?{_FIGURE}|([a-zµ]+'?|[€$£%])")
_PRICE = re.compile(rf"([€$£]) ?({_FIGURE}(?: ?[mb]illion)?)")
_PER_CENT = re.compile(r"\b(?:per|pour)[ -]?cent\b")
_MINUS = re.compile(r"(?<!au )\b(?:moins|minus) (?=\d)")
_CLOCK = re.compile(r"\b(\d\d?)(?: ?h ?|:)(\d\d)\b")
_COUNTING = (
    "zero, one un une, two deux both twice, three trois, four quatre, five cinq, six, seven sept, "
    "eight huit, nine neuf, ten dix, eleven onze, twelve douze dozen douzaine, thirteen treize, "
    "fourteen quatorze, fifteen quinze, sixteen seize, seventeen, eighteen, nineteen, "
    "twenty vingt vingts, thirty trente, forty quarante, fifty cinquante, sixty soixante, "
    "seventy septante, eighty huitante, ninety nonante, hundred cent cents, thousand mille, "
    "million millions, billion billions bn milliard milliards"
)
_VALUES = zip(
    (*range(20), *range(20, 101, 10), 10**3, 10**6, 10**9), _COUNTING.split(","), strict=True
)
_NUMBER_WORDS = {word: value for value, words in _VALUES for word in words.split()}
# Each unit goes by the first of its spellings. A final "s" is ignored.
_SPELLINGS = (
    "€ euro eur, $ dollar usd, £ livre pound gbp lb, franc chf, yen, %, c celsiu, f fahrenheit, "
    "g gramme gram, mg milligramme milligram, µg mcg, kg kilo kilogramme kilogram, tonne ton, "
    "oz once ounce, l litre liter, ml millilitre milliliter, cl, dl, gallon, m metre meter, "
    "km kilometre kilometer, cm centimetre centimeter, mm millimetre millimeter, mile mph, "
    "pied foot feet ft, pouce inch inche, w watt, kw, mw, kwh, v volt, mah, hz, khz, mhz, ghz, "
    "ko kb, mo mb, go gb, tb, seconde second sec, minute min, h heure hour hr, jour journee day, "
    "semaine week, moi month, an annee year"
)
_UNITS = {word: each.split()[0] for each in _SPELLINGS.split(",") for word in each.split()}
# One language may leave these unsaid, as in "il a vingt ans", or mean another thing by them.
_IMPLIED_UNITS = word_set("seconde minute h jour semaine moi an £ go")
# The words for these mean nothing else, unlike "livre" or "second", so they need no figure.
_PLAIN_UNITS = word_set("€ $ franc yen jour semaine moi")
# These may stand between a number and its unit, as in "un million d'euros".
_LINKS = word_set("de d' degres degrees")

Quantity = tuple[Decimal, str]
"""Holds a number and its unit, which is empty if no known unit follows the number."""


def changes_negation(french: str, english: str) -> bool:
    """Tell whether the translation adds or drops a negation.

    A word of negative sense, such as "without" or "sans", may stand for a negation in the other
    text.
    """
    french, english = _NOT_A_NEGATION.sub("", fold(french)), fold(english)
    french_rest, in_french = _FRENCH_NEGATION.subn("", french)
    english_rest, in_english = _ENGLISH_NEGATION.subn("", english)
    added = in_english > in_french + len(_FRENCH_NEGATIVE_SENSE.findall(french_rest))
    dropped = in_french > in_english + len(_ENGLISH_NEGATIVE_SENSE.findall(english_rest))
    return added or dropped


def is_negative(french: str) -> bool:
    """Tell whether the French has a negation, or a word of negative sense such as "sans"."""
    return any(each.search(fold(french)) for each in (_FRENCH_NEGATION, _FRENCH_NEGATIVE_SENSE))


def leaves_french(french: str, english: str, model: Model) -> bool:
    """Tell whether the translation leaves some of the French untranslated.

    It does if it copies too many words from the source, or one word that can only be French.
    """
    french, english = _capitalise_only_names(french, model), _capitalise_only_names(english, model)
    words = plain_words(english)
    given = set(plain_words(_QUOTED_TERM.sub("", french))) - _ALSO_ENGLISH
    copied = [word for word in words if word in given and fold(word) not in LOANWORDS]
    unlikely = {word for word in copied if not word.removesuffix("s").endswith(_SHARED_ENDINGS)}
    allowed = max(2, MAX_COPIED_SHARE * len(words)) if len(words) > SHORT_ANSWER_WORDS else 1
    return len(unlikely) > allowed or any(map(_ONLY_FRENCH.search, copied))


def plain_words(text: str) -> list[str]:
    """List the ordinary lower-case words of `text`, which a translator would have to translate.

    Names, units and markup are left out.
    """
    words = re.findall(r"[^\W\d_]{2,}", _VERBATIM.sub(" ", text))
    return [word for word in words if word.islower() and word.removesuffix("s") not in _UNITS]


def changes_what_carries_over(french: str, english: str, model: Model) -> bool:
    """Tell whether the translation changes something that must be the same in any language.

    That is a figure with its sign and unit, a day, a month, a name, a placeholder, markup or an
    address.
    """
    if Counter(_VERBATIM.findall(french)) != Counter(_VERBATIM.findall(english)):
        return True
    french, english = _VERBATIM.sub(" ; ", french), _VERBATIM.sub(" ; ", english)
    return (
        _changes_figures(french, english)
        or _swaps_units(french, english)
        or _changes_dates(french, english)
        or _changes_names(french, english, model)
    )


def _changes_figures(french: str, english: str) -> bool:
    given, sent = _quantities(french), _quantities(english)
    # French writes "15 h" for "3 p.m.".
    if re.search(r"\d ?p\.?m\b", english, re.I):
        given = [(n - 12 if unit == "h" and n > 12 else n, unit) for n, unit in given]
    dropped, added = _unmatched(given, sent), _unmatched(sent, given)
    # Idioms come and go with "un", "one" and "deux", so those count only when swapped.
    in_digits = re.findall(r"\d+", f"{french} {english}")
    return bool(dropped and added) or any(
        number not in (1, 2) or str(number) in in_digits for number in dropped + added
    )


def _swaps_units(french: str, english: str) -> bool:
    """Tell whether the English has the wrong currency or period, as "per week" for "par mois".

    Only the units in `_PLAIN_UNITS` count, and they need no figure beside them.
    """
    given, sent = (
        _PLAIN_UNITS & {_UNITS.get(word.removesuffix("s")) for word in words_of(text)}
        for text in (french, english)
    )
    return bool(given - sent and sent - given)


def _unmatched(ours: list[Quantity], theirs: list[Quantity]) -> list[Decimal]:
    """List the numbers in `ours` that `theirs` lacks, or gives in another unit.

    A unit that one language may leave unsaid, such as the years of an age, matches no unit too.
    """
    known = {*theirs, *((number, "") for number, unit in theirs if unit in _IMPLIED_UNITS)}
    return [
        number
        for number, unit in ours
        if (number, unit) not in known and not (unit in _IMPLIED_UNITS and (number, "") in theirs)
    ]


def _quantities(text: str) -> list[Quantity]:
    """List the text's numbers by value, whether in digits or spelt out in English or French.

    Millions and billions count as numbers of their own, so that "two million" and "2 million"
    both give 2 and 1,000,000.
    """
    text = _PRICE.sub(r"\2 \1", _PER_CENT.sub("%", _MINUS.sub("-", fold(text))))
    text = _CLOCK.sub(lambda found: f"{found[1]} h {found[2].replace('00', '')}", text)
    found: list[Quantity] = []
    spelt, awaits_unit = 0, False
    for sign, whole, decimals, word in _TOKEN.findall(text):
        value = _NUMBER_WORDS.get(word)
        if whole:
            digits = re.sub(r"\D", "", whole)
            found.append((Decimal(f"{sign and '-'}{digits}.{decimals}"), ""))
            spelt = 0
        elif value is not None:
            joined = _joined(spelt, value)
            spelt = joined or value
            found[len(found) - bool(joined) :] = [(Decimal(spelt), "")]
        elif word not in _LINKS and not (word in ("et", "and") and spelt >= 20):
            if awaits_unit:
                found[-1] = found[-1][0], _UNITS.get(word.removesuffix("s"), "")
            spelt, awaits_unit = 0, False
        awaits_unit = awaits_unit or bool(whole) or value is not None
    return found


def _joined(previous: int, value: int) -> int | None:
    """Return the number that two number words make together, such as 25 for 20 and 5.

    Return None if `value` cannot continue `previous`, and so is a number of its own.
    """
    if (previous, value) == (4, 20) or (value in (100, 1000) and 0 < previous < value):
        return previous * value
    room = 100 if previous % 100 == 0 else 20 if previous % 10 == 0 else 0
    return previous + value if value < min(previous, room) and previous < 10**6 else None


def _changes_dates(french: str, english: str) -> bool:
    """Tell whether the two texts name different weekdays or months.

    A short form such as "mar" may be another word, so it counts only as a possible name.
    """
    (given, may_give), (sent, may_send) = map(_dates, (french, english), _CALENDAR)
    are_apart = bool(may_give and may_send) and may_give.isdisjoint(may_send)
    return are_apart or not (given <= may_send and sent <= may_give)


def _dates(text: str, calendar: str) -> tuple[set[int], set[int]]:
    """Return the weekdays and months that `text` surely names, and those that it may name.

    Each is given as its position among the words of `calendar`. The second set includes the first,
    and adds short forms such as "mar" and ambiguous words such as "may".
    """
    words = set(words_of(re.sub(r"(?<=day)s|(?<=di)s|(?<=che)s", "", text)))
    names = list(enumerate(calendar.split()))
    sure = {i for i, name in names if name in words and name not in ("may", "march")}
    return sure, {i for i, name in names if {name[:3], name[:4], name} & words}


def _changes_names(french: str, english: str, model: Model) -> bool:
    """Tell whether the English lacks a name from the French, in any spelling of that name."""
    missing = _own_names(_capitalise_only_names(french, model), english)
    forms = _own_names(english, french)
    # If the English opens with a new name, the French may open with one that the model missed.
    opening = english.split()[0]
    if not missing and opening in forms and model.is_name(opening):
        missing = set(re.findall(r"\A[A-ZÀ-Þ]\w{3,}(?= )", french))
    # French also capitalises ordinary words, so with no new name in sight the model must vouch too.
    if forms <= {opening} and not model.is_name(opening):
        missing = set(filter(model.is_name, missing))
    forms = forms.union(*map(str.split, forms))
    # The model reads each name apart, so their number is capped.
    return any(
        len(missing | forms) > MAX_NAMES
        or not any(_is_same_name(name, form, model) for form in forms)
        for name in missing
    )


def _is_same_name(french: str, english: str, model: Model) -> bool:
    """Tell whether a French and an English name mean the same, as "Londres" and "London" do.

    A lower score from the model is enough if the two are spelt alike.
    """
    # An acronym often has the same letters in another order, as "OTAN" and "NATO" do.
    is_alike = fold(french)[:3] == fold(english)[:3] or sorted(french) == sorted(english)
    return model.cosine(french, english) >= (ALIKE_NAME_FROM if is_alike else SAME_NAME_FROM)


def _capitalise_only_names(text: str, model: Model) -> str:
    """Put the first word of each sentence in lower case, unless the model knows it as a name."""
    if text.isupper():
        return text
    return _FIRST_WORD.sub(
        lambda word: word[0] if model.is_name(word[0]) else word[0].lower(), text
    )


def _own_names(text: str, other: str) -> set[str]:
    """Return the runs of capitalised words in `text` that `other` lacks.

    Titles, units, weekdays and months do not count, and a text all in capitals has no names.
    """
    known = _TITLES.union(_UNITS, *map(str.split, _CALENDAR), words_of(other))
    names = [] if text.isupper() else _NAME.findall(text)
    return {name for name in names if len(name) > 1 and not known.issuperset(words_of(name))}
