"""The capabilities that ship with the package."""

from collections.abc import Mapping
from types import MappingProxyType

from seeds.capabilities.current_time import CurrentTime
from seeds.capabilities.interface import Capability
from seeds.capabilities.prettify import Prettify
from seeds.capabilities.summary.capability import Summary
from seeds.capabilities.translation.capability import Translation

_CAPABILITIES: tuple[Capability, ...] = (Translation(), Prettify(), CurrentTime(), Summary())

BUILT_IN: Mapping[str, Capability] = MappingProxyType(
    {capability.name: capability for capability in _CAPABILITIES}
)
