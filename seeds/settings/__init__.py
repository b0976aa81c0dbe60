"""Settings: what they are, and how flags, the environment and a TOML file give them."""

from seeds.settings.environment import (
    CONFIG_VARIABLE,
    ECOSYSTEM_VARIABLES,
    PREFIX,
    set_variables,
    variable_for,
)
from seeds.settings.loading import MAX_FILE_BYTES, load, loader
from seeds.settings.table import (
    DEFINITIONS,
    NEED_A_RESTART,
    PARSERS,
    RelaySettings,
    RequesterSettings,
    Settings,
    StandbySettings,
    VerifierSettings,
    effective,
    overridden,
)
from seeds.settings.values import duration, show_duration, without_password

__all__ = [
    "CONFIG_VARIABLE",
    "DEFINITIONS",
    "ECOSYSTEM_VARIABLES",
    "MAX_FILE_BYTES",
    "NEED_A_RESTART",
    "PARSERS",
    "PREFIX",
    "RelaySettings",
    "RequesterSettings",
    "Settings",
    "StandbySettings",
    "VerifierSettings",
    "duration",
    "effective",
    "load",
    "loader",
    "overridden",
    "set_variables",
    "show_duration",
    "variable_for",
    "without_password",
]
