"""The small commands: `pause`, `resume`, `reissue`, `keys` and `config`."""

import json
from typing import Any

from attrs import evolve

from seeds.cli.terminal import say, short, table, text
from seeds.cli.view import open_view
from seeds.economy import budget
from seeds.economy.onboarding import decide_agent
from seeds.economy.outcomes import Service
from seeds.errors import Fatal, SetupError
from seeds.services.catalogue import plugins_among
from seeds.services.identity import identify, key_path
from seeds.settings import Settings, effective
from seeds.store.folder import StateFolder


def set_paused(settings: Settings, paused: bool) -> None:
    folder = StateFolder(settings.state_dir)
    folder.create()
    folder.set_paused(paused)
    say("Issuance is paused. Verdicts go on." if paused else "Issuance is on.")
    _warn_if_no_requester(folder)


async def reissue(settings: Settings, prefix: str) -> None:
    async with open_view(settings) as view:
        agent, inquiry = view.resolve(prefix), view.of(Service.REQUESTER)
        if Service.REQUESTER not in inquiry.mirror.services:
            raise SetupError("reissue needs the requester: start it, or give its state folder")
        facts, _ = inquiry.agent(agent, view.now)
        outcome = decide_agent(evolve(facts, reissue=True), inquiry.policy, view.now)
        held = budget.hold_up(inquiry.issuance(view.now), inquiry.policy, view.now, reserved=True)
    if outcome.action is None:
        raise Fatal(f"no task for {short(agent)} ({outcome.reason}): {outcome.reason.meaning}")
    view.folder.create()
    view.folder.request_reissue(agent, len(facts.bootstraps))
    say(f"{agent} is in line for one more task.")
    if held:
        say(f"{held.reason.meaning} {held.reason.next_step}", "yellow")
    _warn_if_no_requester(view.folder)


def _warn_if_no_requester(folder: StateFolder) -> None:
    if folder.occupant(Service.REQUESTER) is None:
        say(
            f"No requester is running in {folder.path}. This holds when one starts there.", "yellow"
        )


def keys(settings: Settings) -> dict[str, Any]:
    if not all(settings.of(service).key_file for service in Service):
        StateFolder(settings.state_dir).create()
    found, _ = identify(settings, list(Service), create=True)
    return {
        service.value: {"id": key.id, "key_file": str(key_path(settings, service))}
        for service, key in found.items()
    }


def show_keys(found: dict[str, Any]) -> None:
    for service, key in found.items():
        say(f"{service:<10}{key['id']}")
        say(f"{'':<10}{key['key_file']}", "dim")


def config(settings: Settings) -> dict[str, Any]:
    plugins_among(settings.capabilities)
    return {
        name: {"value": value, "from": settings.origins.get(name, "default")}
        for name, value in effective(settings).items()
    }


def show_config(found: dict[str, Any]) -> None:
    rows = []
    for name, entry in found.items():
        value = "none" if entry["value"] is None else json.dumps(entry["value"], ensure_ascii=False)
        style = "dim" if entry["from"] == "default" else ""
        rows.append([text(cell, style) for cell in (name, value, entry["from"])])
    table(rows, "Setting", "Value", "From")
