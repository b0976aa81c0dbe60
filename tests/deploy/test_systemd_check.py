"""The units, judged by systemd-analyze."""

import re
import subprocess
import tomllib

import pytest

from tests.deploy.deployments import SYSTEMD, read_unit, read_yaml
from tests.deploy.sandbox import installed
from tests.support.tools import ROOT, require

pytestmark = pytest.mark.deploy_check

UNITS = sorted(path.name for path in SYSTEMD.glob("*.service"))
VERIFY = ["verify", "--recursive-errors=no"]
EXPOSURE_AT_MOST_2 = ["security", "--offline=true", "--threshold=20"]


def analyze(check, folder, name, edit=str):
    """Analyse a copy that names the program as installed here, since `verify` looks for it."""
    text = (SYSTEMD / name).read_text()
    text = text.replace("/opt/anp2-seeds/bin/anp2-seeds", installed("anp2-seeds"))
    name = name.replace("@.", "@main.")
    (folder / name).write_text(edit(text))
    argv = [require("systemd-analyze"), *check, folder / name]
    return subprocess.run(argv, capture_output=True, text=True)


@pytest.mark.parametrize("name", UNITS)
def test_each_unit_verifies_without_a_word(tmp_path, name):
    done = analyze(VERIFY, tmp_path, name)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.parametrize("name", UNITS)
def test_each_unit_has_an_exposure_of_2_or_less(tmp_path, name):
    done = analyze(EXPOSURE_AT_MOST_2, tmp_path, name)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", UNITS)
def test_a_unit_cannot_write_where_root_puts_its_settings(name):
    unit = read_unit(name)
    (read_only,) = unit["ReadOnlyPaths"]
    as_root = [line for line in unit["ExecStartPre"] + unit["ExecReload"] if line.startswith("+")]
    assert {line.split()[-1].rpartition("/")[0] for line in as_root} == {read_only}


def test_the_prometheus_for_several_relays_scrapes_the_sample_instance():
    (job,) = read_yaml(ROOT / "deploy/prometheus/relays.yml")["scrape_configs"]
    listen = tomllib.loads((SYSTEMD / "instance.toml").read_text())["listen"]
    assert job["static_configs"][0] == {"targets": [listen], "labels": {"relay": "main"}}


def test_a_misspelt_directive_is_caught(tmp_path):
    done = analyze(VERIFY, tmp_path, UNITS[0], lambda text: text.replace("Watchdog", "Wachdog"))
    assert done.returncode != 0
    assert "WachdogSec" in done.stderr


def test_a_weaker_sandbox_is_caught(tmp_path):
    def weaken(text):
        return re.sub(r"(?m)^(SystemCallFilter|CapabilityBoundingSet)=.*$", "", text)

    done = analyze(EXPOSURE_AT_MOST_2, tmp_path, UNITS[0], weaken)
    assert done.returncode != 0
    assert float(re.search(r"exposure level for \S+ ([0-9.]+)", done.stdout)[1]) > 2
