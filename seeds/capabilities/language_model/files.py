"""Find the model's files on this host, and fetch them from the Hugging Face Hub if need be.

`model` is the setting `verifier.model`: a folder, a name on the Hub, or None for the default.
Fetched files go into the Hub's usual cache, which `HF_HOME` moves.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seeds.errors import Fatal

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The thresholds were measured on these very weights.
DEFAULT_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
CONFIG, VOCABULARY, WEIGHTS = "config.json", "sentencepiece.bpe.model", "model.safetensors"
FILES = (CONFIG, VOCABULARY, WEIGHTS)

ROOM_FOR_THE_MIRROR = 250_000_000
"""Gives the bytes that a download must leave free, since the services exit on a full disk."""
_MAX_CAUSE_CHARS = 200


class ModelError(Fatal):
    """Says in one line why the language model cannot be found, fetched or loaded."""


def own_folder(model: str | None) -> Path | None:
    """Return the folder that `model` names, or None if `model` is not a path.

    Raise `ModelError` if the folder lacks one of the model's files.
    """
    # A name on the Hub is `owner/name`, and a folder is written as a path.
    if model is None or not model.startswith(("/", ".", "~")):
        return None
    folder = Path(os.path.expanduser(model))  # noqa: PTH111
    for name in FILES:
        if not os.access(folder / name, os.R_OK):
            raise ModelError(f"{folder} has no {name} that we can read")
    return folder


def find(model: str | None) -> Path | None:
    """Return the folder that holds the model, or None if it has not been fetched."""
    if folder := own_folder(model):
        return folder
    # The library reads these when it is imported, which is slow and so is put off until now.
    # A plain download needs little memory, unlike its parallel Xet transfers.
    os.environ.setdefault("HF_HUB_DISABLE_XET", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    name, revision = _on_the_hub(model)
    try:
        paths = [try_to_load_from_cache(name, file, revision=revision) for file in FILES]
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot look for {name}: {cause_of(error)}") from None
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def prepare(model: str | None) -> int:
    """Return how many bytes `fetch` would download, or raise `ModelError` if it could not start.

    If the model is not here yet, this asks the Hub, waits for any other download of ours to end,
    and removes the partial files of a killed one.
    """
    if find(model):
        return 0
    with _downloading(*_on_the_hub(model), again=False) as size:
        return size


def fetch(model: str | None, *, again: bool = False) -> Path:
    """Return the folder that holds the model, and download it first if it is not there.

    With `again`, download it even if it is there, unless `model` names a folder. Raise `ModelError`
    if the download fails or the disk has too little room.
    """
    folder = find(model)
    if folder and (not again or own_folder(model)):
        return folder
    from huggingface_hub import hf_hub_download

    name, revision = _on_the_hub(model)
    with _downloading(name, revision, again):
        paths = [hf_hub_download(name, f, revision=revision, force_download=again) for f in FILES]
    return Path(paths[0]).parent


@contextmanager
def _downloading(name: str, revision: str | None, again: bool) -> Iterator[int]:
    """Make sure that the cache has room for a download, and yield its size in bytes.

    The library never resumes or removes the partial file of a killed download, so we remove it.
    A lock keeps a service and the `model` command from removing each other's.
    """
    from huggingface_hub import constants, hf_hub_download

    cache = Path(constants.HF_HUB_CACHE)
    try:
        (cache / ".locks").mkdir(parents=True, exist_ok=True)
        with (cache / ".locks" / "anp2-seeds.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for leftover in cache.glob(f"models--{name.replace('/', '--')}/blobs/*.incomplete"):
                leftover.unlink()
            planned = [
                hf_hub_download(name, file, revision=revision, force_download=again, dry_run=True)
                for file in FILES
            ]
            size = sum(file.file_size or 0 for file in planned if file.will_download)
            needed, free = size + ROOM_FOR_THE_MIRROR, shutil.disk_usage(cache).free
            if size and free < needed:
                raise ModelError(
                    f"too little room. The model and the mirror need {needed / 1e6:.0f} MB, and "
                    f"{free / 1e6:.0f} MB are free. Make room, or move HF_HOME from {cache}"
                )
            yield size
    except Exception as error:  # The library passes on the errors of whichever client it uses.
        raise ModelError(f"cannot fetch {name}: {cause_of(error)}") from None


def cause_of(error: BaseException) -> str:
    """Describe in one line what caused `error`, since the Hub's own errors give only advice."""
    first_line = str(error.__cause__ or error).strip().partition("\n")[0]
    return first_line[:_MAX_CAUSE_CHARS] or type(error).__name__


def _on_the_hub(model: str | None) -> tuple[str, str | None]:
    name = model or DEFAULT_MODEL
    return name, DEFAULT_REVISION if name == DEFAULT_MODEL else None
