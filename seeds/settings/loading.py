"""Load the settings. A flag overrides the environment, which overrides the settings file.

An error says where the bad value came from.
"""

import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from seeds.errors import SetupError
from seeds.settings.table import PARSERS, SECTIONS, Settings
from seeds.settings.values import without_password

MAX_FILE_BYTES = 1 << 20

Given = tuple[str, object, str]
"""Holds a setting's name, its raw value, and the file, variable or flag that gave the value."""

PREFIX = "ANP2_SEEDS_"
CONFIG_VARIABLE = "ANP2_SEEDS_CONFIG"
ECOSYSTEM_VARIABLES = {
    "ANP2_RELAY_URL": "relay.url",
    "ANP2_RELAY": "relay.url",
    "ANP2_BASIC_AUTH": "relay.basic_auth",
}
"""Maps the variables that other ANP2 programs also read to our settings.

If two give the same setting, the one listed later wins.
"""

_QUOTED = re.compile(r"""\A\s*(["'])(.*)\1\s*\Z""", re.DOTALL)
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


def load(
    config: Path | None, environ: Mapping[str, str], flags: Mapping[str, tuple[str, object]]
) -> Settings:
    """Return the settings that the arguments give, without looking for the default file.

    `flags` maps a setting's name to the flag that gave it and its value. `config` is the file that
    --config names, and if it is None, `environ` may name one. Raise `SetupError` if the file, a
    name or a value is bad.
    """
    config = named_file(config, environ)
    in_file = list(_from_file(config)) if config else []
    in_variables = list(_from_environment(set_variables(environ)))
    in_flags = [(name, value, flag) for name, (flag, value) in flags.items()]
    values: dict[str, dict[str, Any]] = {section: {} for section in ("", *SECTIONS)}
    origins = {}
    for name, raw, origin in in_file + in_variables + in_flags:
        try:
            value = PARSERS[name](raw)
        except ValueError as error:
            raise SetupError(f"{name} (from {origin}) {error}") from None
        if isinstance(value, dict):
            _refuse_settings_in(value, name, origin)
        if config and origin == str(config):
            value = _starting_at(config.parent, name, value)
        if isinstance(value, Path):
            _refuse_if_adrift(value, f"{name} (from {origin})")
        section, _, key = name.rpartition(".")
        values[section][key], origins[name] = value, origin
    if "state_dir" not in origins:
        values[""]["state_dir"] = _default_state_dir()
    sections = {name: section(**values[name]) for name, section in SECTIONS.items()}
    return Settings(
        **values[""],
        **sections,
        origins=origins,
        file=config,
        file_has_settings=bool(in_file),
        is_piped=config is not None and not config.is_file(),
    )


def loader(
    config: Path | None, environ: Mapping[str, str], flags: Mapping[str, tuple[str, object]]
) -> Callable[[], Settings]:
    """Return a function that reads the settings, at the start and at each reload.

    If no file is named, it reads the default file whenever that exists. It reads a pipe only
    once, because the pipe would then be empty or would block.
    """
    file = named_file(config, environ)

    def read() -> Settings:
        if file is None and (default := default_file()) and os.path.lexists(default):
            return load(default, environ, flags)
        return load(file, environ, flags)

    if file and not os.path.isfile(file):  # noqa: PTH113 (`Path.is_file` can raise.)
        piped = read()
        return lambda: piped
    return read


def named_file(config: Path | None, environ: Mapping[str, str]) -> Path | None:
    """Return the settings file that `--config` or the environment names, or else None."""
    variable = set_variables(environ).get(CONFIG_VARIABLE)
    return config or (Path(variable) if variable else None)


def default_file() -> Path | None:
    """Return where `init` puts the settings file, or None if this user has no home folder."""
    from platformdirs import user_config_path

    try:
        folder = user_config_path("anp2-seeds")
    except RuntimeError:
        return None
    return folder / "seeds.toml" if folder.is_absolute() else None


def no_settings_in(file: Path | None) -> str:
    """Return the message with which a reload refuses an empty settings file.

    Such a file is more often a failed write than a wish for the defaults.
    """
    return f'{file} has no settings. To return to the defaults, write log_level = "info" in it'


def _starting_at(folder: Path, name: str, value: Any) -> Any:
    """Make a relative path in the settings file start at that file's folder."""
    if name == "verifier.model" and (value.startswith(".") or os.path.lexists(folder / value)):
        return str((folder / value).absolute())
    return folder / value if isinstance(value, Path) else value


def _refuse_if_adrift(path: Path, setting: str) -> None:
    try:
        path.absolute()
    except OSError:
        raise SetupError(f"{setting} is relative to a deleted working directory") from None


def _default_state_dir() -> Path:
    try:
        return Settings().state_dir.expanduser()
    except RuntimeError:
        raise SetupError(
            f"this user has no home folder; give --state-dir or {variable_for('state_dir')}"
        ) from None


def _unknown(what: str, name: str, known: list[str], origin: str) -> SetupError:
    from difflib import get_close_matches

    misplaced = _setting_meant(name.rpartition(".")[2], name) if what == "setting" else None
    if misplaced:
        advice = f"; did you mean {misplaced}? It belongs {_place_of(misplaced)}"
    elif close := get_close_matches(name, known, n=1):
        advice = f"; did you mean {close[0]}?"
    else:
        advice = ""
    return SetupError(f"unknown {what} {name[:60]!a} in {origin}{advice}")


def _refuse_settings_in(profile: dict[str, Any], name: str, origin: str) -> None:
    """Raise `SetupError` if a setting was written inside a service's public profile by mistake.

    There it would be published and not applied. The mistake is easy to make, since in TOML every
    line below `[requester.profile]` belongs to the profile, until the next header.
    """
    tables = [profile]
    while tables:
        for key, value in tables.pop().items():
            is_homepage = key == "url" and without_password(str(value)) == str(value)
            if isinstance(value, dict):
                tables.append(value)
            elif not is_homepage and (meant := _setting_meant(key, name)):
                raise SetupError(
                    f"{key!a} in {origin} is part of {name}, which is public. "
                    f"The setting {meant} belongs {_place_of(meant)}"
                )


def _setting_meant(key: str, written_at: str) -> str | None:
    """Return the name of the setting that `key` spells or nearly spells, or None if there is none.

    A setting in the same section as `written_at` is preferred.
    """
    from difflib import get_close_matches

    section = written_at.partition(".")[0]
    names = sorted(PARSERS, key=lambda name: not name.startswith(f"{section}."))
    keys = [name.rpartition(".")[2] for name in names]
    typed = key.rpartition(".")[2].lower().replace("-", "_")
    close = get_close_matches(typed, keys, n=1, cutoff=0.93)
    return names[keys.index(close[0])] if close else None


def _place_of(name: str) -> str:
    section, _, key = name.rpartition(".")
    return f"directly under [{section}], as {key}" if section else "above the first [section]"


def _from_file(path: Path) -> Iterator[Given]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise SetupError(f"the settings file {path} is larger than 1 MiB")
        document = tomllib.loads(text)
    except OSError as error:
        raise SetupError(f"cannot read the settings file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SetupError(f"the settings file {path} is not UTF-8; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"the settings file {path} is not valid TOML: {error}") from None
    for key, value in document.items():
        if key in SECTIONS and not isinstance(value, dict):
            raise SetupError(f"{key} in {path} must be a table, written [{key}]")
        entries = {f"{key}.{k}": v for k, v in value.items()} if key in SECTIONS else {key: value}
        for name, raw in entries.items():
            if name not in PARSERS:
                raise _unknown("setting", name, [*PARSERS, *SECTIONS], str(path))
            yield name, raw, str(path)


def _from_environment(variables: Mapping[str, str]) -> Iterator[Given]:
    for variable, name in ECOSYSTEM_VARIABLES.items():
        if variable in variables:
            yield name, variables[variable], variable
    known = {variable_for(name): name for name in PARSERS}
    for variable, raw in variables.items():
        is_ours = variable.startswith(PREFIX) and variable != CONFIG_VARIABLE
        if variable in known:
            yield known[variable], raw, variable
        elif is_ours and not is_service_link(variable, variables):
            raise _unknown("variable", variable, list(known), "the environment")


def variable_for(name: str) -> str:
    return PREFIX + name.replace(".", "_").upper()


def set_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that have a value, without surrounding quotes or a last newline.

    A template with nothing to fill in leaves a blank, a secret's file ends in a newline, and
    `docker run --env-file` keeps the quotes.
    """
    values = {name: _QUOTED.sub(r"\2", value.rstrip("\r\n")) for name, value in environ.items()}
    return {name: value for name, value in values.items() if value.strip()}


def is_service_link(variable: str, variables: Mapping[str, str]) -> bool:
    """Tell whether Kubernetes or Docker set the variable to describe another container."""
    # Docker also copies a linked container's own variables, as ALIAS_ENV_*, beside ALIAS_NAME.
    owners = (f"{variable[: found.start()]}_NAME" for found in re.finditer("_ENV_", variable))
    lines = (f"{name}={variables.get(name, '')}" for name in (variable, *owners))
    return any(map(_SERVICE_LINK.fullmatch, lines))
