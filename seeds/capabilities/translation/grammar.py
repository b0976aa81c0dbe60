"""Sentence frames: how the vocabulary combines, in French and in English."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import NamedTuple

from seeds.capabilities.translation import vocabulary
from seeds.capabilities.translation.vocabulary import Person, Verb

Slot = Mapping[str, str]
"""The French fillers of one position, each with its English renderings, separated by `|`."""


class Frame(NamedTuple):
    slots: tuple[Slot, ...]
    english_orders: tuple[tuple[int, ...], ...]

    @property
    def size(self) -> int:
        return prod(map(len, self.slots))


_TIME_LAST_OR_FIRST = ((0, 1, 2, 3), (3, 0, 1, 2))
_PLACE_LAST_OR_FIRST = _TIME_LAST_OR_FIRST
_NUMBER_BEFORE_NOUN = ((0, 1, 2, 3),)


def _inflect(verb: Verb, patterns: str) -> str:
    """Fill `patterns` with each synonym: {0} base, {1} past, {2} participle, {3} gerund."""
    return "|".join(patterns.format(*forms.split("/")) for forms in verb.english.split("|"))


def _past(person: Person, verb: Verb) -> Slot:
    english = _inflect(verb, f"{{1}}|{person.have} {{2}}|did {{0}}")
    return {f"{person.avoir} {verb.participle}": english}


def _past_negative(person: Person, verb: Verb) -> Slot:
    english = _inflect(verb, f"did not {{0}}|{person.have} not {{2}}")
    return {f"n'{person.avoir} pas {verb.participle}": english}


def _future_english(person: Person, verb: Verb, negation: str = "") -> str:
    will, shall, be = (word + negation for word in ("will", "shall", person.be))
    return _inflect(
        verb, f"{will} {{0}}|{shall} {{0}}|{will} be {{3}}|{be} going to {{0}}|{be} {{3}}"
    )


def _future(person: Person, verb: Verb) -> Slot:
    return {verb.future_stem + person.future_ending: _future_english(person, verb)}


def _future_negative(person: Person, verb: Verb) -> Slot:
    ne = "n'" if verb.future_stem[0] in "aeéiou" else "ne "
    french = f"{ne}{verb.future_stem}{person.future_ending} pas"
    return {french: _future_english(person, verb, " not")}


def _actions(person: Person) -> Iterator[Frame]:
    """Mon frère n'a pas vendu la voiture hier."""
    for verb in vocabulary.VERBS:
        objects = {french: vocabulary.OBJECTS[french] for french in verb.objects}
        past = {**_past(person, verb), **_past_negative(person, verb)}
        future = {**_future(person, verb), **_future_negative(person, verb)}
        for tense, times in ((past, vocabulary.PAST_TIMES), (future, vocabulary.FUTURE_TIMES)):
            yield Frame((person.subjects, tense, objects, times), _TIME_LAST_OR_FIRST)


def _errands(person: Person) -> Frame:
    """Nous avons acheté trois pommes."""
    verbs = {
        french: english
        for verb in (vocabulary.BUY, vocabulary.SELL, vocabulary.BRING)
        for tense in (_past, _future)
        for french, english in tense(person, verb).items()
    }
    slots = (person.subjects, verbs, vocabulary.NUMBERS, vocabulary.COUNTABLES)
    return Frame(slots, _NUMBER_BEFORE_NOUN)


# Il y a trois pommes sur la table.
_COUNTS = Frame(
    (
        {"il y a": "there are|there is", "il y avait": "there were|there was"},
        vocabulary.NUMBERS,
        vocabulary.COUNTABLES,
        vocabulary.PLACES,
    ),
    _PLACE_LAST_OR_FIRST,
)

# Mon passeport n'est pas dans le tiroir.
_WHEREABOUTS = Frame(
    (
        vocabulary.BELONGINGS,
        {"est": "is", "n'est pas": "is not", "était": "was", "n'était pas": "was not"},
        vocabulary.PLACES,
    ),
    ((0, 1, 2),),
)

FRAMES = (
    *(frame for person in vocabulary.PERSONS for frame in _actions(person)),
    *map(_errands, vocabulary.PERSONS),
    _COUNTS,
    _WHEREABOUTS,
)
