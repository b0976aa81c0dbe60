"""The settings, the keys and the state folder: whatever would stop `run` from starting."""

import os
import stat
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from seeds.economy.outcomes import Service
from seeds.errors import Fatal
from seeds.operations.configuration import drift
from seeds.operations.doctor.check import Check
from seeds.plugins.installed import require_installed
from seeds.queries.wording import short
from seeds.services.identity import has_key, identify, key_path, load_key
from seeds.settings import NEED_A_RESTART, Settings
from seeds.store.database import FORMAT_VERSION, Database
from seeds.store.folder import StateFolder
from seeds.store.mirror import last_run
from seeds.store.outbox import load_entries, rightful_owner


def checks(settings: Settings) -> list[Check]:
    return [_settings(settings), *_keys(settings), _state_folder(settings)]


def _settings(settings: Settings) -> Check:
    try:
        require_installed(settings.capabilities)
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
            yield Check(name, "fail", str(error), "Restore the file from your backup.")
            continue
        if not has_key(settings, service):
            yield Check(name, "skip", f"{path} is made when the {service} first starts here")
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
    if not (os.access(nearest, os.R_OK | os.W_OK | os.X_OK) and nearest.is_dir()):
        fix = "Run as the services' user, or choose another state_dir."
        return Check("state", "fail", f"cannot write in {nearest}", fix)
    for file in _files_written(folder):
        if os.path.lexists(file) and not (file.is_file() and os.access(file, os.R_OK | os.W_OK)):
            fix = "Give it to the services' user, or delete it."
            return Check("state", "fail", f"{file} is not a file that we can write", fix)
    try:
        for service in Service:
            _check_databases(settings, folder, service)
    except Fatal as error:
        return Check("state", "fail", str(error), "Do as that message says.")
    return Check("state", "ok", str(path))


def _files_written(folder: StateFolder) -> Iterator[Path]:
    for service in Service:
        yield folder.lock_file(service)
        for database in (folder.mirror_file([service]), folder.outbox_file(service)):
            yield from (Path(f"{database}{ending}") for ending in ("", "-wal", "-shm"))


def _check_databases(settings: Settings, folder: StateFolder, service: Service) -> None:
    """Raises what a start would, and writes nothing."""
    if folder.has(file := folder.mirror_file([service])):
        with closing(Database(file)) as db:
            db.check_integrity()
            last_run(db)
    if folder.has(file := folder.outbox_file(service)) and not folder.lock_holder(service):
        with closing(Database(file)) as db:
            db.check_integrity()
            if db.format:
                key = load_key(settings, service, create=False)
                rightful_owner(db, key.id, settings.of(service).former_ids)
            if db.format == FORMAT_VERSION:
                load_entries(db)
