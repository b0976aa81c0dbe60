"""Define how the vocabulary combines into French sentences, and what each sentence means."""

from collections.abc import Callable, Collection, Iterator
from math import prod
from typing import NamedTuple

from seeds.capabilities.translation import verbs, vocabulary
from seeds.capabilities.translation.actions import Statement
from seeds.capabilities.translation.locations import Location
from seeds.capabilities.translation.tenses import Tense
from seeds.capabilities.translation.verbs import FrenchVerb
from seeds.capabilities.translation.vocabulary import Person


class Frame(NamedTuple):
    slots: tuple[Collection[str], ...]
    """Holds, for each position in the sentence, the French words that can stand there."""
    meaning: Callable[..., Statement | Location]
    """Builds the sentence's meaning from the words chosen for each of the `slots`."""

    @property
    def size(self) -> int:
        return prod(map(len, self.slots))


def _conjugate(person: Person, verb: FrenchVerb, tense: Tense, negated: bool) -> str:
    if tense is Tense.PAST:
        finite, rest = person.avoir, f" {verb.participle}"
    else:
        finite, rest = verb.future_stem + person.future_ending, ""
    if not negated:
        return finite + rest
    ne = "n'" if finite[0] in "aeéiou" else "ne "
    return f"{ne}{finite} pas{rest}"


def _counted(number: str, noun: str) -> str:
    how_many, what = vocabulary.NUMBERS[number], vocabulary.COUNTABLES[noun]
    return f"[a total of] ({how_many}) ({what}) [in all|in total]|({what}) ({how_many}) of them"


def _action(person: Person, verb: FrenchVerb, tense: Tense, times: dict[str, str]) -> Frame:
    """Build the pattern of sentences like "Il n'a pas vendu la voiture hier"."""
    negations = {_conjugate(person, verb, tense, negated): negated for negated in (False, True)}

    def meaning(subject: str, conjugated: str, thing: str, time: str) -> Statement:
        who, what = person.subjects[subject], vocabulary.OBJECTS[thing]
        return Statement(who, verb, what, tense, negations[conjugated], times[time])

    return Frame((person.subjects, negations, verb.objects, times), meaning)


def _actions(person: Person) -> Iterator[Frame]:
    for verb in verbs.VERBS:
        yield _action(person, verb, Tense.PAST, vocabulary.PAST_TIMES)
        yield _action(person, verb, Tense.FUTURE, vocabulary.FUTURE_TIMES)


def _errands(person: Person) -> Frame:
    """Build the pattern of sentences like "Nous avons acheté trois pommes"."""
    conjugations = {
        _conjugate(person, verb, tense, negated=False): (verb, tense)
        for verb in (verbs.BUY, verbs.SELL, verbs.BRING)
        for tense in (Tense.PAST, Tense.FUTURE)
    }

    def meaning(subject: str, conjugated: str, number: str, noun: str) -> Statement:
        verb, tense = conjugations[conjugated]
        return Statement(
            person.subjects[subject], verb, _counted(number, noun), tense, negated=False
        )

    slots = (person.subjects, conjugations, vocabulary.NUMBERS, vocabulary.COUNTABLES)
    return Frame(slots, meaning)


_THERE_IS = {"il y a": Tense.PRESENT, "il y avait": Tense.PAST}
_IS = {
    "est": (Tense.PRESENT, False),
    "n'est pas": (Tense.PRESENT, True),
    "était": (Tense.PAST, False),
    "n'était pas": (Tense.PAST, True),
}


def _count(there_is: str, number: str, noun: str, place: str) -> Location:
    """Return the meaning of a sentence like "Il y a trois pommes sur la table"."""
    where = vocabulary.PLACES[place]
    return Location(_counted(number, noun), where, _THERE_IS[there_is], counted=True)


def _whereabouts(thing: str, verb: str, place: str) -> Location:
    """Return the meaning of a sentence like "Mon passeport n'est pas dans le tiroir"."""
    return Location(vocabulary.BELONGINGS[thing], vocabulary.PLACES[place], *_IS[verb])


FRAMES = (
    *(frame for person in vocabulary.PERSONS for frame in _actions(person)),
    *map(_errands, vocabulary.PERSONS),
    Frame((_THERE_IS, vocabulary.NUMBERS, vocabulary.COUNTABLES, vocabulary.PLACES), _count),
    Frame((vocabulary.BELONGINGS, _IS, vocabulary.PLACES), _whereabouts),
)
