"""Reads and writes key files. As in `anp2-client`, each holds an Ed25519 seed in 64 hex digits."""

import os
import re
import secrets
import stat
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from seeds.core.store.folder import sync_folder
from seeds.errors import SetupError
from seeds.protocol.events import Key


def read_key(path: Path) -> Key:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            digits = file.read(4096).strip()
    except OSError as error:
        raise SetupError(f"cannot read the key file {path}: {error.strerror}") from None
    if not re.fullmatch(r"[0-9a-fA-F]{64}", digits):
        raise SetupError(
            f"the key file {path} is damaged: it must hold 64 hex digits, as plain UTF-8 text"
        )
    return Key(bytes.fromhex(digits))


def create_key(path: Path) -> Key:
    """Write a new key whole or not at all. If the file exists already, return the key in it."""
    try:
        with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".new-") as file:
            file.write(secrets.token_hex(32))
            file.flush()
            os.fsync(file.fileno())
            with suppress(FileExistsError):
                os.link(file.name, path)
        sync_folder(path.parent)
    except OSError as error:
        raise SetupError(f"cannot create the key file {path}: {error.strerror}") from None
    return read_key(path)


def replace_key(path: Path, source: Path) -> bool:
    """Overwrite the key file `path` with the key in `source`, keeping its owner and mode.

    Return False if the file cannot be written or is managed elsewhere, as a symbolic link or a
    read-only mount is.
    """
    if path.is_symlink() or not path.parent.stat().st_mode & stat.S_IWUSR:
        return False
    draft = path.with_name(f".new-{path.name}")
    try:
        old = path.stat()
        draft.unlink(missing_ok=True)
        draft.touch(0o600, exist_ok=False)
        with draft.open("wb") as file:
            file.write(source.read_bytes())
            file.flush()
            os.fchown(file.fileno(), old.st_uid, old.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            os.fsync(file.fileno())
        sync_folder(draft.replace(path).parent)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        return False
    return True


def throwaway_key() -> Key:
    return Key(secrets.token_bytes(32))


def is_secret_of(path: Path, words: Collection[str]) -> bool:
    """Say whether any of the lower-case `words` is the secret key in the file at `path`."""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(4096).strip().lower() in words
    return False
