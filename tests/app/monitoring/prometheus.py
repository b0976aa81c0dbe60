"""A real Prometheus on loopback, with the shipped config and rules, and the dashboards' queries."""

import json
import re
import subprocess
import time
from functools import cache

import httpx
import yaml

from tests.support.relay import free_port
from tests.support.tools import ROOT, require
from tests.support.waiting import wait_until

CONFIG = ROOT / "deploy/prometheus/prometheus.yml"
RELAYS = ROOT / "deploy/prometheus/relays.yml"
RULES = ROOT / "deploy/prometheus/alerts.yml"
DASHBOARDS = ("economy", "health")
JOB = "monitoring/seeds"
_SCRAPE_SECONDS = 1
_FRUGAL = {"GOGC": "400", "GOMAXPROCS": "1"}  # Go's collector would take a third of the time


@cache
def alerts():
    groups = yaml.safe_load(RULES.read_text())["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


@cache
def dashboard(name):
    return json.loads((ROOT / f"dashboards/{name}.json").read_text())


def panels():
    """Return every panel of both dashboards, including those in collapsed rows."""
    top = [panel for name in DASHBOARDS for panel in dashboard(name)["panels"]]
    return [p for panel in top for p in (panel["panels"] if panel["type"] == "row" else [panel])]


def marks():
    return [mark for name in DASHBOARDS for mark in dashboard(name)["annotations"]["list"]]


def promtool(*args, stdin=None):
    """Run promtool, and return its exit status and all that it printed."""
    done = subprocess.run(
        [require("promtool"), *args],
        input=stdin,
        env=_FRUGAL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    return done.returncode, done.stdout + done.stderr


def _filled(expression, **menus):
    """Fill in Grafana's variables. A menu that is not given stands at All."""
    variables = dashboard(DASHBOARDS[0])["templating"]["list"]
    values = {variable["name"]: variable.get("allValue") for variable in variables} | menus
    values |= {"__range": "5m", "__interval": f"{_SCRAPE_SECONDS}s"}
    return re.sub(r"\$(\w+)", lambda found: values[found[1]], expression)


def _named(template, labels):
    return re.sub(r"\{\{(\w+)\}\}", lambda found: labels.get(found[1], ""), template).strip()


class Prometheus:
    """`relays` maps each relay's label, which may be empty, to its targets. No alert waits.

    The job has another name, and the targets a `service` label, as under the Prometheus Operator.
    """

    def __init__(self, folder, relays):
        self._program = require("prometheus")
        self._folder = folder
        self._relays = relays
        self._address = f"127.0.0.1:{free_port()}"
        self._http = httpx.Client(base_url=f"http://{self._address}", trust_env=False, timeout=60)

    def __enter__(self):
        config, every = yaml.safe_load(CONFIG.read_text()), f"{_SCRAPE_SECONDS}s"
        config["global"] = {"scrape_interval": every, "evaluation_interval": every}
        config["scrape_configs"][0]["job_name"] = JOB
        config["scrape_configs"][0]["static_configs"] = [
            {"targets": targets, "labels": {"relay": relay, "service": "seeds"}}
            for relay, targets in self._relays.items()
        ]
        self._folder.mkdir()
        (self._folder / CONFIG.name).write_text(yaml.safe_dump(config))
        (self._folder / RULES.name).write_text(re.sub(r"(?m)^ +for: .*$", "", RULES.read_text()))
        command = [
            self._program,
            f"--config.file={self._folder / CONFIG.name}",
            f"--storage.tsdb.path={self._folder / 'data'}",
            f"--web.listen-address={self._address}",
        ]
        with (self._folder / "log").open("w") as log:
            self._process = subprocess.Popen(command, env=_FRUGAL, stdout=log, stderr=log)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._http.close()

    def api(self, path, **params):
        response = self._http.get(f"/api/v1/{path}", params=params)
        assert response.is_success, f"{params}: {response.text}"
        return response.json()["data"]

    def query(self, expression, at):
        return self.api("query", query=expression, time=at)["result"]

    def await_scrape(self, down=0):
        """Return a moment after now at which all targets but `down` were up, and read at rest."""
        wait_until(self._is_ready, "Prometheus to start", 60)
        scraped, targets = (
            f"up and timestamp(up) > {time.time()}",
            sum(map(len, self._relays.values())),
        )

        def settled_moment():
            at = time.time() - 1.5 * _SCRAPE_SECONDS  # a scrape begun by then has ended
            found = sorted(series["value"][1] for series in self.query(scraped, at))
            return found == ["0"] * down + ["1"] * (targets - down) and at

        return wait_until(settled_moment, "a scrape of every target", 90)

    def read(self, target, at, **menus):
        """Return the last value of each series by its legend, asked for as Grafana would."""
        expression = _filled(target["expr"], **menus)
        if target["instant"]:
            found = [(s["metric"], s["value"]) for s in self.query(expression, at)]
        else:
            span = {"start": f"{at - 2:.3f}", "end": f"{at:.3f}", "step": 1}
            result = self.api("query_range", query=expression, **span)["result"]
            found = [(s["metric"], s["values"][-1]) for s in result]
        legend = target["legendFormat"]
        values = {_named(legend, labels): float(point[1]) for labels, point in found}
        assert len(values) == len(found), f"two series share a legend: {expression}"
        return values

    def read_mark(self, mark, since, until, **menus):
        """Return the values above zero, of which Grafana makes annotations, by their title."""
        span = {"start": f"{since:.3f}", "end": f"{until:.3f}", "step": _SCRAPE_SECONDS}
        result = self.api("query_range", query=_filled(mark["expr"], **menus), **span)["result"]
        return {
            _named(mark["titleFormat"], s["metric"]): [float(v) for _, v in s["values"] if float(v)]
            for s in result
        }

    def _is_ready(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        try:
            return self._http.get("/-/ready").is_success
        except httpx.TransportError:
            return False
