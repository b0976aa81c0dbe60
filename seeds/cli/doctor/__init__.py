"""Defines `doctor`, which checks what the services need and gives the fix for each fault.

Start at `host.py`, which checks the settings, the keys, the state folder and the running services.
`relay.py` checks the way to the relay. Warnings about the services' work come from
`seeds.app.problems`.
"""

from typing import Any

import click
import trio
from attrs import asdict

from seeds.cli import options
from seeds.cli.doctor import host, relay
from seeds.settings.table import Settings
from seeds.terminal import Styled, say, table

_COLOURS = {"ok": "green", "skip": "dim", "warn": "yellow", "fail": "bold red"}


@click.command()
@options.with_settings()
@options.as_json
def doctor(settings: Settings, as_json: bool) -> None:
    """Find what is wrong, and say how to mend it."""
    checks = [*host.checks(settings), *trio.run(relay.checks, settings)]
    options.finish(
        {"ok": host.all_pass(checks), "checks": list(map(asdict, checks))}, _show, as_json
    )


def _show(report: dict[str, Any]) -> None:
    rows: list[tuple[object, ...]] = []
    for name, result, found, fix in map(dict.values, report["checks"]):
        rows.append((Styled(result, _COLOURS[result]), name, found))
        if fix:
            rows.append(("", "", Styled(f"Fix: {fix}", "bold")))
    table(rows)
    if not report["ok"]:
        say("Something is wrong.", "bold red")
    elif any(check["result"] == "warn" for check in report["checks"]):
        say("Nothing fails, but see the warnings.", "bold yellow")
    else:
        say("All is well.", "bold green")
