"""Declare the settings, and read them from flags, the environment and a TOML file.

`table.py` declares each setting with a parser from `values.py`, and `loading.py` reads them all.
`seeds.app.identity` then turns them into the `Policy` that decisions read.
"""

from seeds.settings.loading import (
    CONFIG_VARIABLE,
    ECOSYSTEM_VARIABLES,
    MAX_FILE_BYTES,
    PREFIX,
    default_file,
    load,
    loader,
    named_file,
    no_settings_in,
    set_variables,
    variable_for,
)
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
from seeds.settings.values import duration, show_duration, without_password, words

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
    "default_file",
    "duration",
    "effective",
    "load",
    "loader",
    "named_file",
    "no_settings_in",
    "overridden",
    "set_variables",
    "show_duration",
    "variable_for",
    "without_password",
    "words",
]
