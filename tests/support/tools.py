"""Programs that some tests need. `make test` skips those tests without them; CI never does."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
_FROM_DEBIAN = "sudo apt-get install prometheus systemd nginx-light"
_FROM_CONDA_FORGE = (
    "micromamba create -p ./.tools -c conda-forge "
    "docker-compose etcd kubernetes-client kubernetes-server"
)
HOW_TO_INSTALL = {
    **dict.fromkeys(("prometheus", "promtool", "systemd-analyze", "nginx"), _FROM_DEBIAN),
    **dict.fromkeys(("docker-compose", "etcd", "kubectl", "kube-apiserver"), _FROM_CONDA_FORGE),
}


def find(program):
    places = [str(ROOT / ".tools" / "bin"), os.environ["PATH"], "/usr/sbin"]
    return shutil.which(program, path=os.pathsep.join(places))


def require(program):
    if found := find(program):
        return found
    reason = f"{program} is not installed"
    if os.environ.get("REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)
