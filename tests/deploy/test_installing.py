"""The package as an operator installs it, run far from the checkout.

Nothing is downloaded: the new environment borrows the dependencies of the one that runs the tests.
"""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.deploy.deployments import COMPOSE
from tests.support.agents import Actor
from tests.support.relay import TREASURY
from tests.support.tools import ROOT, require
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def output_of(*argv):
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def wheel(folder):
    """Build the wheel from the source distribution, which shows that both are whole."""
    output_of(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    (built,) = folder.glob("*.whl")
    return built


def git_url(_folder):
    require("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of the source is not a git checkout")
    return f"git+{ROOT.as_uri()}"


def image_sources(folder):
    """Use only what the Dockerfile copies and .dockerignore lets through."""
    allowed = (ROOT / ".dockerignore").read_text().splitlines()
    for line in (COMPOSE / "Dockerfile").read_text().splitlines():
        if line.startswith("COPY ") and "--from" not in line:
            _, *names, target = line.split()
            target = folder / target.lstrip("/")
            target.mkdir(parents=True, exist_ok=True)
            for name in names:
                assert f"!{name}" in allowed
                if (ROOT / name).is_dir():
                    shutil.copytree(ROOT / name, target, dirs_exist_ok=True)
                else:
                    shutil.copy(ROOT / name, target)
    return folder / "src"


@pytest.mark.parametrize("source", [wheel, git_url, image_sources])
def test_an_installed_copy_pays_a_newcomer(source, relay, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    prefix = tmp_path / "venv"
    venv.create(prefix, symlinks=True)
    python = prefix / "bin" / "python"
    # The borrowed folder's own .pth files are not read, so the editable checkout stays unseen.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    output_of(python, "-m", "pip", "install", "--ignore-installed", *offline, source(tmp_path))
    assert output_of(python, "-c", "import seeds; print(*seeds.__path__)") == f"{packages}/seeds"

    home.start(program=[prefix / "bin" / "anp2-seeds"])
    newcomer = Actor(relay)
    task = newcomer.earn()
    wait_until(lambda: relay.task_status(task["id"]) == "paid")
    assert [relay.balance(agent) for agent in (home.issuer, newcomer.id, TREASURY)] == [-10, 9, 1]
