"""`doctor`: what must be true for the services to work, each failure with its fix."""

from typing import Any

from attrs import asdict

from seeds.commands.doctor import host, model, relay, work
from seeds.settings import Settings


async def gather(settings: Settings) -> dict[str, Any]:
    checks = [*host.checks(settings), *work.checks(settings), *await relay.checks(settings)]
    checks += model.checks(settings)
    return {"ok": all(c.result != "fail" for c in checks), "checks": list(map(asdict, checks))}
