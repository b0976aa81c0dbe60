"""Programs that some tests need. `make test` skips those tests without them; CI never does."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def require(program):
    path = os.pathsep.join([str(ROOT / ".tools" / "bin"), os.environ["PATH"]])
    if found := shutil.which(program, path=path):
        return found
    reason = f"{program} is not installed (.ci/run installs it)"
    if os.environ.get("REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)
