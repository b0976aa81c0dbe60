"""Settings: what they are, and how flags, the environment and a TOML file give them.

Each setting has one parser, which takes a TOML value or the text of a variable. A value that it
cannot take as meant is refused with its name and origin, never rounded or guessed at.
"""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

import attrs
import httpx
from attrs import Factory, frozen

from seeds.capabilities import Strictness
from seeds.economy.outcomes import Service
from seeds.economy.policy import STOCK_TREASURY
from seeds.errors import SetupError
from seeds.protocol.events import is_id
from seeds.protocol.work import MAX_BITS, STOCK_BITS

T = TypeVar("T")

PREFIX = "ANP2_SEEDS_"
CONFIG_VARIABLE = "ANP2_SEEDS_CONFIG"
ECOSYSTEM_VARIABLES = {"ANP2_RELAY": "relay.url", "ANP2_BASIC_AUTH": "relay.basic_auth"}
MAX_FILE_BYTES = 1 << 20
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LARGEST = 10**12


def _setting(default: T, parse: Callable[[Any], T]) -> T:
    return attrs.field(default=default, metadata={"parse": parse})


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise ValueError("must be one line of text")
    return value.strip()


def _whole(least: int, most: int = _LARGEST) -> Callable[[object], int]:
    def parse(value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"[0-9]{1,15}", value.strip()):
            value = int(value)
        if type(value) is not int or not least <= value <= most:
            upper = "" if most == _LARGEST else f" and at most {most}"
            raise ValueError(f"must be a whole number, at least {least}{upper}")
        return value

    return parse


def duration(value: object, least: int = 1) -> int:
    text = value.strip() if isinstance(value, str) else ""
    if not re.fullmatch(r"([0-9]{1,9}[dhms]){1,4}", text):
        raise ValueError('must be a duration such as "90s", "6h" or "7d"')
    seconds = sum(int(n) * _UNITS[unit] for n, unit in re.findall(r"([0-9]+)(.)", text))
    if seconds < least:
        raise ValueError(f"must be at least {least}s")
    return seconds


def show_duration(seconds: int) -> str:
    unit = next(unit for unit, size in _UNITS.items() if seconds % size == 0) if seconds else "s"
    return f"{seconds // _UNITS[unit]}{unit}"


def _grace(value: object) -> int:
    return duration(value, least=0)


def _switch(value: object) -> bool:
    words = {"true": True, "1": True, "false": False, "0": False}
    if isinstance(value, str) and value.strip().lower() in words:
        return words[value.strip().lower()]
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def _choice(*options: str) -> Callable[[object], Any]:
    def parse(value: object) -> object:
        if value not in options:
            raise ValueError(f"must be one of {', '.join(options)}")
        return value

    return parse


def _id(value: object) -> str:
    agent_id = value.strip().lower() if isinstance(value, str) else value
    if not is_id(agent_id):
        raise ValueError("must be an agent id of 64 hex digits")
    return agent_id


def _list_of(parse_item: Callable[[object], str], least: int = 0) -> Callable[[Any], Any]:
    def parse(value: object) -> tuple[str, ...]:
        if isinstance(value, str):
            value = re.findall(r"""[^\s,\[\]"']+""", value)
        if not isinstance(value, list | tuple) or len(value) < least:
            raise ValueError("must be a list" + (" with at least one entry" if least else ""))
        try:
            return tuple(dict.fromkeys(map(parse_item, value)))
        except ValueError as error:
            raise ValueError(f"has a bad entry: each {error}") from None

    return parse


def _path(value: object) -> Path:
    try:
        return Path(_text(value)).expanduser()
    except RuntimeError:
        raise ValueError("names a home folder that does not exist") from None


def _key_path(value: object) -> Path:
    # Errors and `config` print a path, so a secret pasted in its place must stop here.
    if re.fullmatch(r"\s*(0x)?[0-9a-fA-F]{48,}\s*", _text(value)):
        raise ValueError("must be the path of a key file, and this looks like the key itself")
    return _path(value)


def _url(value: object) -> str:
    text = _text(value).rstrip("/")
    try:
        url = httpx.URL(text)
        usable = url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable or re.search(r"[\s?#]", text):
        raise ValueError("must be an http or https URL such as http://127.0.0.1:8000/api")
    return text


def _credentials(value: object) -> str:
    if not isinstance(value, str) or ":" not in value or not value.isprintable():
        raise ValueError("must be USER:PASSWORD")
    return value


def _address(value: object) -> str:
    host, _, port = _text(value).rpartition(":")
    if not host or not re.fullmatch(r"[0-9]{1,5}", port) or int(port) > 65535:
        raise ValueError("must be HOST:PORT, such as 127.0.0.1:9464")
    return f"{host}:{port}"


def _table(value: Any) -> Mapping[str, object]:
    try:
        table = json.loads(value) if isinstance(value, str) else value
        if isinstance(table, dict) and len(json.dumps(table, allow_nan=False)) <= 16384:
            return table
    except (TypeError, ValueError):
        pass
    raise ValueError("must be a table of JSON values (no dates), of 16 KB at most")


@frozen
class RelaySettings:
    url: str = _setting("http://127.0.0.1:8000", _url)
    basic_auth: str | None = attrs.field(default=None, repr=False, metadata={"parse": _credentials})
    events_per_minute: int = _setting(60, _whole(1))
    treasury: str = _setting(STOCK_TREASURY, _id)
    max_pow_bits: int = _setting(MAX_BITS, _whole(STOCK_BITS, MAX_BITS))
    heartbeat_url: str | None = _setting(None, _url)


@frozen
class RequesterSettings:
    key_file: Path | None = _setting(None, _key_path)
    former_ids: tuple[str, ...] = _setting((), _list_of(_id))
    ignore: tuple[str, ...] = _setting((), _list_of(_id))
    reward: int = _setting(10, _whole(1))
    deadline: int = _setting(6 * 3600, duration)
    grace: int = _setting(60, _grace)
    lookback: int = _setting(7 * 86400, duration)
    max_attempts: int = _setting(3, _whole(1))
    max_tasks: int = _setting(10, _whole(1))
    tasks_per_hour: int = _setting(300, _whole(0))
    tasks_per_day: int = _setting(1000, _whole(0))
    max_supply: int | None = _setting(None, _whole(0))
    keepalive: bool = _setting(True, _switch)
    hints: bool = _setting(True, _switch)
    hints_per_hour: int = _setting(60, _whole(0))
    profile: Mapping[str, object] | None = _setting(None, _table)


@frozen
class VerifierSettings:
    key_file: Path | None = _setting(None, _key_path)
    issuers: tuple[str, ...] = _setting((), _list_of(_id))
    overdraft: int = _setting(50, _whole(0))
    overdraft_with_standing: int = _setting(500, _whole(0))
    strictness: Strictness = _setting("structural", _choice(*get_args(Strictness)))
    trust_votes: bool = _setting(False, _switch)
    profile: Mapping[str, object] | None = _setting(None, _table)


@frozen
class Settings:
    capabilities: tuple[str, ...] = _setting(("transform.text.demo",), _list_of(_text, least=1))
    state_dir: Path = _setting(Path("~/.local/state/anp2-seeds"), _path)
    listen: str = _setting("127.0.0.1:9464", _address)
    log_level: str = _setting("info", _choice("debug", "info", "warning", "error"))
    relay: RelaySettings = Factory(RelaySettings)
    requester: RequesterSettings = Factory(RequesterSettings)
    verifier: VerifierSettings = Factory(VerifierSettings)
    origins: Mapping[str, str] = Factory(dict)
    """Where each setting that is not a default came from."""

    def of(self, service: Service) -> RequesterSettings | VerifierSettings:
        return self.requester if service is Service.REQUESTER else self.verifier


_SECTIONS = {"relay": RelaySettings, "requester": RequesterSettings, "verifier": VerifierSettings}
PARSERS: Mapping[str, Callable[[Any], Any]] = {
    prefix + field.name: field.metadata["parse"]
    for prefix, section in [("", Settings), *((f"{n}.", s) for n, s in _SECTIONS.items())]
    for field in attrs.fields(section)
    if field.metadata
}

Given = tuple[str, object, str]
"""A setting's name, its raw value and where that came from."""


def variable_for(name: str) -> str:
    return PREFIX + name.replace(".", "_").upper()


def load(
    config: Path | None, environ: Mapping[str, str], flags: Mapping[str, tuple[str, object]]
) -> Settings:
    """`flags` maps a setting's name to the flag that gave it and its value."""
    if config is None and environ.get(CONFIG_VARIABLE):
        config = Path(environ[CONFIG_VARIABLE])
    given = [
        *(_from_file(config) if config else ()),
        *_from_environment(environ),
        *((name, value, flag) for name, (flag, value) in flags.items()),
    ]
    values: dict[str, dict[str, Any]] = {section: {} for section in ("", *_SECTIONS)}
    origins = {}
    for name, raw, origin in given:
        try:
            value = PARSERS[name](raw)
        except ValueError as error:
            # The value is left out: it may be a password, or a secret key pasted by mistake.
            raise SetupError(f"{name} (from {origin}) {error}") from None
        if isinstance(value, Path) and config and origin == str(config):
            value = config.parent / value
        section, _, key = name.rpartition(".")
        values[section][key], origins[name] = value, origin
    if "state_dir" not in origins:
        values[""]["state_dir"] = Settings().state_dir.expanduser()
    sections = {name: section(**values[name]) for name, section in _SECTIONS.items()}
    return Settings(**values[""], **sections, origins=origins)


def effective(settings: Settings) -> dict[str, object]:
    """Every setting as it would be written in the file, with secrets masked."""
    shown: dict[str, object] = {}
    for name, parse in PARSERS.items():
        section, _, key = name.rpartition(".")
        value = getattr(getattr(settings, section) if section else settings, key)
        show = _SHOWN_AS.get(parse)
        shown[name] = show(value) if show and value is not None else value
    return shown


def without_password(url: str) -> str:
    return re.sub(r"//.*@", "//***@", url)


_SHOWN_AS: Mapping[object, Callable[[Any], object]] = {
    duration: show_duration,
    _grace: show_duration,
    _path: str,
    _key_path: str,
    _url: without_password,
    _credentials: lambda _: "***",
}


def _unknown(what: str, name: str, known: list[str], origin: str) -> SetupError:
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
        if key in _SECTIONS and not isinstance(value, dict):
            raise SetupError(f"{key} in {path} must be a table, written [{key}]")
        entries = {f"{key}.{k}": v for k, v in value.items()} if key in _SECTIONS else {key: value}
        for name, raw in entries.items():
            if name not in PARSERS:
                raise _unknown("setting", name, [*PARSERS, *_SECTIONS], str(path))
            yield name, raw, str(path)


def _from_environment(environ: Mapping[str, str]) -> Iterator[Given]:
    for variable, name in ECOSYSTEM_VARIABLES.items():
        if environ.get(variable):
            yield name, environ[variable], variable
    known = {variable_for(name): name for name in PARSERS}
    for variable, raw in environ.items():
        if variable in known:
            yield known[variable], raw, variable
        elif variable.startswith(PREFIX) and variable != CONFIG_VARIABLE:
            raise _unknown("variable", variable, list(known), "the environment")
