"""Define the flags that commands share, and turn them into `Settings` and times.

`finish` prints a command's report, as text or as JSON, and sets the exit status.
"""

from __future__ import annotations

import functools
import gc
import json
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seeds.core import logs
from seeds.core.domain.policy import DAY
from seeds.errors import SetupError
from seeds.terminal import write

if TYPE_CHECKING:
    from seeds.core.store.mirror import Period
    from seeds.settings.table import Settings

Command = Callable[..., Any]


_GC_THRESHOLD = 20_000  # Collecting garbage less often saves a cold start 3% of its CPU.
_DAYS_BACK = {"today": 0, "yesterday": 1}
# People leave out the leading zero of a month, a day or an hour, and ISO 8601 does not.
_BEFORE_A_LONE_DIGIT = re.compile(r"(?<=[- T+])(?=[0-9](?![0-9]))")
_SETTING_OF_FLAG = {
    "relay": "relay.url",
    "state_dir": "state_dir",
    "listen": "listen",
    "issuer": "verifier.issuers",
}

# This type only makes a shell complete paths. Loading the settings checks the values.
_PATH = click.Path(readable=False)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
as_csv = click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a header.")
undo = click.option("--undo", is_flag=True, help="Take the order back.")
_CONFIG = "The settings file. [default: ~/.config/anp2-seeds/seeds.toml]"
_STATE_DIR = "Where the keys and mirror live."
_WHEN = "Such as 10m, 7d, yesterday, 2026-01-31, 2026-01-31T09:00 or Unix seconds."
since = click.option("--since", metavar="T", help=_WHEN)
until = click.option(
    "--until", metavar="T", help="Up to, and not at, T. With no offset, it is UTC."
)


def timeout(text: str) -> Callable[[Command], Command]:
    def parse(_context: object, _option: object, value: str) -> int:
        from seeds.settings.values import duration

        try:
            return duration(value)
        except ValueError as error:
            raise SetupError(f"--timeout {error}") from None

    return click.option(
        "--timeout", default="60s", show_default=True, metavar="DURATION", callback=parse, help=text
    )


def moment(flag: str, text: str | None) -> Callable[[float], float] | None:
    """Parse a time such as `7d`, and return a function from the relay's time to Unix seconds.

    Return None if `text` is None, which means that the flag was not given. If `text` is not a time,
    raise a `SetupError` that names `flag`.
    """
    from seeds.settings.values import duration

    if text is None:
        return None
    typed = text.strip()
    if typed.lower() == "now":
        return lambda now: now
    if (days := _DAYS_BACK.get(typed.lower())) is not None:
        return lambda now: (now // DAY - days) * DAY
    if re.fullmatch(r"0|[0-9]{9,10}(\.[0-9]+)?", typed):  # Eight digits are an ISO date.
        return lambda _: float(typed)
    with suppress(ValueError):
        back = duration(typed.removesuffix(" ago"), least=0)
        return lambda now: now - back
    # Python would read a longer run of digits, such as Unix milliseconds, as a date and a time.
    if not re.match("[0-9]{9}", typed):
        with suppress(ValueError, OverflowError):
            padded = _BEFORE_A_LONE_DIGIT.sub("0", " ".join(typed.upper().split()))
            given = datetime.fromisoformat(re.sub(" ?UTC$", "Z", padded))
            seconds = given.replace(tzinfo=given.tzinfo or UTC).timestamp()
            return lambda _: seconds
    raise SetupError(
        f"{flag} must be a duration such as 10m or 7d, today, yesterday, Unix seconds, "
        "or an ISO 8601 date or time such as 2026-01-31"
    )


def period(since: str | None, until: str | None) -> Callable[[float], Period]:
    """Parse --since and --until, and return a function from the relay's time to the `Period`.

    Raise `SetupError` if either is not a time, or if --since is the later.
    """
    from seeds.core.store.mirror import Period

    ends = {"since": moment("--since", since), "until": moment("--until", until)}

    def at(now: float) -> Period:
        return Period(**{name: end(now) for name, end in ends.items() if end})

    here = at(time.time())
    if here.since > here.until:
        raise SetupError(f"--since {since} is later than --until {until}; swap them")
    return at


def at_most_one(**flags: bool) -> None:
    if sum(flags.values()) > 1:
        raise SetupError(f"choose one of {', '.join(f'--{flag}' for flag in flags)}")


def with_settings(*, serves: bool = False, creates: bool = False) -> Callable[[Command], Command]:
    """Add --config, --relay and --state-dir, and pass `settings` in place of those flags.

    With `serves`, the command gets a function that loads the settings, so that it can reload. With
    `creates`, it gets the settings from the flags and variables alone, and then the path of the
    settings file to create.
    """

    def decorate(command: Command) -> Command:
        @click.option("--config", metavar="FILE", type=_PATH, help=_CONFIG)
        @click.option("--relay", metavar="URL", help="The relay's base URL, with any path.")
        @click.option("--state-dir", metavar="DIR", type=_PATH, help=_STATE_DIR)
        @functools.wraps(command)
        def wrapper(config: str | None, **options: Any) -> Any:
            gc.set_threshold(_GC_THRESHOLD)
            if serves:
                # The services take these signals over later, and then read the settings again.
                signal.signal(signal.SIGHUP, lambda *_: None)
                signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            else:
                logs.set_level("critical")
            from seeds.settings.loading import loader

            given = {flag: options.pop(flag, None) for flag in _SETTING_OF_FLAG}
            flags = {
                _SETTING_OF_FLAG[flag]: ("--" + flag.replace("_", "-"), value)
                for flag, value in given.items()
                if value not in (None, ())
            }
            file = None if config is None else Path(config)
            if creates:
                return command(*_without_the_file(file, flags), **options)
            load = loader(file, os.environ, flags)
            if not serves:
                return command(load(), **options)
            logs.configure(load().log_level)
            return command(load, **options)

        return wrapper

    return decorate


def _without_the_file(config: Path | None, flags: dict[str, Any]) -> tuple[Settings, Path]:
    from seeds.settings.loading import CONFIG_VARIABLE, default_file, load, named_file

    file = named_file(config, os.environ) or default_file()
    if file is None:
        raise SetupError("this user has no home folder; give --config")
    return load(None, {**os.environ, CONFIG_VARIABLE: ""}, flags), file


def finish(
    report: dict[str, Any], show: Callable[[dict[str, Any]], None], as_json: bool, failure: int = 1
) -> None:
    """Print the report and exit. The status is `failure` if its `ok` field is false, or else 0."""
    if as_json:
        write(json.dumps(report, indent=2) + "\n")
    else:
        show(report)
    raise SystemExit(0 if report.get("ok", True) else failure)
