"""The flags that commands share, turned into `Settings`."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from seeds.errors import SetupError
from seeds.monitoring import logs
from seeds.settings import duration, load

Command = Callable[..., Any]

_SETTING_OF_FLAG = {
    "relay": "relay.url",
    "state_dir": "state_dir",
    "listen": "listen",
    "issuer": "verifier.issuers",
}

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
listen = click.option(
    "--listen", metavar="HOST:PORT", help="Where to serve /metrics. [default: 127.0.0.1:9464]"
)
dry_run = click.option(
    "--dry-run", is_flag=True, help="Publish and store nothing. Show what would be published."
)


def timeout(text: str) -> Callable[[Command], Command]:
    def parse(_context: object, _option: object, value: str) -> int:
        try:
            return duration(value)
        except ValueError as error:
            raise SetupError(f"--timeout {error}") from None

    return click.option(
        "--timeout", default="60s", show_default=True, metavar="DURATION", callback=parse, help=text
    )


def with_settings(*, logging: bool = False) -> Callable[[Command], Command]:
    """Adds --config, --relay and --state-dir, and passes `settings` in place of the flags."""

    def decorate(command: Command) -> Command:
        @click.option("--config", metavar="FILE", help="A TOML settings file.")
        @click.option("--relay", metavar="URL", help="The relay's base URL, with any path.")
        @click.option("--state-dir", metavar="DIR", help="Where the keys and the mirror live.")
        @functools.wraps(command)
        def wrapper(config: str | None, **options: Any) -> Any:
            given = {flag: options.pop(flag, None) for flag in _SETTING_OF_FLAG}
            flags = {
                _SETTING_OF_FLAG[flag]: ("--" + flag.replace("_", "-"), value)
                for flag, value in given.items()
                if value not in (None, ())
            }
            settings = load(None if config is None else Path(config), os.environ, flags)
            if logging:
                logs.configure(settings.log_level)
            else:
                logs.set_level("critical")
            return command(settings, **options)

        return wrapper

    return decorate
