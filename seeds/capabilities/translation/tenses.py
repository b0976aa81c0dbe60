"""Read the tense and voice of an English verb from the helping words before it."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from seeds.capabilities.translation.inflection import Form, forms_of
from seeds.capabilities.translation.wordings import ways


class Tense(Enum):
    PAST = auto()
    PRESENT = auto()
    FUTURE = auto()


class VerbGroup(NamedTuple):
    helpers: str
    forms: Form
    """Holds the grammatical forms that the main verb, which follows `helpers`, may be in."""
    passive: bool = False


class _LightVerb(NamedTuple):
    """Describes a verb that carries the tense and adds no meaning, as in "got round to selling"."""

    verb: str
    link: str
    takes: Form
    passive: bool = False


# Capitals are what `actions` leaves of "got it sold" (DONE), "last week saw him sell" (HAPPEN),
# "he was the one to sell" (THE_ONE) and "it will be he who sells" (WILL).
_ANY_FORM = ~Form(0)
_LIGHT_VERBS = (
    _LightVerb("be", "", Form.PARTICIPLE, passive=True),
    _LightVerb("get", "", Form.PARTICIPLE, passive=True),
    _LightVerb("get", "(round|around) to", Form.GERUND),
    _LightVerb("end", "up", Form.GERUND),
    _LightVerb("wind", "up", Form.GERUND),
    _LightVerb("go", "[ahead|out|off] and", _ANY_FORM),
    _LightVerb("go", "", Form.BASE),
    _LightVerb("do", "(is|was|will be) [to]", _ANY_FORM),
    _LightVerb("get", "DONE", Form.PARTICIPLE),
    _LightVerb("see", "HAPPEN", Form.BASE | Form.GERUND),
)

_WILL = "will|shall|(is|are) [going|set|due|scheduled] to"
_TENSES = (
    (Tense.PAST, "", Form.PAST),
    (Tense.PAST, "did", Form.BASE),
    (Tense.PAST, "has|have", Form.PARTICIPLE),
    (Tense.PAST, "(was|were) THE_ONE to", Form.BASE),
    (Tense.FUTURE, f"{_WILL}|({_WILL}) be THE_ONE to", Form.BASE),
    (Tense.FUTURE, f"is|are|({_WILL}) be", Form.GERUND),
    (Tense.FUTURE, "WILL", Form.BASE | Form.THIRD_PERSON),
    (Tense.PRESENT, "do|does", Form.BASE),
)


def readings_of(group: VerbGroup, plural: bool) -> Iterator[tuple[Tense, bool]]:
    """Yield each tense that a verb and its helping words may have, and whether it is passive.

    For "will be sold", one such pair is `(Tense.FUTURE, True)`. `plural` says whether the subject
    is plural.
    """
    if not group.helpers and group.forms & (Form.BASE if plural else Form.THIRD_PERSON):
        yield Tense.PRESENT, group.passive
    for tense, helpers, form in _TENSES:
        if form & group.forms and group.helpers in ways(helpers):
            yield tense, group.passive
    padded = f" {group.helpers}"
    for ending, forms, light in _light_endings():
        if padded.endswith(ending) and group.forms & light.takes:
            helpers = padded.removesuffix(ending).strip()
            yield from readings_of(
                VerbGroup(helpers, forms, group.passive or light.passive), plural
            )


@cache
def _light_endings() -> list[tuple[str, Form, _LightVerb]]:
    return [
        (f" {spelling} {link}".rstrip(), forms, light)
        for light in _LIGHT_VERBS
        for spelling, forms in forms_of(light.verb).items()
        for link in ways(light.link)
    ]
