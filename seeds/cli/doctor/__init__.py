"""Carry out `doctor`: check what the services need, and give the fix for each failure."""

from contextlib import suppress
from typing import Any

import click
import trio
from attrs import asdict

from seeds.cli import options
from seeds.cli.doctor import host, relay, work
from seeds.cli.processes import lock_holders
from seeds.core.store.folder import StateFolder
from seeds.errors import SetupError
from seeds.settings import Settings
from seeds.terminal import Styled, say, table

_COLOURS = {"ok": "green", "skip": "dim", "warn": "yellow", "fail": "bold red"}


async def _gather(settings: Settings) -> dict[str, Any]:
    with suppress(SetupError):  # The checks below name a folder that cannot be read.
        lock_holders(StateFolder(settings.state_dir))  # This refuses an older release's services.
    checks = [*host.checks(settings), *work.checks(settings), *await relay.checks(settings)]
    checks += host.model_checks(settings)
    return {"ok": all(c.result != "fail" for c in checks), "checks": list(map(asdict, checks))}


@click.command()
@options.with_settings()
@options.as_json
def doctor(settings: Settings, as_json: bool) -> None:
    """Find what is wrong, and say how to mend it."""

    options.finish(trio.run(_gather, settings), show_doctor, as_json)


def show_doctor(report: dict[str, Any]) -> None:
    rows: list[tuple[object, ...]] = []
    for check in report["checks"]:
        rows.append(
            (Styled(check["result"], _COLOURS[check["result"]]), check["name"], check["found"])
        )
        if check["fix"]:
            rows.append(("", "", Styled(f"Fix: {check['fix']}", "bold")))
    table(rows)
    if not report["ok"]:
        say("Something is wrong.", "bold red")
    elif any(check["result"] == "warn" for check in report["checks"]):
        say("Nothing fails, but see the warnings.", "bold yellow")
    else:
        say("All is well.", "bold green")
