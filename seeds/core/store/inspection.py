"""Looks at a state folder as a start would, without changing it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from seeds.core.store.database import FORMAT_VERSION, Database, Steps
from seeds.core.store.folder import scratch_folder
from seeds.errors import Fatal

_MOUNTS = Path("/proc/self/mountinfo")
_NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "9p", "afs", "ceph", "lustre"),
    *("fuse.glusterfs", "fuse.ceph-fuse", "fuse.sshfs", "fuse.s3fs", "fuse.gcsfuse", "fuse.rclone"),
}


def nearest_existing(path: Path) -> Path:
    """Return the path itself if it exists, or else the closest folder above it that does."""
    path = path.absolute()
    return next(place for place in (path, *path.parents) if os.path.lexists(place))


def network_file_system(path: Path) -> str | None:
    """Return the type of the network file system that the path is on, if Linux lists one.

    SQLite's write-ahead log relies on shared memory and locks, which these do not keep reliably.
    """
    with suppress(OSError):
        device = nearest_existing(path).stat().st_dev
        for mount in _MOUNTS.read_text(errors="replace").split("\n"):
            if mount.split(" ")[2:3] == [f"{os.major(device)}:{os.minor(device)}"]:
                kind = mount.partition(" - ")[2].partition(" ")[0]
                return kind if kind in _NETWORK_FILE_SYSTEMS else None
    return None


@contextmanager
def opened_as_at_a_start(file: Path, tables: str, steps: Steps) -> Iterator[Database]:
    """Open a database and raise what a start would. An older format is migrated in a copy."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(scratch_folder()))
        model = stack.enter_context(closing(Database(scratch / "model", tables)))
        db = stack.enter_context(closing(Database(file)))
        db.check_integrity()
        try:
            if db.format != FORMAT_VERSION:
                db.copy_to(scratch / file.name)
                db = stack.enter_context(closing(Database(scratch / file.name, tables, steps)))
            if lacking := _parts(model) - _parts(db):
                raise db.damaged(f"it lacks {min(lacking)}")
            for (name,) in db.run("SELECT name FROM meta"):
                db.recall(name)
            yield db
        except Fatal as error:
            raise Fatal(str(error).replace(str(scratch / file.name), str(file))) from None


def _parts(db: Database) -> set[str]:
    """Return the names of the database's tables, indexes and columns."""
    rows = db.run("SELECT name FROM sqlite_master") + db.run(
        "SELECT t.name || '.' || c.name FROM sqlite_master t, pragma_table_info(t.name) c"
    )
    return {name for (name,) in rows}
