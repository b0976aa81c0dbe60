"""Check the settings, the keys and the state folder for whatever would stop a start."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from seeds.app.identity import has_key, identify, key_path, load_key
from seeds.capabilities.builtin import READ_BY_THE_MODEL
from seeds.capabilities.language_model import files
from seeds.capabilities.plugins import require_installed
from seeds.cli.configuration import drift
from seeds.cli.doctor.check import Check
from seeds.cli.orders import known_orders
from seeds.cli.view import beside_services
from seeds.core.domain.orders import standing
from seeds.core.domain.policy import Service
from seeds.core.store import migrations, schema
from seeds.core.store.folder import StateFolder
from seeds.core.store.inspection import nearest_existing, network_file_system, opened_as_at_a_start
from seeds.core.store.mirror import last_run
from seeds.core.store.order_book import Inbox, OrderBook
from seeds.core.store.outbox import load_entries, rightful_owner
from seeds.errors import Fatal
from seeds.settings import NEED_A_RESTART, Settings
from seeds.wording import short

_LEAST_ROOM, _NO_ROOM = 64 << 20, 1 << 20  # The mirror's journal alone grows to 32 MB.

_FIX = (
    "Run model as the services' user, or set verifier.model to a folder that holds it. "
    "Until then, buyers judge their own translations."
)


def checks(settings: Settings) -> list[Check]:
    keys = list(_keys(settings))
    has_keys = all(check.result != "fail" for check in keys)
    found = [_settings(settings, has_keys), *keys, _state_folder(settings)]
    if kind := network_file_system(settings.state_dir):
        problem = f"the state folder is on a network file system ({kind}), where SQLite is unsafe"
        found.append(Check("disk", "warn", problem, "Move state_dir to a local disk."))
    return found


def _settings(settings: Settings, has_keys: bool) -> Check:
    try:
        require_installed(settings.capabilities)
        if has_keys:
            identify(settings, list(Service), create=False)
        differing = drift(settings)
    except Fatal as error:
        fix = "Correct it. config shows each value's origin."
        return Check("settings", "fail", str(error), fix)
    if differing:
        found = f"the file differs from what is running in {', '.join(differing)}"
        fix = "Restart the services." if differing.keys() & NEED_A_RESTART else "Run reload."
        return Check("settings", "warn", found, fix)
    return Check("settings", "ok", f"valid; capabilities: {', '.join(settings.capabilities)}")


def _keys(settings: Settings) -> Iterator[Check]:
    for service in Service:
        name, path = f"{service} key", key_path(settings, service)
        try:
            key = load_key(settings, service, create=False)
        except Fatal as error:
            fix = "Restore the file from your backup, or run as a user who can read it."
            yield Check(name, "fail", str(error), fix)
            continue
        if not has_key(settings, service):
            yield Check(name, "skip", f"{path} is made when the {service} first starts here")
            continue
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & ~(stat.S_IRWXU | stat.S_IRGRP):
            yield Check(name, "fail", f"others can use it (mode {mode:04o})", f"chmod 600 {path}")
        elif mode & stat.S_IRGRP:  # Kubernetes and systemd mount a key this way.
            yield Check(
                name, "warn", f"its group can read it (mode {mode:04o})", f"chmod 600 {path}"
            )
        else:
            yield Check(name, "ok", f"{short(key.id)}, mode {mode:04o}")


def _state_folder(settings: Settings) -> Check:
    folder = StateFolder(settings.state_dir)
    path = folder.path.absolute()
    nearest = nearest_existing(path)
    needed = os.W_OK | os.X_OK | (os.R_OK if nearest == path else 0)
    if not (os.access(nearest, needed) and nearest.is_dir()):
        fix = "Run as the services' user, or choose another state_dir."
        return Check("state", "fail", f"cannot write in {nearest}", fix)
    for file in _files_written(folder):
        if os.path.lexists(file) and not (os.access(file, os.R_OK | os.W_OK) and file.is_file()):
            fix = "Give it to the services' user, or delete it."
            return Check("state", "fail", f"{file} is not a file that we can write", fix)
    free = shutil.disk_usage(nearest).free
    if free < _LEAST_ROOM:
        result: Literal["warn", "fail"] = "warn" if free > _NO_ROOM else "fail"
        return Check("state", result, f"{nearest} has {free >> 20} MB free", "Make room there.")
    try:
        for service in Service:
            _check_mirror(folder.mirror_file([service]), folder)
            if not folder.lock_holder(service):
                _check_outbox(settings, folder, service)
        inbox, is_paused = Inbox(folder), standing(known_orders(folder)).paused
        unread = [name for name in inbox.order_files() if not inbox.order_in(name)]
    except Fatal as error:
        return Check("state", "fail", str(error), "Do as that message says.")
    if unread := [name for name in unread if folder.has(path / name)]:
        fix = "Delete it, and give the order again."
        return Check("state", "warn", f"{path / unread[0]} has no order that can be read", fix)
    if is_paused:
        return Check("state", "warn", "issuance is paused", "Run resume.")
    return Check("state", "ok", str(path))


def _files_written(folder: StateFolder) -> Iterator[Path]:
    for service in Service:
        yield folder.lock_file(service)
        for database in (folder.mirror_file([service]), folder.outbox_file(service)):
            yield from (Path(f"{database}{ending}") for ending in ("", "-wal", "-shm"))


def _check_mirror(file: Path, folder: StateFolder) -> None:
    if folder.has(file):
        with opened_as_at_a_start(file, schema.MIRROR, migrations.MIRROR) as db:
            if run := last_run(db):
                OrderBook(db).given_by(run[0].issuers)


def _check_outbox(settings: Settings, folder: StateFolder, service: Service) -> None:
    if folder.has(file := folder.outbox_file(service)):
        key = load_key(settings, service, create=False)
        with opened_as_at_a_start(file, schema.OUTBOX, migrations.OUTBOX) as db:
            rightful_owner(db, key.id, settings.of(service).former_ids)
            load_entries(db)


def model_checks(settings: Settings) -> Iterator[Check]:
    if READ_BY_THE_MODEL.isdisjoint(settings.capabilities):
        return
    try:
        folder, failure = files.find(settings.verifier.model), None
    except files.ModelError as error:
        folder, failure = None, str(error)
    if failure := _failure_of_verifier(settings) or failure:
        yield Check("model", "warn", failure, _FIX)
    elif folder:
        yield Check("model", "ok", str(folder))
    else:
        yield Check("model", "skip", "not in this user's cache; it is fetched when first needed")


def _failure_of_verifier(settings: Settings) -> str | None:
    with suppress(Fatal):  # The check of the state folder reports that.
        if view := beside_services(settings):
            with closing(view):
                return view.of(Service.VERIFIER).mirror.checks.model_failure()
    return None
