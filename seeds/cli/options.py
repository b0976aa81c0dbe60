"""The flags that commands share, turned into `Settings`."""

import functools
import gc
import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from seeds.errors import SetupError
from seeds.monitoring import logs
from seeds.terminal import write

Command = Callable[..., Any]


class _Completed(click.types.StringParamType):
    def __init__(self, sort: str) -> None:
        self._sort = sort

    def shell_complete(self, ctx: object, param: object, incomplete: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        return [CompletionItem(incomplete, type=self._sort)]


_SELDOM = 1_000_000  # imports and long lists make many objects, and no garbage
_SETTING_OF_FLAG = {
    "relay": "relay.url",
    "state_dir": "state_dir",
    "listen": "listen",
    "issuer": "verifier.issuers",
}

# Typed so that a shell completes them. The settings say what is wrong with either.
_FILE, _DIR = _Completed("file"), _Completed("dir")

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
as_csv = click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a header.")
listen = click.option(
    "--listen", metavar="HOST:PORT", help="Where to serve /metrics. [default: 127.0.0.1:9464]"
)
dry_run = click.option(
    "--dry-run", is_flag=True, help="Publish and store nothing. Show what would be published."
)
undo = click.option("--undo", is_flag=True, help="Take the order back.")
_WHEN = "A duration back from now, such as 10m or 7d, or an ISO 8601 date or time."
since = click.option("--since", metavar="T", help=_WHEN)
until = click.option(
    "--until", metavar="T", help="Up to, and not at, T. With no offset, it is UTC."
)


def timeout(text: str) -> Callable[[Command], Command]:
    def parse(_context: object, _option: object, value: str) -> int:
        from seeds.settings import duration

        try:
            return duration(value)
        except ValueError as error:
            raise SetupError(f"--timeout {error}") from None

    return click.option(
        "--timeout", default="60s", show_default=True, metavar="DURATION", callback=parse, help=text
    )


def moment(flag: str, text: str | None) -> Callable[[float], float] | None:
    """Gives the time from the relay's present one. A bad value is refused at once."""
    from seeds.settings import duration

    if text is None:
        return None
    try:
        back = duration(text, least=0)
    except ValueError:
        try:
            given = datetime.fromisoformat(text.strip().upper())
            seconds = given.replace(tzinfo=given.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            examples = "such as 10m or 7d, or an ISO 8601 date or time such as 2026-01-31"
            raise SetupError(f"{flag} must be a duration {examples}") from None
        return lambda _: seconds
    return lambda now: now - back


def at_most_one(**flags: bool) -> None:
    if sum(flags.values()) > 1:
        raise SetupError(f"choose one of {', '.join(f'--{flag}' for flag in flags)}")


def with_settings(*, serves: bool = False) -> Callable[[Command], Command]:
    """Adds --config, --relay and --state-dir, and passes `settings` in place of the flags.

    A command that `serves` is passed a function that loads them, so that it can reload.
    """

    def decorate(command: Command) -> Command:
        @click.option("--config", metavar="FILE", type=_FILE, help="A TOML settings file.")
        @click.option("--relay", metavar="URL", help="The relay's base URL, with any path.")
        @click.option(
            "--state-dir", metavar="DIR", type=_DIR, help="Where the keys and mirror live."
        )
        @functools.wraps(command)
        def wrapper(config: str | None, **options: Any) -> Any:
            if not serves:
                gc.set_threshold(_SELDOM)
            from seeds.settings import load, loader

            given = {flag: options.pop(flag, None) for flag in _SETTING_OF_FLAG}
            flags = {
                _SETTING_OF_FLAG[flag]: ("--" + flag.replace("_", "-"), value)
                for flag, value in given.items()
                if value not in (None, ())
            }

            given_by = (None if config is None else Path(config), os.environ, flags)
            if not serves:
                logs.set_level("critical")
                return command(load(*given_by), **options)
            loaded = loader(*given_by)
            logs.configure(loaded().log_level)
            return command(loaded, **options)

        return wrapper

    return decorate


def finish(
    report: dict[str, Any], show: Callable[[dict[str, Any]], None], as_json: bool, failure: int = 1
) -> None:
    """Prints the report, and exits with `failure` if it is not `ok`."""
    import json

    if as_json:
        write(json.dumps(report, indent=2) + "\n")
    else:
        show(report)
    raise SystemExit(0 if report.get("ok", True) else failure)
