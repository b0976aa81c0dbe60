"""Checks this host: the settings, the keys, the state folder, the services, the jobs and the model.

To learn whether the services can start from the state folder, we try their real start-up on a copy.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import trio
from attrs import evolve

from seeds.app import endpoints
from seeds.app.identity import has_key, identify, key_path, load_key
from seeds.app.problems import JOBS_FILE_FIX, MODEL_FIX, Check
from seeds.app.reloader import refuse_an_emptied_file
from seeds.app.wiring import open_node
from seeds.capabilities.builtin import READ_BY_THE_MODEL
from seeds.capabilities.language_model import files
from seeds.capabilities.plugins import require_installed
from seeds.cli import status
from seeds.cli.configuration import drift
from seeds.cli.orders import known_orders
from seeds.cli.processes import lock_holders, running, stopped
from seeds.core.domain.orders import standing
from seeds.core.domain.policy import Service
from seeds.core.store.database import Database
from seeds.core.store.folder import (
    StateFolder,
    nearest_existing,
    network_file_system,
    scratch_folder,
)
from seeds.core.store.order_book import Inbox
from seeds.errors import Fatal, SetupError
from seeds.jobs.file import read_jobs
from seeds.settings.table import NEED_A_RESTART, Settings, StandbySettings
from seeds.wording import short

_LEAST_ROOM, _NO_ROOM = 64 << 20, 1 << 20  # The mirror's journal alone grows to 32 MB.


def checks(settings: Settings) -> list[Check]:
    folder = StateFolder(settings.state_dir)
    with suppress(SetupError):  # The checks below name a folder that cannot be read.
        lock_holders(folder)  # This refuses an older release's services.
    found = [_key(settings, service) for service in Service]
    found.insert(0, _settings(settings, has_keys=all_pass(found)))
    found += _disk(folder)
    if all_pass(found):
        found.append(_state(settings, folder))
    try:
        found += _services(settings, folder)
        # A Verifier alone has no use for the jobs file, and its host may well lack the file.
        if settings.requester.jobs and [*filter(folder.lock_holder, Service)] != [Service.VERIFIER]:
            jobs = _jobs_file(settings)
            found = [*(check for check in found if check.found != jobs.found), jobs]
    except Fatal as error:
        found.append(Check("services", "fail", str(error), "Mend the state folder first."))
    is_told = any(check.name == "model" for check in found)
    if not (is_told or READ_BY_THE_MODEL.isdisjoint(settings.capabilities)):
        found.append(_model(settings))
    return found


def all_pass(found: list[Check]) -> bool:
    return all(check.result != "fail" for check in found)


def _settings(settings: Settings, has_keys: bool) -> Check:
    try:
        require_installed(settings.capabilities)
        if has_keys:
            identify(settings, list(Service), create=False)
        differing = drift(settings)
    except Fatal as error:
        return Check("settings", "fail", str(error), "Correct it. config shows each origin.")
    if differing:
        found = f"the file differs from what is running in {', '.join(differing)}"
        fix = "Restart the services." if differing.keys() & NEED_A_RESTART else "Run reload."
        return Check("settings", "warn", found, fix)
    return Check("settings", "ok", f"valid; capabilities: {', '.join(settings.capabilities)}")


def _key(settings: Settings, service: Service) -> Check:
    name, path = f"{service} key", key_path(settings, service)
    try:
        key = load_key(settings, service, create=False)
    except Fatal as error:
        fix = "Restore the file from your backup, or run as a user who can read it."
        return Check(name, "fail", str(error), fix)
    if not has_key(settings, service):
        return Check(name, "skip", f"{path} is made when the {service} first starts here")
    mode, fix = stat.S_IMODE(path.stat().st_mode), f"chmod 600 {path}"
    if mode & ~(stat.S_IRWXU | stat.S_IRGRP):
        return Check(name, "fail", f"others can use it (mode {mode:04o})", fix)
    if mode & stat.S_IRGRP:  # Kubernetes and systemd mount a key this way.
        return Check(name, "warn", f"its group can read it (mode {mode:04o})", fix)
    return Check(name, "ok", f"{short(key.id)}, mode {mode:04o}")


def _disk(folder: StateFolder) -> Iterator[Check]:
    """Check what a copy of the state folder would not show: its permissions and its disk."""
    nearest = nearest_existing(folder.path)
    needed = os.W_OK | os.X_OK | (os.R_OK if nearest == folder.path.absolute() else 0)
    if not (os.access(nearest, needed) and nearest.is_dir()):
        fix = "Run as the services' user, or choose another state_dir."
        yield Check("state", "fail", f"cannot write in {nearest}", fix)
        return
    written = [Path(f"{db}{end}") for db in _databases(folder) for end in ("", "-wal", "-shm")]
    for file in filter(os.path.lexists, (*map(folder.lock_file, Service), *written)):
        if not (os.access(file, os.R_OK | os.W_OK) and file.is_file()):
            fix = "Give it to the services' user, or delete it."
            yield Check("state", "fail", f"{file} is not a file that we can write", fix)
    if (free := shutil.disk_usage(nearest).free) < _LEAST_ROOM:
        found = f"{nearest} has {free >> 20} MB free"
        yield Check("state", "warn" if free > _NO_ROOM else "fail", found, "Make room there.")
    if kind := network_file_system(folder.path):
        found = f"the state folder is on a network file system ({kind}), where SQLite is unsafe"
        yield Check("disk", "warn", found, "Move state_dir to a local disk.")


def _databases(folder: StateFolder) -> list[Path]:
    return [file for s in Service for file in (folder.mirror_file([s]), folder.outbox_file(s))]


def _state(settings: Settings, folder: StateFolder) -> Check:
    with scratch_folder() as scratch:
        try:
            trio.run(_start_a_copy, settings, folder, Path(scratch))
            inbox, is_paused = Inbox(folder), standing(known_orders(folder)).paused
            unread = [folder.path / n for n in inbox.order_files() if not inbox.order_in(n)]
        except Fatal as error:
            found = str(error).replace(scratch, str(folder.path))
            return Check("state", "fail", found, "Do as that message says.")
    for file in filter(folder.has, unread):
        fix = "Delete it, and give the order again."
        return Check("state", "warn", f"{file} has no order that can be read", fix)
    if is_paused:
        return Check("state", "warn", "issuance is paused", "Run resume.")
    return Check("state", "ok", str(folder.path.absolute()))


async def _start_a_copy(settings: Settings, folder: StateFolder, copy: Path) -> None:
    """Open the services on a copy of the state folder as a start does, but never run them."""
    in_use = {holder.mirror for holder in lock_holders(folder)}
    for key in filter(folder.has, map(folder.key_file, Service)):
        (copy / key.name).symlink_to(key.absolute())  # A secret is never copied.
    for file in filter(folder.has, _databases(folder)):
        with closing(Database(file)) as db:
            db.check_integrity()
            if file.name not in in_use:  # A mirror that is in use has started, and may be large.
                db.copy_to(copy / file.name)
    trial = evolve(settings, state_dir=copy, standby=StandbySettings())
    for services in (list(Service), [Service.VERIFIER]):  # A Verifier alone has its own mirror.
        refuse_an_emptied_file(settings, folder.mirror_file(services))
        async with open_node(lambda: trial, services):
            pass


def _services(settings: Settings, folder: StateFolder) -> list[Check]:
    if not (processes := running(folder)):
        return [_none_running(settings, folder)]
    report = status.of_processes(settings, processes)
    warnings = [Check(**warning) for warning in report["warnings"]]
    if report["problems"]:
        fix = "Read the services' log, and SeedsStalled or SeedsDuplicateInstance in the runbook."
        return [Check("services", "fail", "; ".join(report["problems"]), fix), *warnings]
    role = "" if report["leader"] else ", as a standby"
    return [Check("services", "ok", f"ready: {', '.join(report['services'])}{role}"), *warnings]


def _none_running(settings: Settings, folder: StateFolder) -> Check:
    try:
        endpoints.listen(settings.listen).close()
    except Fatal as error:
        fix = "If that is the services, give this command their state_dir."
        return Check("services", "warn", f"none is running here, and one {error}", fix)
    if stopped(folder):
        return Check("services", "warn", "they have run here, and are stopped", "Start them.")
    return Check("services", "skip", "none is running in this state folder")


def _jobs_file(settings: Settings) -> Check:
    try:
        return Check("jobs_file", "ok", f"{sum(1 for _ in read_jobs(settings)):,} jobs")
    except Fatal as error:
        return Check("jobs_file", "fail", str(error), JOBS_FILE_FIX)


def _model(settings: Settings) -> Check:
    try:
        if folder := files.find(settings.verifier.model):
            return Check("model", "ok", str(folder))
    except files.ModelError as error:
        return Check("model", "warn", str(error), MODEL_FIX)
    return Check("model", "skip", "not in this user's cache; it is fetched when first needed")
