"""List the capabilities that ship with the package."""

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
    """Build the capabilities by name. Given no model, a check that needs one raises ModelNeeded."""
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
    """Keep the capabilities whose check can pass a keep-alive task, which has no buyer to ask."""
    return [name for name in names if name != Summary.name]


def everyday_task(name: str, rng: Random) -> Mapping[str, object]:
    """Return the input of a keep-alive task, which the simplest provider of `name` can do."""
    if name == Translation.name:
        return {"text": rng.choice(phrasebook.EVERYDAY_PHRASES), "lang": "fr"}
    return BUILT_IN[name].make_task(rng)
