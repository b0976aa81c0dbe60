"""Defines `keys`, `config` and `reload`, which show the keys and show or apply the settings."""

import json
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from seeds.app.identity import identify, key_path
from seeds.capabilities.plugins import require_installed
from seeds.cli import options
from seeds.cli.processes import lock_holders
from seeds.core.domain.policy import Service
from seeds.core.store.database import Database
from seeds.core.store.folder import StateFolder
from seeds.core.store.order_book import Inbox
from seeds.errors import Fatal, SetupError
from seeds.settings.loading import no_settings_in
from seeds.settings.table import PARSERS, Settings, effective, overridden
from seeds.settings.values import file_path
from seeds.settings.values import key_path as key_file_path
from seeds.terminal import Styled, say, table

_ANSWERS_WITHIN = 60  # The largest workbook takes a good part of this.
_LOOK_EVERY = 0.02
_JOBS_SUMMARY = (
    "Jobs: {added:,} added, {changed:,} changed, {removed:,} removed. "
    "The {unfinished:,} unfinished would cost {cost:,} credits."
)
_PATHS = [name for name, parse in PARSERS.items() if parse in (file_path, key_file_path)]


def show_keys(found: dict[str, Any], indent: str = "") -> None:
    for service, key in found.items():
        say(f"{indent}{service:<10}{key['id']}")
        say(f"{indent}{'':<10}{key['key_file']}", "dim")


def show_config(found: dict[str, Any]) -> None:
    rows = []
    for name, entry in found.items():
        value, style = _written(entry["value"]), "dim" if entry["from"] == "default" else ""
        if "running" in entry:
            value, style = f"{value} (running: {_written(entry['running'])})", "yellow"
        rows.append([Styled(cell, style) for cell in (name, value, entry["from"])])
    table(rows, "Setting", "Value", "From")


def show_reload(report: dict[str, Any]) -> None:
    for name, change in report["changed"].items():
        say(f"{name}: {_written(change['from'])} -> {_written(change['to'])}")
    if jobs := report["jobs"]:
        used, ignored = (", ".join(jobs[f"columns_{n}"]) or "none" for n in ("used", "ignored"))
        say(f"Columns used: {used}. Ignored: {ignored}.")
        say(_JOBS_SUMMARY.format_map(jobs))
    for name in report["needs_restart"]:
        say(f"{name} has changed, and needs a restart.", "yellow")
    for error in report["errors"]:
        say(f"Nothing has changed: {error}", "bold red")
    if unseen := report["not_in_its_file"]:
        read = ", ".join(file or "no file" for file in report["files"])
        say(f"Not applied: {', '.join(unseen)}. The service reads {read}.", "bold red")
        if any(report["files"]):
            say("Under systemd, systemctl reload copies your file there first.")
        else:
            say("Restart it with the same --config as this command.")
    elif not (report["changed"] or report["needs_restart"] or report["errors"]):
        say("Nothing has changed: the settings are already those that are running.")


def _written(value: object) -> str:
    return "none" if value is None else json.dumps(value, ensure_ascii=False)


def make_keys(settings: Settings) -> dict[str, Any]:
    if not all(settings.of(service).key_file for service in Service):
        StateFolder(settings.state_dir).create()
    found = identify(settings, list(Service), create=True).keys
    return {
        service.value: {"id": key.id, "key_file": str(key_path(settings, service))}
        for service, key in found.items()
    }


def _compare(settings: Settings) -> dict[str, Any]:
    require_installed(settings.capabilities)
    differing = drift(settings)
    return {
        name: {"value": value, "from": settings.origins.get(name, "default")}
        | ({"running": differing[name]} if name in differing else {})
        for name, value in effective(settings).items()
    }


def drift(settings: Settings) -> dict[str, object]:
    """Find the settings whose value in the file differs from the one that the services run with.

    Return a map from each such setting's name to the value that is in use. It is empty if there is
    no file or no service is running. Settings that a flag or a variable gives are left out, and so
    are relative paths.
    """
    folder, differing = StateFolder(settings.state_dir), {}
    in_file = {n: list(v) if isinstance(v, tuple) else v for n, v in effective(settings).items()}
    for holder in lock_holders(folder) if settings.file else ():
        with closing(Database(folder.path / holder.mirror)) as db:
            skipped = {*overridden(settings), *db.recall("overridden", ())}
            for name, value in db.recall("settings", {}).items():
                values = value, in_file.get(name, value)
                # A relative path depends on the folder in which each process was started.
                is_relative = name in _PATHS and not all(
                    Path(str(v or "/")).is_absolute() for v in values
                )
                if values[0] != values[1] and name not in skipped and not is_relative:
                    differing[name] = value
    return differing


def _request_reload(settings: Settings) -> dict[str, Any]:
    folder = StateFolder(settings.state_dir)
    holders, inbox = lock_holders(folder), Inbox(folder)
    if not holders and settings.file and not settings.file_has_settings:
        # The state folder may have been named in the lines that the file has lost.
        raise SetupError(f"nothing was reloaded: {no_settings_in(settings.file)}")
    if not holders:
        raise Fatal(f"nothing was reloaded: no service is running in {folder.path}")
    request = inbox.request_reload()
    try:
        answers = [_await_answer(folder.path / holder.mirror, request) for holder in holders]
    finally:
        inbox.remove(request)
    errors = list(dict.fromkeys(answer["error"] for answer in answers if answer["error"]))
    needs_restart = sorted({name for answer in answers for name in answer["needs_restart"]})
    unseen = [] if errors else sorted(drift(settings).keys() - {*needs_restart})
    return {
        "ok": not (errors or unseen),
        "changed": {
            name: {"from": old, "to": new}
            for answer in answers
            for name, (old, new) in answer["changed"].items()
        },
        "needs_restart": needs_restart,
        "errors": errors,
        "jobs": next(filter(None, (answer.get("jobs") for answer in answers)), None),
        "not_in_its_file": unseen,
        "files": list(dict.fromkeys(answer["file"] for answer in answers)),
    }


def _await_answer(mirror: Path, request: str) -> dict[str, Any]:
    deadline = time.monotonic() + _ANSWERS_WITHIN
    with closing(Database(mirror)) as db:
        while request not in (answer := db.recall("reload", {})).get("requests", ()):
            if time.monotonic() > deadline:
                raise Fatal(f"the service did not answer in {_ANSWERS_WITHIN} s; read its log")
            time.sleep(_LOOK_EVERY)
        return {**answer, "file": db.recall("file")}


@click.command()
@options.with_settings()
@options.as_json
def reload(settings: Settings, as_json: bool) -> None:
    """Apply the settings file with no restart.

    It waits for the services, and prints what changed or why nothing did.
    """

    report = _request_reload(settings)
    options.finish(report, show_reload, as_json, failure=2 if report["errors"] else 1)


@click.command()
@options.with_settings()
@options.as_json
def config(settings: Settings, as_json: bool) -> None:
    """Show every setting, and where its value came from.

    Secrets are masked. A value that differs from the running service's is marked.
    """

    options.finish(_compare(settings), show_config, as_json)


@click.command()
@options.with_settings()
@options.as_json
def keys(settings: Settings, as_json: bool) -> None:
    """Show both public ids, and make the keys of a new folder."""

    options.finish(make_keys(settings), show_keys, as_json)
