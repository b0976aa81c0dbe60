"""Make sure that each plug-in that the settings name is installed."""

from collections.abc import Sequence

from seeds.capabilities.builtin import BUILT_IN
from seeds.errors import SetupError

ENTRY_POINT_GROUP = "anp2_seeds.capabilities"


def require_installed(names: Sequence[str]) -> None:
    plugins = [name for name in names if name not in BUILT_IN]
    if not plugins:
        return
    from importlib.metadata import entry_points  # This is slow to import and seldom needed.

    installed = entry_points(group=ENTRY_POINT_GROUP).names
    for name in plugins:
        if name not in installed:
            known = ", ".join(sorted({*BUILT_IN, *installed}))
            raise SetupError(f"capabilities names {name!a}, which is not one of: {known}")
