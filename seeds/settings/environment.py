"""Which variables count, given how Compose, Kubernetes and secret stores deliver them."""

import re
from collections.abc import Mapping

PREFIX = "ANP2_SEEDS_"
CONFIG_VARIABLE = "ANP2_SEEDS_CONFIG"
ECOSYSTEM_VARIABLES = {"ANP2_RELAY": "relay.url", "ANP2_BASIC_AUTH": "relay.basic_auth"}

_UNSET = ("", '""', "''")  # `docker run --env-file` keeps the quotes
# Matched against NAME=VALUE, so that a guess such as ANP2_SEEDS_PORT=9464 is still refused.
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
    """A template with nothing to fill in leaves a blank, and a secret's file ends in a newline."""
    return {
        name: value.rstrip("\r\n") for name, value in environ.items() if value.strip() not in _UNSET
    }


def is_service_link(variable: str, variables: Mapping[str, str]) -> bool:
    """Whether Kubernetes or Docker set it, to describe a neighbour whose name starts as ours."""
    # Docker also copies a linked container's own variables, as ALIAS_ENV_*, beside ALIAS_NAME.
    owners = (f"{variable[: found.start()]}_NAME" for found in re.finditer("_ENV_", variable))
    lines = (f"{name}={variables.get(name, '')}" for name in (variable, *owners))
    return any(map(_SERVICE_LINK.fullmatch, lines))
