"""A real Prometheus scrapes the real services under mixed traffic, and answers every panel."""

import math
import re

import pytest
from attrs import frozen

from seeds.store.folder import StateFolder
from tests.monitoring import faulty_plugin
from tests.monitoring.prometheus import Prometheus, alerts, panels
from tests.support.agents import DEMO, Actor
from tests.support.relay import LIMITS_LIFTED, TREASURY, Relay, free_port
from tests.support.services import QUIET, Home
from tests.support.waiting import wait_until

SETTINGS = QUIET | {
    "capabilities": [DEMO, faulty_plugin.name],
    "requester.keepalive": True,
    "requester.max_supply": 1000,
    "verifier.trust_votes": True,
}
LAYOUTS = {"one process": ["run"], "two processes": ["requester", "verifier"]}


def about(count):
    """`increase` extrapolates a little. Counting anything twice would be far outside this."""
    return pytest.approx(count, rel=0.3)


@frozen
class Scene:
    relay: Relay
    home: Home
    prometheus: Prometheus
    instances: list[str]
    newcomers: list[Actor]
    at: float

    def panel(self, title, instance=".+"):
        (panel,) = [panel for panel in panels() if panel["title"] == title]
        reads = [self.prometheus.read(target, self.at, instance) for target in panel["targets"]]
        return {legend: value for read in reads for legend, value in read.items()}

    def figure(self, title, instance=".+"):
        (value,) = self.panel(title, instance).values()
        return value

    def above_zero(self, title):
        return {legend: value for legend, value in self.panel(title).items() if value}


def mixed_traffic(relay):
    """Six newcomers, of whom four are paid, among agents that slip, spoil and trade."""
    newcomers = prompt, second, wrong_at_first, robbed, silent, unlucky = [
        Actor(relay) for _ in range(6)
    ]
    prompt.earn()
    second.earn()
    wrong_at_first.result(wrong_at_first.join().await_task()["id"], "")
    wrong_at_first.answer(wrong_at_first.await_task(2))
    Actor(relay).answer(robbed.join().await_task())
    robbed.answer(robbed.await_task(2))
    silent.join().await_task()
    unlucky.result(unlucky.join(faulty_plugin.name).await_task()["id"], "anything")

    Actor(relay).join(DEMO + ".v2")
    Actor(relay).profile()
    Actor(relay).publish(52, "not JSON")
    for amount in (20, 5000):
        Actor(relay).result(Actor(relay).request(amount).id, "hello everyone")
    return newcomers


@pytest.fixture(scope="module", params=LAYOUTS)
def scene(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    addresses = {command: f"127.0.0.1:{free_port()}" for command in LAYOUTS[request.param]}
    env = faulty_plugin.install(folder / "plugins")
    with (
        Prometheus(folder / "prometheus", list(addresses.values())) as prometheus,
        Relay(folder / "relay", LIMITS_LIFTED) as relay,
        Home(folder / "home", relay.url, SETTINGS) as home,
    ):

        def start():
            starting = [
                home.start(command, "--listen", address, env=env, ready=False)
                for command, address in addresses.items()
            ]
            return [process.wait_ready() for process in starting]

        def counted(name):
            return sum(process.metric(name) for process in processes)

        # This page changes with the log. It is read at each start, and then only half-hourly.
        home.configure({"relay.heartbeat_url": f"{relay.url}/health"})
        controls = StateFolder(home.state)
        controls.create()
        controls.set_paused(True)  # so that the keep-alive task comes after the first scrape
        processes = start()
        prometheus.await_scrape()
        controls.set_paused(False)
        wait_until(lambda: relay.events(50), "the keep-alive task")

        newcomers = mixed_traffic(relay)
        expected = {"announcements_total": 7, "trust_votes_total": 4, "hints_total": 2}
        wait_until(lambda: {n: counted(n) for n in expected} == expected, expected, 60)
        wait_until(lambda: counted("plugin_failures_total"), "the plug-in to fail", 60)
        prometheus.await_scrape()

        for process in processes:
            process.stop()
        processes = start()
        wait_until(lambda: counted("heartbeat_changes_total") == len(processes), "the heartbeat")
        at = prometheus.await_scrape()
        yield Scene(relay, home, prometheus, list(addresses.values()), newcomers, at)


def test_every_query_of_every_panel_returns_data(scene):
    without_data = [
        (panel["title"], target["expr"])
        for panel in panels()
        for target in panel["targets"]
        if not any(map(math.isfinite, scene.prometheus.read(target, scene.at).values()))
    ]
    assert without_data == []


def test_the_headline_figures_match_the_relays_ledger_after_a_restart(scene):
    relay, issuer = scene.relay, scene.relay.credit(scene.home.issuer)
    paid = [newcomer for newcomer in scene.newcomers if relay.balance(newcomer.id) == 9]
    reserved = sum(len(newcomer.tasks()) for newcomer in scene.newcomers)

    assert scene.figure("Newcomers paid") == len(paid) == 4
    assert scene.figure("Share paid") == pytest.approx(len(paid) / len(scene.newcomers))
    for instance in (".+", *scene.instances):
        assert scene.figure("Credit supply", instance) == -issuer["balance"] == 40
        assert scene.figure("Locked credit", instance) == issuer["locked"] == 30
        assert scene.figure("Treasury", instance) == relay.balance(TREASURY) == 6
    assert scene.figure("Supply ceiling used") == pytest.approx(70 / 1000)
    assert scene.figure("Tasks left this hour") == 300 - reserved == 292
    assert scene.figure("Tasks left this day") == 1000 - reserved
    assert (scene.figure("In line for a task"), scene.figure("Awaiting a verdict")) == (0, 1)


def test_the_panels_show_what_happened_and_count_nothing_twice(scene):
    # To a requester that runs apart, the Verifier is one more agent.
    verifier = {"other_capability": 1} if len(scene.instances) == 2 else {}
    funnel = {"seen": 8 + len(verifier), "eligible": 6, "issued": 6, "answered": 5, "paid": 4}
    assert list(scene.panel("Funnel").items()) == list(funnel.items())
    not_served = {"near_miss": 1, "no_declaration": 1} | verifier
    assert scene.above_zero("Agents not being served") == not_served
    assert scene.above_zero("Why newcomers' tasks failed") == {"check_failed": 1, "wrong_payee": 1}
    assert scene.panel("Newcomers in the past hour") == about(
        {"became eligible": 6, "got a first task": 6, "were paid": 4}
    )
    assert scene.above_zero("Spoiled tasks in 15 minutes") == about(
        {"wrong_payee": 1, "issued again": 1}
    )
    assert scene.above_zero("Verdicts in the past hour") == about(
        {"issuer: passed": 4, "issuer: failed": 2, "open: passed": 1}
    )
    assert scene.figure("Open tasks held by the overdraft") == 1
    assert scene.above_zero("Hints in the past hour") == about({"near_miss": 1, "not_your_task": 1})
    assert scene.figure("Keep-alive tasks in the past day") == about(1)
    assert scene.figure("Trust votes in the past hour") == about(len(scene.relay.events(6)))
    assert scene.figure("Heartbeat changes") == 1
    assert scene.figure("Plug-in failures") >= 1
    # Ten minutes is the window that stands in for Grafana's.
    assert 10 * scene.panel("Events read")["kind 53"] == about(len(scene.relay.events(53)))
    assert scene.panel("Up") == scene.panel("Ready") == dict.fromkeys(scene.instances, 1)


def test_every_name_and_label_value_in_a_rule_or_a_panel_is_exported(scene):
    expressions = [rule["expr"] for rule in alerts().values()]
    expressions += [target["expr"] for panel in panels() for target in panel["targets"]]
    selectors = set()
    for name, matchers in re.findall(r"(anp2_seeds_\w+)(\{.*?\})?", " ".join(expressions)):
        selectors.add(name)
        for label, values in re.findall(r'(\w+)=~?"([\w|]+)"', matchers):
            selectors |= {f'{name}{{{label}="{value}"}}' for value in values.split("|")}

    assert 'anp2_seeds_verdicts_total{reason="disputed"}' in selectors
    assert [s for s in sorted(selectors) if not scene.prometheus.query(s, scene.at)] == []


def test_the_rules_evaluate_on_real_series_and_the_instance_menu_lists_each_process(scene):
    rules = [rule for group in scene.prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["name"]: rule["health"] for rule in rules} == dict.fromkeys(alerts(), "ok")
    listed = scene.prometheus.api("label/instance/values", **{"match[]": "anp2_seeds_build_info"})
    assert listed == sorted(scene.instances)
