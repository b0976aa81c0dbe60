"""The Compose file, as docker-compose resolves it. No engine is contacted."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.deploy.deployments import COMPOSE, read_image, read_yaml
from tests.support.tools import ROOT, require

pytestmark = pytest.mark.deploy_check


def config(text=None, password="from-the-test"):
    options = ["--project-directory", COMPOSE, "--env-file", os.devnull, "--file", "-"]
    return subprocess.run(
        [require("docker-compose"), *options, "config", "--format", "json"],
        input=text or (COMPOSE / "compose.yaml").read_text(),
        env={"GRAFANA_PASSWORD": password},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services():
    done = config()
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def bound_files(service):
    return {v["target"]: Path(v["source"]) for v in service["volumes"] if v["type"] == "bind"}


def test_four_services_publish_ports_on_loopback_alone(services):
    hosts = {name: [port["host_ip"] for port in s["ports"]] for name, s in services.items()}
    assert hosts == {name: ["127.0.0.1"] for name in ("relay", "seeds", "prometheus", "grafana")}


def test_every_file_that_it_mounts_or_builds_from_exists(services):
    builds = [services[name]["build"] for name in ("relay", "seeds")]
    paths = [Path(build["context"], build["dockerfile"]) for build in builds]
    paths += [path for service in services.values() for path in bound_files(service).values()]
    assert [path for path in paths if not path.exists()] == []


def test_the_image_runs_as_the_plain_user_who_owns_its_volume(services):
    image = read_image()
    user = int(image["USER"][-1].partition(":")[0])
    assert user != 0
    for name in ("relay", "seeds"):
        (volume,) = (v["target"] for v in services[name]["volumes"] if v["type"] == "volume")
        assert any(f"-o {user} " in line and line.endswith(volume) for line in image["RUN"])


def test_the_image_has_the_standby_extra_and_the_relays_has_the_relay(services):
    text = (COMPOSE / "Dockerfile").read_text()
    assert '\nARG EXTRAS="[standby]"\n' in text
    assert '"/src${EXTRAS}"' in text
    builds = [services[name]["build"].get("args") for name in ("seeds", "relay")]
    assert builds == [None, {"EXTRAS": "[demo]"}]


def test_prometheus_scrapes_the_services_and_loads_the_alerts(services, tmp_path):
    for target, source in bound_files(services["prometheus"]).items():
        shutil.copy(source, tmp_path / Path(target).relative_to("/etc/prometheus"))
    mounted = tmp_path / "prometheus.yml"
    subprocess.run([require("promtool"), "check", "config", mounted], check=True)
    expected = read_yaml(ROOT / "deploy" / "prometheus" / "prometheus.yml")
    target = f"seeds:{services['seeds']['ports'][0]['target']}"
    expected["scrape_configs"][0]["static_configs"] = [{"targets": [target]}]
    assert read_yaml(mounted) == expected


def test_grafana_is_given_that_prometheus_and_both_dashboards(services):
    files, folder = bound_files(services["grafana"]), "/etc/grafana/provisioning"
    (source,) = read_yaml(files[f"{folder}/datasources/anp2-seeds.yaml"])["datasources"]
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    (provider,) = read_yaml(files[f"{folder}/dashboards/anp2-seeds.yaml"])["providers"]
    dashboards = files[provider["options"]["path"]].rglob("*.json")
    assert {path.stem for path in dashboards} == {"economy", "health"}


def test_it_is_refused_without_a_password():
    done = config(password="")
    assert done.returncode != 0
    assert "GRAFANA_PASSWORD" in done.stderr


def test_a_misspelt_key_is_refused():
    done = config((COMPOSE / "compose.yaml").read_text().replace("read_only", "readonly"))
    assert done.returncode != 0
    assert "readonly" in done.stderr
