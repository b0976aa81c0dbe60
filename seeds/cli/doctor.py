"""`doctor`: what must be true for the services to work, each failure with its fix."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import aclosing, closing, suppress
from typing import Any

import trio
from attrs import asdict, frozen

from seeds.cli.terminal import say, short, table, text
from seeds.cli.view import running, stopped
from seeds.economy.outcomes import Service
from seeds.errors import Fatal
from seeds.monitoring import endpoints
from seeds.monitoring.metrics import Metrics
from seeds.protocol.bodies import Request, read
from seeds.protocol.events import MAX_POSTDATING, Draft, InvalidEvent, Kind, load_json, verify
from seeds.protocol.requests import Cause, Operation
from seeds.relay.client import Query, RelayClient, RelayError
from seeds.services.catalogue import plugins_among
from seeds.services.identity import former_ids, identify, key_path, load_key
from seeds.settings import Settings
from seeds.store.folder import StateFolder
from seeds.store.key_files import read_key, throwaway_key
from seeds.store.mirror import Mirror
from seeds.store.outbox import check_outbox

_TOLERABLE_SKEW = 10
_STREAM_OPENS_WITHIN = 5
_TASKS_SAMPLED = 100
_COLOURS = {"ok": "green", "skip": "dim", "warn": "yellow", "fail": "bold red"}
_RELAY_FIXES = {
    Cause.FORBIDDEN: "Set ANP2_BASIC_AUTH to USER:PASSWORD.",
    Cause.BAD_RESPONSE: "Correct relay.url. Behind a proxy it usually ends in /api.",
}


@frozen
class Check:
    name: str
    result: str
    found: str
    fix: str = ""


async def gather(settings: Settings) -> dict[str, Any]:
    checks = [_settings(settings), *_keys(settings), _state_folder(settings)]
    checks.append(await _services(settings))
    async with aclosing(RelayClient(settings.relay, Metrics())) as client:
        try:
            health = await client.health()
            checks.append(Check("relay", "ok", f"{client.url} holds {health.events} events"))
            checks.append(_clock(time.time() - health.time))
            checks.append(await _stream(client))
            checks.append(await _dry_run_endpoint(client, health.time))
            checks.append(await _trust(settings, client, health.time))
        except RelayError as error:
            fix = error.fix or _RELAY_FIXES.get(error.cause, "Look at the relay's own log.")
            checks.append(Check("relay", "fail", f"{client.url}: {error.found}", fix))
    return {"ok": all(c.result != "fail" for c in checks), "checks": list(map(asdict, checks))}


def _settings(settings: Settings) -> Check:
    try:
        plugins_among(settings.capabilities)
        identify(settings, list(Service), create=False)
    except Fatal as error:
        return Check(
            "settings", "fail", str(error), "Correct it. config shows each value's origin."
        )
    return Check("settings", "ok", f"valid; capabilities: {', '.join(settings.capabilities)}")


def _keys(settings: Settings) -> Iterator[Check]:
    for service in Service:
        name, path = f"{service} key", key_path(settings, service)
        if not settings.of(service).key_file and not os.path.lexists(path):
            yield Check(name, "skip", f"{path} is made when the {service} first starts here")
            continue
        try:
            key = read_key(path)
        except Fatal as error:
            yield Check(name, "fail", str(error), "Restore the file from your backup.")
            continue
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & ~(stat.S_IRWXU | stat.S_IRGRP):
            yield Check(name, "fail", f"others can use it (mode {mode:04o})", f"chmod 600 {path}")
        elif mode & stat.S_IRGRP:  # as Kubernetes and systemd mount one
            yield Check(
                name, "warn", f"its group can read it (mode {mode:04o})", f"chmod 600 {path}"
            )
        else:
            yield Check(name, "ok", f"{short(key.id)}, mode {mode:04o}")


def _state_folder(settings: Settings) -> Check:
    folder = StateFolder(settings.state_dir)
    path = folder.path.absolute()
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        fix = "Run as the services' user, or choose another state_dir."
        return Check("state", "fail", f"cannot write in {nearest}", fix)
    try:
        for service in Service:
            if (file := folder.mirror_file([service])).exists():
                with closing(Mirror.read(file)) as mirror:
                    mirror.db.check_integrity()
            if (file := folder.outbox_file(service)).exists() and not folder.occupant(service):
                key = load_key(settings, service, create=False)
                check_outbox(file, key.id, former_ids(settings, service))
    except Fatal as error:
        return Check("state", "fail", str(error), "Do as that message says.")
    if folder.is_paused():
        return Check("state", "warn", "issuance is paused", "Run resume.")
    return Check("state", "ok", str(path))


async def _services(settings: Settings) -> Check:
    folder = StateFolder(settings.state_dir)
    processes = await running(folder)
    if not processes:
        try:
            endpoints.listen(settings.listen).close()
        except Fatal as error:
            fix = "If that is the services, give this command their state_dir."
            return Check("services", "warn", f"none is running here, and one {error}", fix)
        return Check("services", "skip", "none is running in this state folder")
    if problems := stopped(folder):
        return Check("services", "fail", "; ".join(problems), "Read its log, and start it.")
    for occupant, status in processes.items():
        if status is None or status["problems"]:
            found = "; ".join(status["problems"]) if status else f"no answer at {occupant.listen}"
            return Check("services", "fail", found, "Read the services' log.")
    names = [name for status in processes.values() if status for name in status["services"]]
    return Check("services", "ok", f"ready: {', '.join(names)}")


def _clock(skew: float) -> Check:
    if abs(skew) <= _TOLERABLE_SKEW:
        return Check("clock", "ok", f"within {_TOLERABLE_SKEW} s of the relay's")
    found = f"{abs(skew):.0f} s {'ahead of' if skew > 0 else 'behind'} the relay's"
    return Check("clock", "fail", found, "Turn on NTP on both hosts. We use the relay's time.")


async def _stream(client: RelayClient) -> Check:
    opened, found = trio.Event(), f"it did not open in {_STREAM_OPENS_WITHIN} s"
    with trio.move_on_after(_STREAM_OPENS_WITHIN) as scope:

        def on_open() -> None:
            opened.set()
            scope.cancel()

        try:
            await client.stream(on_open, lambda _frame: None)
        except RelayError as error:
            found = str(error)
    if opened.is_set():
        return Check("stream", "ok", "it opens")
    fix = "Let the proxy pass /stream unbuffered. Until then, reactions take a second."
    return Check("stream", "fail", found, fix)


async def _dry_run_endpoint(client: RelayClient, now: int) -> Check:
    name, event = "dry-run endpoint", throwaway_key().sign(Draft(1, 'é\u2028"'), now)
    answer = await client.request(
        Operation.LOOKUP,
        "POST",
        "events/dry-run",
        expected=(404, 405),
        content=event.to_wire(),
        headers={"content-type": "application/json"},
    )
    if answer.status != 200:
        return Check(name, "skip", "this relay has none, and the services do not need it")
    fields = load_json(answer.body)
    if isinstance(fields, dict) and fields.get("id_matches") and fields.get("signature_valid"):
        return Check(name, "ok", "the relay agrees with our ids and signatures")
    fix = "Check that the proxy leaves request bodies alone, and the relay's version."
    return Check(name, "fail", "the relay disagrees with our id or signature", fix)


async def _trust(settings: Settings, client: RelayClient, now: int) -> Check:
    folder = StateFolder(settings.state_dir)
    if occupant := folder.occupant(Service.VERIFIER):
        with closing(Mirror.read(folder.path / occupant.mirror)) as mirror:
            trusted = mirror.policy.issuers
    elif folder.occupant(Service.REQUESTER):
        return Check("issuer", "skip", "the Verifier is not running here; run doctor beside it")
    else:
        try:
            trusted = identify(settings, [Service.VERIFIER], create=False)[1].issuers
        except Fatal:
            return Check("issuer", "skip", "the keys must be mended first")

    page, _ = await client.page(Query([Kind.TASK], 0, now + MAX_POSTDATING), _TASKS_SAMPLED)
    seen: dict[str, None] = {}
    for raw in page:
        with suppress(InvalidEvent):
            event = verify(raw)
            body = read(event).body if event.kind == Kind.TASK else None
            if isinstance(body, Request) and (body.reserved_for or body.keepalive):
                seen[event.agent_id] = None
    strangers = [issuer for issuer in seen if issuer not in trusted]
    if not seen:
        return Check("issuer", "skip", "no issuer has published a task yet")
    if not strangers:
        return Check("issuer", "ok", f"the Verifier trusts {', '.join(map(short, seen))}")
    found = f"{strangers[0]} issues tasks for newcomers, and the Verifier does not trust it"
    fix = (
        "If it is yours, list it in verifier.issuers (or verifier --issuer), "
        "or in requester.former_ids if it has retired."
    )
    return Check("issuer", "warn" if len(strangers) < len(seen) else "fail", found, fix)


def show(report: dict[str, Any]) -> None:
    rows = []
    for check in report["checks"]:
        rows.append(
            (text(check["result"], _COLOURS[check["result"]]), check["name"], check["found"])
        )
        if check["fix"]:
            rows.append((text(""), "", text(f"Fix: {check['fix']}", "bold")))
    table(rows)
    if not report["ok"]:
        say("Something is wrong.", "bold red")
    elif any(check["result"] == "warn" for check in report["checks"]):
        say("Nothing fails, but see the warnings.", "bold yellow")
    else:
        say("All is well.", "bold green")
