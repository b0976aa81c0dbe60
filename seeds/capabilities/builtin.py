"""List the capabilities that ship with the package, and find the answer in their results.

This module also chooses the capabilities and inputs of keep-alive tasks, which we issue so that a
quiet relay does not look dead.
"""

from collections.abc import Mapping, Sequence
from random import Random
from types import MappingProxyType

from seeds.capabilities import Capability
from seeds.capabilities.current_time import CurrentTime
from seeds.capabilities.model import Model
from seeds.capabilities.prettify import Prettify
from seeds.capabilities.summary import Summary
from seeds.capabilities.translation import phrasebook
from seeds.capabilities.translation.capability import Translation


def built_in(model: Model | None) -> Mapping[str, Capability]:
    """Map each built-in capability's name to an instance.

    If `model` is None, a check that needs the language model raises `ModelNeeded`.
    """
    capabilities: list[Capability] = [Translation(model), Prettify(), CurrentTime(), Summary(model)]
    return MappingProxyType({capability.name: capability for capability in capabilities})


BUILT_IN = built_in(model=None)
READ_BY_THE_MODEL = frozenset({Translation.name, Summary.name})
_READERS = {each.name: each.read for each in (Translation(), Prettify(), Summary())}


def read_answer(capability: str, task_input: object, output: object) -> object:
    """Return the answer in an output, for the operator to read or export. No model is needed.

    For a translation, a summary or JSON, this is the very text that the check judges. Any other
    output is returned as it is, or as the value of its only field.
    """
    if capability in _READERS and (text := _READERS[capability](task_input, output)):
        return text
    return next(iter(output.values())) if isinstance(output, dict) and len(output) == 1 else output


def keepalive_capabilities(names: Sequence[str]) -> list[str]:
    """Return those of `names` that suit the tasks that we issue to keep a quiet relay alive.

    Such a task has no buyer to judge the answer, so the check must be able to pass it alone. Only
    the summary's check cannot, so every other name is kept, even a plug-in's.
    """
    return [name for name in names if name != Summary.name]


def everyday_task(name: str, rng: Random) -> Mapping[str, object]:
    """Return the `input` of a task so easy that the simplest provider of `name` can do it.

    We issue these keep-alive tasks so that a quiet relay does not look dead. Only a translation is
    made easier than usual, as a stock phrase such as "merci". `name` must be a built-in capability.
    """
    if name == Translation.name:
        return {"text": rng.choice(phrasebook.EVERYDAY_PHRASES), "lang": "fr"}
    return BUILT_IN[name].make_task(rng)
