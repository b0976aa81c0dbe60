"""Install the lowest version of every dependency that pyproject.toml allows, and use it."""

import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.app.monitoring.leases import lease_server
from tests.support.agents import Actor
from tests.support.services import clean_env
from tests.support.tools import ROOT

IMPORT_EVERYTHING = """
import importlib, pkgutil, seeds
for module in pkgutil.walk_packages(seeds.__path__, "seeds."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
"""


def lowest_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for line in (*project["dependencies"], *project["optional-dependencies"]["standby"]):
        requirement = Requirement(line)
        floors = [s.version for s in requirement.specifier if s.operator in (">=", "==")]
        assert floors, f"{requirement.name} has no lowest version"
        yield f"{requirement.name}=={floors[0]}"


def succeed(*argv, **env):
    done = subprocess.run(argv, capture_output=True, text=True, cwd=ROOT, env=clean_env(**env))
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_lowest_versions_pay_a_newcomer_under_a_lease(relay, home, tmp_path):
    python = tmp_path / "venv" / "bin" / "python"
    succeed(sys.executable, "-m", "venv", tmp_path / "venv")
    succeed(python, "-m", "pip", "install", "--quiet", "--no-compile", *lowest_versions())
    succeed(python, "-c", IMPORT_EVERYTHING)
    # The bundle is otherwise loaded only for a relay that uses https.
    succeed(python, "-c", "import certifi, ssl; ssl.create_default_context(cafile=certifi.where())")

    program = [python, "-m", "seeds"]
    home.configure({"standby.lease": "seeds", "requester.deadline": "1h 30m"})
    with lease_server(tmp_path / "kubeconfig") as cluster:
        env = cluster | {"PYTHONPATH": str(ROOT), "XDG_CONFIG_HOME": str(tmp_path)}
        services = home.start(program=program, env=env)
        newcomer = Actor(relay)
        newcomer.earn()
        assert relay.balance(newcomer.id) == 9
        assert services.metric("leader") == 1
        for command in ("status", "doctor", "agents", "audit", "probe"):
            succeed(*program, command, "--config", home.config, **env, FORCE_COLOR="1")
        succeed(*program, "init", "--relay", relay.url, "--state-dir", tmp_path / "new", **env)
        assert services.stop() == 0
