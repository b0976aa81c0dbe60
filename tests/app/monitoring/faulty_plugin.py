"""This module is a capability whose check always raises."""

import os
from pathlib import Path

name = "test.faulty"
output_example = {"text": "<anything>"}


def make_task(rng):
    return {"text": "anything"}


def check(task, result, strictness):
    raise RuntimeError("this check is broken")


def install(folder):
    """Returns the environment in which a service finds it."""
    metadata = folder / "faulty-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[anp2_seeds.capabilities]\n{name} = {__name__}\n")
    return {"PYTHONPATH": os.pathsep.join([str(folder), str(Path(__file__).parents[3])])}
