"""Run the built-in checks that need the language model, in a child process.

The model's memory returns to the system when that process exits.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import asdict

from seeds.capabilities.builtin import built_in
from seeds.capabilities.host import serve
from seeds.capabilities.language_model import files
from seeds.capabilities.plugins import CheckRequest

if TYPE_CHECKING:
    from seeds.capabilities.language_model.comparison import LoadedModel


def load(folder: Path) -> "LoadedModel":
    """Load the model from `folder`, and test it on a French sentence.

    Raise `ModelError` if the model cannot be loaded, or fails the test. This also sets environment
    variables that limit the process's numeric libraries to one thread.
    """
    # With one thread the model never takes a second core from the services.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    try:
        from seeds.capabilities.language_model.comparison import LoadedModel

        model = LoadedModel(folder)
        lead = model.cosine("Il pleut.", "It is raining.") - model.cosine("Il pleut.", "Buy a car.")
    except Exception as error:  # A damaged file can fail in any of three libraries.
        raise files.ModelError(f"cannot load {folder}: {files.cause_of(error)}") from None
    if not lead > 0.3:
        raise files.ModelError(f"the model in {folder} cannot match French with English")
    return model


def main(name: str | None) -> None:
    with suppress(OSError):  # A hardened service may not change its priority.
        os.nice(10)
    model = None

    def answer(request: dict[str, Any]) -> object:
        nonlocal model
        try:
            if request["call"] == "prepare":
                return {"size": files.prepare(name)}
            model = model or load(files.fetch(name))
        except files.ModelError as error:
            return {"failure": str(error)}
        if request["call"] == "load":
            return {}
        check = CheckRequest(**request["check"])
        try:
            return asdict(check.run(built_in(model)[request["capability"]]))
        finally:
            model.forget()

    serve(answer)


if __name__ == "__main__":
    main(sys.argv[1] or None)
