"""Parse the values of settings. Each parser takes a TOML value or the text of a variable.

A parser accepts the usual spellings, and refuses a value that it would have to round or guess at.
Its message leaves the value out, because that may be a password or a secret key.
"""

import ipaddress
import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import urlsplit

from seeds.protocol.events import is_id

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LARGEST = 10**12
_ON, _OFF = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_SYNONYMS = {"warn": "warning"}
_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"


def line(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise ValueError("must be one line of text")
    return value.strip()


def whole(least: int, most: int = _LARGEST) -> Callable[[object], int]:
    def parse(value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"[0-9]{1,15}", value.strip()):
            value = int(value)
        if type(value) is not int or not least <= value <= most:
            upper = "" if most == _LARGEST else f" and at most {most}"
            raise ValueError(f"must be a whole number, at least {least}{upper}")
        return value

    return parse


def share(value: object) -> float:
    if isinstance(value, str) and (
        typed := re.fullmatch(r"([0-9]*\.?[0-9]+) ?(%?)", value.strip())
    ):
        value = float(typed[1]) / (100 if typed[2] else 1)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ValueError("must be a number from 0 to 1, such as 0.5")
    return float(value)


def duration(value: object, least: int = 1) -> int:
    """Return the seconds in a duration such as "90s", "10min", "1h 30m" or "2 weeks".

    Raise `ValueError` for a bare number, a fraction of a second, or fewer than `least` seconds.
    """
    from pytimeparse2 import parse  # type: ignore[import-untyped]

    text = value.strip() if isinstance(value, str) else ""
    # The library would guess at a bare number, at "1:30", and at "1M", which may be a month.
    is_clear = re.fullmatch(r"[0-9][0-9a-zA-Z., ]{0,40}[a-zA-Z]", text) and not text.endswith("M")
    parsed = parse(text) if is_clear else None
    if not isinstance(parsed, int | float) or parsed % 1 or parsed > _LARGEST:
        raise ValueError('must be a duration such as "90s", "10min", "1h 30m" or "7d"')
    seconds = int(parsed)
    if seconds < least:
        raise ValueError(f"must be at least {least}s")
    return seconds


def show_duration(seconds: int) -> str:
    unit = next(unit for unit, size in _UNITS.items() if seconds % size == 0) if seconds else "s"
    return f"{seconds // _UNITS[unit]}{unit}"


def grace(value: object) -> int:
    return duration(value, least=0)


def switch(value: object) -> bool:
    word = str(value).strip().lower() if isinstance(value, str | int) else ""
    if word not in (*_ON, *_OFF):
        raise ValueError("must be true or false")
    return word in _ON


def choice(*options: str) -> Callable[[object], Any]:
    def parse(value: object) -> object:
        word = re.sub("[_ ]", "-", value.strip().lower()) if isinstance(value, str) else ""
        word = _SYNONYMS.get(word, word)
        if word not in options:
            raise ValueError(f"must be one of {', '.join(options)}")
        return word

    return parse


def agent_id(value: object) -> str:
    digits = value.strip().lower() if isinstance(value, str) else value
    if not is_id(digits):
        raise ValueError("must be an agent id of 64 hex digits")
    return digits


def words(text: str) -> list[str]:
    """Split a typed list into its entries, leaving out `# comments`, quotes and brackets."""
    return re.findall(r"""[^\s,;\[\]"'\ufeff]+""", re.sub("#.*", "", text))


def list_of(parse_item: Callable[[object], str], least: int = 0) -> Callable[[Any], Any]:
    def parse(value: object) -> tuple[str, ...]:
        if isinstance(value, str):
            entries = words(value)
            # "$OLD,$OLDER" with neither set must not pass for a list that was emptied on purpose.
            if not entries and "".join(value.split()) not in ("", "[]"):
                raise ValueError("has no entries; write [] for an empty list")
            value = entries
        if not isinstance(value, list | tuple) or len(value) < least:
            raise ValueError("must be a list" + (" with at least one entry" if least else ""))
        try:
            return tuple(dict.fromkeys(map(parse_item, value)))
        except ValueError as error:
            raise ValueError(f"has a bad entry: each {error}") from None

    return parse


def file_path(value: object) -> Path:
    """Return a path with `~` and variables such as `$HOME` filled in. `$$` stands for `$`.

    Raise `ValueError` if a variable is unset or empty, or the home folder does not exist.
    """
    template = Template(line(value))
    for variable in template.get_identifiers():
        if not os.environ.get(variable):
            raise ValueError(f"uses ${variable}, which is not set; write $$ for a plain $")
    try:
        path = Path(template.safe_substitute(os.environ)).expanduser()
        os.fsencode(path)
    except RuntimeError:
        raise ValueError("names a home folder that does not exist") from None
    except UnicodeEncodeError:
        raise ValueError("has characters that this locale lacks; set PYTHONUTF8=1") from None
    return path


def model(value: object) -> str:
    name = line(value)
    return str(file_path(name)) if name.startswith(("~", "$")) else name


def key_path(value: object) -> Path:
    # Errors and `config` print a path, so a secret pasted in its place must stop here.
    if re.fullmatch(r"\s*(0x)?[0-9a-fA-F]{48,}\s*", line(value)):
        raise ValueError("must be the path of a key file, and this looks like the key itself")
    return file_path(value)


def url(value: object) -> str:
    text = line(value).rstrip("/")
    try:
        parts = urlsplit(text)
        host, _ = parts.hostname or "", parts.port  # Reading the port checks it.
        if re.fullmatch(r"([0-9]+\.){3}[0-9]+", host):
            ipaddress.IPv4Address(host)
        usable = parts.scheme in ("http", "https") and bool(host.encode("idna"))
    except ValueError:
        usable = False
    if not usable or re.search(r"[\s?#]", text):
        raise ValueError("must be an http or https URL such as http://127.0.0.1:8000/api")
    return text


def credentials(value: object) -> str:
    if not isinstance(value, str) or ":" not in value or not value.isprintable():
        raise ValueError("must be USER:PASSWORD")
    return value


def address(value: object) -> str:
    """Return HOST:PORT. A port alone means loopback, and an empty host or `*` every interface."""
    host, colon, port = line(str(value) if type(value) is int else value).rpartition(":")
    if "/" in host or not re.fullmatch(r"[0-9]{1,5}", port) or int(port) > 65535:
        raise ValueError("must be HOST:PORT, such as 127.0.0.1:9464")
    return f"{host.removeprefix('*') if colon else '127.0.0.1'}:{port}"


def table(value: Any) -> Mapping[str, object]:
    try:
        table = json.loads(value) if isinstance(value, str) else value
        if isinstance(table, dict) and len(json.dumps(table, allow_nan=False)) <= 16384:
            json.dumps(table, ensure_ascii=False).encode()  # A lone surrogate cannot be signed.
            return table
    except (TypeError, ValueError, RecursionError):
        pass
    raise ValueError("must be a table of JSON values (no dates), of 16 KB at most")


def object_name(value: object) -> str:
    name = line(value)
    if len(name) > 253 or not re.fullmatch(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*", name):
        raise ValueError(
            "must be a Kubernetes name: up to 253 lower-case letters, digits, - and ., "
            "each part starting and ending with a letter or digit"
        )
    return name


def namespace(value: object) -> str:
    name = line(value)
    if len(name) > 63 or not re.fullmatch(_DNS_LABEL, name):
        raise ValueError(
            "must be a Kubernetes namespace: up to 63 lower-case letters, digits and -, "
            "starting and ending with a letter or digit"
        )
    return name


def without_password(url: str) -> str:
    return re.sub(r"//.*@", "//***@", url)
