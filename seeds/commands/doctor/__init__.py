"""Carry out `doctor`: check what the services need, and give the fix for each failure."""

from contextlib import suppress
from typing import Any

from attrs import asdict

from seeds.commands.doctor import host, model, relay, work
from seeds.commands.processes import lock_holders
from seeds.errors import SetupError
from seeds.settings import Settings
from seeds.store.folder import StateFolder


async def gather(settings: Settings) -> dict[str, Any]:
    with suppress(SetupError):  # The checks below name a folder that cannot be read.
        lock_holders(StateFolder(settings.state_dir))  # This refuses an older release's services.
    checks = [*host.checks(settings), *work.checks(settings), *await relay.checks(settings)]
    checks += model.checks(settings)
    return {"ok": all(c.result != "fail" for c in checks), "checks": list(map(asdict, checks))}
