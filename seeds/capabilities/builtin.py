"""The capabilities that ship with the package."""

from collections.abc import Mapping
from random import Random
from types import MappingProxyType

from seeds.capabilities.current_time import CurrentTime
from seeds.capabilities.interface import Capability
from seeds.capabilities.prettify import Prettify
from seeds.capabilities.summary.capability import Summary
from seeds.capabilities.translation import everyday
from seeds.capabilities.translation.capability import Translation

_CAPABILITIES: tuple[Capability, ...] = (Translation(), Prettify(), CurrentTime(), Summary())

BUILT_IN: Mapping[str, Capability] = MappingProxyType(
    {capability.name: capability for capability in _CAPABILITIES}
)


def everyday_task(name: str, rng: Random) -> Mapping[str, object]:
    """The input of a keep-alive task, which the simplest provider of `name` can do."""
    if name == Translation.name:
        return {"text": everyday.choose(rng), "lang": "fr"}
    return BUILT_IN[name].make_task(rng)
