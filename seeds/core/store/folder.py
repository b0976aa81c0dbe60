"""Says where each file of the state folder lives, and stops a service running twice in it.

It also has helpers for the disk, such as one that detects a network file system.
"""

import fcntl
import json
import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from attrs import asdict, frozen

from seeds.core.domain.policy import Service
from seeds.errors import Fatal, SetupError
from seeds.protocol.events import load_json

_LOCK_TRIES = 10  # A command takes the lock for an instant, to see whether it is free.
_MOUNTS = Path("/proc/self/mountinfo")
_NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "9p", "afs", "ceph", "lustre"),
    *("fuse.glusterfs", "fuse.ceph-fuse", "fuse.sshfs", "fuse.s3fs", "fuse.gcsfuse", "fuse.rclone"),
}


@frozen
class LockHolder:
    """Describes a process that runs a service in this folder."""

    listen: str
    mirror: str


@frozen
class StateFolder:
    path: Path

    def create(self) -> None:
        with self.using():
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def key_file(self, service: Service) -> Path:
        return self.path / f"{service}.key"

    def next_key_file(self, service: Service) -> Path:
        """Return the file in which `rotate` keeps a new key until it has replaced the old one."""
        return self.path / f"{service}.next-key"

    def outbox_file(self, service: Service) -> Path:
        return self.path / f"{service}-outbox.db"

    def lock_file(self, service: Service) -> Path:
        return self.path / f"{service}.lock"

    def mirror_file(self, services: Collection[Service]) -> Path:
        """Return the path of the mirror for a process that runs these services.

        No two processes share a mirror.
        """
        return self.path / ("mirror.db" if Service.REQUESTER in services else "verifier-mirror.db")

    def has(self, file: Path) -> bool:
        with self.using():
            return file.exists() or file.is_symlink()

    @contextmanager
    def lock(self, service: Service) -> Iterator[None]:
        """Take the service's lock, which the system frees however the process ends.

        Raise `SetupError` if another process holds it.
        """
        with self.using():
            file = self.lock_file(service).open("a+")
        with file:
            for _ in range(_LOCK_TRIES):
                if _try_lock(file, fcntl.LOCK_EX):
                    break
                time.sleep(0.02)
            else:
                raise SetupError(f"the {service} is already running in {self.path}")
            file.truncate(0)
            yield

    def sign_in(self, service: Service, holder: LockHolder) -> None:
        """Record in the service's lock file how commands can reach this process.

        The caller must already hold the lock.
        """
        with self.writing():
            self.lock_file(service).write_text(json.dumps(asdict(holder)))

    def lock_holder(self, service: Service) -> LockHolder | None:
        if not self.has(self.lock_file(service)):
            return None
        with self.using(), self.lock_file(service).open("rb") as file:
            fields = None if _try_lock(file, fcntl.LOCK_SH) else load_json(file.read())
        return LockHolder(**fields) if fields else None

    @contextmanager
    def using(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            place = error.filename or self.path
            raise SetupError(f"cannot use the state folder: {place}: {error.strerror}") from None

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Fatal(f"cannot write in {self.path}: {error.strerror}") from None


def scratch_folder() -> TemporaryDirectory[str]:
    try:
        return TemporaryDirectory(prefix="anp2-seeds-")
    except OSError as error:
        raise SetupError(f"cannot make a temporary folder; set TMPDIR ({error.strerror})") from None


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def nearest_existing(path: Path) -> Path:
    """Return the path itself if it exists, or else the closest folder above it that does."""
    path = path.absolute()
    return next(place for place in (path, *path.parents) if os.path.lexists(place))


def network_file_system(path: Path) -> str | None:
    """Return the type of the network file system that holds `path`, or None if none is known.

    SQLite's write-ahead log relies on shared memory and locks, which are unreliable on network file
    systems. Only Linux lists its mounts where we look.
    """
    with suppress(OSError):
        device = nearest_existing(path).stat().st_dev
        for mount in _MOUNTS.read_text(errors="replace").split("\n"):
            if mount.split(" ")[2:3] == [f"{os.major(device)}:{os.minor(device)}"]:
                kind = mount.partition(" - ")[2].partition(" ")[0]
                return kind if kind in _NETWORK_FILE_SYSTEMS else None
    return None


def _try_lock(file: IO[str] | IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
