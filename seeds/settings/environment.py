"""Read variables in the forms in which Compose, Kubernetes and secret stores deliver them."""

import re
from collections.abc import Mapping

PREFIX = "ANP2_SEEDS_"
CONFIG_VARIABLE = "ANP2_SEEDS_CONFIG"
ECOSYSTEM_VARIABLES = {
    "ANP2_RELAY_URL": "relay.url",
    "ANP2_RELAY": "relay.url",
    "ANP2_BASIC_AUTH": "relay.basic_auth",
}
"""Other ANP2 programs read these too. Of two that give one setting, the later wins."""

_QUOTED = re.compile(r"""\s*(["'])(.*)\1\s*""", re.DOTALL)
# This matches the value too, so that a guess such as ANP2_SEEDS_PORT=9464 is still refused.
_SERVICE_LINK = re.compile(
    r"""\w+_(
        SERVICE_HOST=.+
      | SERVICE_PORT(_\w+)?=[0-9]+
      | PORT=(tcp|udp|sctp)://.+
      | PORT_[0-9]+_(TCP|UDP|SCTP)(_\w+)?=.+
      | NAME=/.+/.+
    )""",
    re.VERBOSE,
)


def variable_for(name: str) -> str:
    return PREFIX + name.replace(".", "_").upper()


def set_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that have a value, without surrounding quotes or a last newline.

    A template with nothing to fill in leaves a blank, a secret's file ends in a newline, and
    `docker run --env-file` keeps the quotes.
    """
    values = {name: _unquoted(value.rstrip("\r\n")) for name, value in environ.items()}
    return {name: value for name, value in values.items() if value.strip()}


def _unquoted(value: str) -> str:
    quoted = _QUOTED.fullmatch(value)
    return quoted[2] if quoted else value


def is_service_link(variable: str, variables: Mapping[str, str]) -> bool:
    """Tell whether Kubernetes or Docker set the variable to describe another container."""
    # Docker also copies a linked container's own variables, as ALIAS_ENV_*, beside ALIAS_NAME.
    owners = (f"{variable[: found.start()]}_NAME" for found in re.finditer("_ENV_", variable))
    lines = (f"{name}={variables.get(name, '')}" for name in (variable, *owners))
    return any(map(_SERVICE_LINK.fullmatch, lines))
