"""Reading the file, then the environment, then the flags. A bad value is named with its origin."""

import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from seeds.errors import SetupError
from seeds.settings.environment import (
    CONFIG_VARIABLE,
    ECOSYSTEM_VARIABLES,
    PREFIX,
    is_service_link,
    set_variables,
    variable_for,
)
from seeds.settings.table import PARSERS, SECTIONS, Settings

MAX_FILE_BYTES = 1 << 20

Given = tuple[str, object, str]
"""A setting's name, its raw value and where that came from."""


def load(
    config: Path | None, environ: Mapping[str, str], flags: Mapping[str, tuple[str, object]]
) -> Settings:
    """`flags` maps a setting's name to the flag that gave it and its value."""
    variables = set_variables(environ)
    if config is None and CONFIG_VARIABLE in variables:
        config = Path(variables[CONFIG_VARIABLE])
    given = [
        *(_from_file(config) if config else ()),
        *_from_environment(variables),
        *((name, value, flag) for name, (flag, value) in flags.items()),
    ]
    values: dict[str, dict[str, Any]] = {section: {} for section in ("", *SECTIONS)}
    origins = {}
    for name, raw, origin in given:
        try:
            value = PARSERS[name](raw)
        except ValueError as error:
            raise SetupError(f"{name} (from {origin}) {error}") from None
        if isinstance(value, Path) and config and origin == str(config):
            value = config.parent / value
        if isinstance(value, Path) and not _has_a_start(value):
            raise SetupError(f"{name} (from {origin}) is relative to a deleted working directory")
        section, _, key = name.rpartition(".")
        values[section][key], origins[name] = value, origin
    if "state_dir" not in origins:
        values[""]["state_dir"] = _default_state_dir()
    sections = {name: section(**values[name]) for name, section in SECTIONS.items()}
    is_piped = config is not None and not config.is_file()
    return Settings(**values[""], **sections, origins=origins, file=config, is_piped=is_piped)


def loader(
    config: Path | None, environ: Mapping[str, str], flags: Mapping[str, tuple[str, object]]
) -> Callable[[], Settings]:
    """For a start and each reload. A pipe is read once: it would then be empty, or would block."""
    first = load(config, environ, flags)
    if first.is_piped:
        return lambda: first
    return lambda: load(config, environ, flags)


def _has_a_start(path: Path) -> bool:
    try:
        path.absolute()
    except OSError:
        return False
    return True


def _default_state_dir() -> Path:
    try:
        return Settings().state_dir.expanduser()
    except RuntimeError:
        raise SetupError(
            f"this user has no home folder; give --state-dir or {variable_for('state_dir')}"
        ) from None


def _unknown(what: str, name: str, known: list[str], origin: str) -> SetupError:
    from difflib import get_close_matches

    same_key = [k for k in known if k.rpartition(".")[2] == name.rpartition(".")[2]]
    close = same_key or get_close_matches(name, known, n=1)
    advice = f"; did you mean {close[0]}?" if close else ""
    return SetupError(f"unknown {what} {name[:60]!a} in {origin}{advice}")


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
