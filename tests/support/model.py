"""Give slow tests the real language model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.services import clean_env


def with_model(folder):
    """Return the variables with which services on default settings find the fetched model."""
    return {"HF_HUB_CACHE": str(folder.parents[2])}


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    """Fetch the real model as an operator would. Only tests that are marked slow may use this."""
    env = clean_env()
    # The other tests set these two, so that they can neither fetch nor find the model.
    env.pop("HF_HUB_OFFLINE", None)
    env.pop("HF_HUB_CACHE", None)
    state = tmp_path_factory.mktemp("state")
    command = [sys.executable, "-m", "seeds", "model", "--json", "--state-dir", state]
    printed = subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout
    return Path(json.loads(printed)["folder"])
