"""A real Prometheus scrapes the real services under mixed traffic, and answers every panel.

It watches two relays. On one the services run apart, and its targets have no `relay` label. On the
other they run together, as a leader and a standby.
"""

import math
import re
import shutil
import signal
from contextlib import ExitStack

import pytest
from attrs import define, field, frozen

from seeds.domain.reasons import AGENT_REASONS, TASK_REASONS, VERDICT_REASONS, HintCause, Notice
from seeds.store.key_files import create_key
from tests.monitoring import faulty_plugin
from tests.monitoring.leases import lease_server
from tests.monitoring.prometheus import Prometheus, alerts, dashboard, marks, panels
from tests.support.agents import DEMO, Actor
from tests.support.relay import LIMITS_LIFTED, TREASURY, Relay, free_port
from tests.support.services import QUIET, Home
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

SETTINGS = QUIET | {
    "capabilities": [DEMO, faulty_plugin.name],
    "requester.max_supply": 1000,
    "verifier.trust_votes": True,
}
APART, REPLICAS = "", "replicas"
COMMANDS = {APART: ["requester", "verifier"], REPLICAS: ["run", "run"]}
LATECOMERS = 18
"""After six newcomers, so that the last three are a crowd."""
on_each_relay = pytest.mark.parametrize("relay", COMMANDS, ids=["apart", "replicas"])


def about(count):
    """`increase` extrapolates a little. Counting anything twice would be far outside this."""
    return pytest.approx(count, rel=0.3)


@define
class Deployment:
    """One relay, and its two processes."""

    commands: list[str]
    addresses: list[str] = field(factory=lambda: [f"127.0.0.1:{free_port()}" for _ in range(2)])
    relay: Relay = None
    env: dict = None
    homes: list[Home] = field(factory=list)
    processes: dict = field(factory=dict)
    newcomers: list[Actor] = field(factory=list)

    def prepare(self, folder, stack, settings):
        self.relay = stack.enter_context(Relay(folder / "relay", LIMITS_LIFTED))
        self.env = faulty_plugin.install(folder / "plugins")
        self.env |= stack.enter_context(lease_server(folder / "kubeconfig"))
        # This page changes with the log. It is read at each start, and then only half-hourly.
        settings = SETTINGS | settings | {"relay.heartbeat_url": f"{self.relay.url}/health"}
        (folder / "keys").mkdir()
        for service in ("requester", "verifier"):
            create_key(folder / "keys" / f"{service}.key")
        for number in range(2):
            home = stack.enter_context(Home(folder / f"home-{number}", self.relay.url, settings))
            shutil.copytree(folder / "keys", home.state)
            self.homes.append(home)

    def start(self, number):
        home, listen = self.homes[number], ("--listen", self.addresses[number])
        process = home.start(self.commands[number], *listen, env=self.env, ready=False)
        self.processes[number] = process
        return process

    def reload(self, number, settings):
        self.homes[number].configure(settings)
        self.processes[number].popen.send_signal(signal.SIGHUP)

    def await_counts(self, **expected):
        def counts():
            samples = [s for process in self.processes.values() for s in process.samples()]
            return {
                n: sum(s.value for s in samples if s.name == f"anp2_seeds_{n}") for n in expected
            }

        wait_until(lambda: counts() == expected, expected, 60)


@frozen
class Scene:
    prometheus: Prometheus
    deployments: dict[str, Deployment]
    since: float
    at: float

    def panel(self, title, **menus):
        targets = next(panel["targets"] for panel in panels() if panel["title"] == title)
        reads = [self.prometheus.read(target, self.at, **menus) for target in targets]
        return {legend: value for read in reads for legend, value in read.items()}

    def figure(self, title, **menus):
        (value,) = self.panel(title, **menus).values()
        return value

    def above_zero(self, title, **menus):
        return {legend: value for legend, value in self.panel(title, **menus).items() if value}

    def marked(self, name, **menus):
        mark = next(mark for mark in marks() if mark["name"] == name)
        return self.prometheus.read_mark(mark, self.since, self.at, **menus)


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


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    deployments = {label: Deployment(commands) for label, commands in COMMANDS.items()}
    both = apart, replicas = deployments.values()
    with ExitStack() as stack:
        targets = {label: each.addresses for label, each in deployments.items()}
        prometheus = stack.enter_context(Prometheus(folder / "prometheus", targets))
        apart.prepare(folder / "apart", stack, {})
        replicas.prepare(folder / "replicas", stack, {"standby.lease": "seeds"})
        starting = [apart.start(0), apart.start(1), replicas.start(0)]
        wait_until(lambda: starting[-1].metric("leader"), "a leader", 60)
        for process in (*starting, replicas.start(1)):
            process.wait_ready()
        since = prometheus.await_scrape()

        for each in both:
            for number in each.processes:  # so that the keep-alive task follows the first scrape
                each.reload(number, {"requester.keepalive": True})
            wait_until(lambda each=each: each.relay.events(50), "the keep-alive task")
            each.newcomers = mixed_traffic(each.relay)
        for each in both:
            each.await_counts(announcements_total=7, trust_votes_total=4, hints_total=3)
        assert replicas.homes[1].cli("pause").returncode == 0
        replicas.await_counts(paused=2)
        for _ in range(LATECOMERS):
            Actor(replicas.relay).join()
        replicas.await_counts(signups_total=6 + LATECOMERS)
        prometheus.await_scrape()

        for each in both:
            each.processes[0].stop()
        wait_until(lambda: replicas.processes[1].metric("leader"), "the failover", 60)
        for process in [each.start(0) for each in both]:
            process.wait_ready()
        apart.reload(1, {"requester.reward": "ten"})
        apart.await_counts(heartbeat_changes_total=1, last_reload_failed=1)
        replicas.await_counts(heartbeat_changes_total=1)
        prometheus.await_scrape()  # and once more, so that the rules have seen this one
        yield Scene(prometheus, deployments, since, prometheus.await_scrape())


@on_each_relay
def test_every_query_of_every_panel_returns_data(scene, relay):
    without_data = [
        (panel["title"], target["expr"])
        for panel in panels()
        for target in panel["targets"]
        if not any(
            map(math.isfinite, scene.prometheus.read(target, scene.at, relay=relay).values())
        )
    ]
    assert without_data == []


@on_each_relay
def test_the_headline_figures_match_the_relays_ledger_after_a_restart(scene, relay):
    def figure(title, **menus):
        return scene.figure(title, relay=relay, **menus)

    here = scene.deployments[relay]
    issuer = here.relay.credit(here.homes[0].issuer)
    paid = [newcomer for newcomer in here.newcomers if here.relay.balance(newcomer.id) == 9]
    reserved = sum(len(newcomer.tasks()) for newcomer in here.newcomers)

    assert figure("Newcomers paid") == len(paid) == 4
    assert figure("Share paid") == pytest.approx(len(paid) / len(here.newcomers))
    for instance in (".*", *here.addresses):
        assert figure("Credit supply", instance=instance) == -issuer["balance"] == 40
        assert figure("Locked credit", instance=instance) == issuer["locked"] == 30
        assert figure("Treasury", instance=instance) == here.relay.balance(TREASURY) == 6
    assert figure("Supply ceiling used") == pytest.approx(70 / 1000)
    assert figure("Tasks left this hour") == 300 - reserved == 292
    assert figure("Tasks left this day") == 1000 - reserved
    assert figure("Awaiting a verdict") == 1


@on_each_relay
def test_the_panels_show_what_happened_and_count_nothing_twice(scene, relay):
    def shown(title):
        return scene.above_zero(title, relay=relay)

    here, late = scene.deployments[relay], LATECOMERS if relay == REPLICAS else 0
    # To a requester that runs apart, the Verifier is one more agent.
    verifier = {"other_capability": 1} if relay == APART else {}
    funnel = {
        "seen": 8 + len(verifier) + late,
        "eligible": 6 + late,
        "issued": 6,
        "answered": 5,
        "paid": 4,
    }
    assert list(scene.panel("Funnel", relay=relay).items()) == [*funnel.items(), ("returned", 0)]
    assert shown("Agents not being served") == {"near_miss": 1, "no_declaration": 1} | verifier
    assert shown("Why newcomers' tasks failed") == {"check_failed": 1, "wrong_payee": 1}
    assert shown("Newcomers in the past hour") == about(
        {"became eligible": 6 + late, "got a first task": 6, "were paid": 4}
    )
    assert shown("Tasks stolen in the past hour") == about({"tasks": 1})
    assert shown("Spoiled tasks in 15 minutes") == about({"wrong_payee": 1, "issued again": 1})
    assert shown("Verdicts in the past hour") == about(
        {"issuer: passed": 4, "issuer: failed": 2, "open: passed": 1}
    )
    assert shown("Tasks left without a verdict") == {"overdraft": 1}
    assert shown("Hints in the past hour") == about(
        {"near_miss": 1, "not_your_task": 1, "task_stolen": 1}
    )
    assert shown("Keep-alive tasks in the past day") == about({"tasks": 1})
    assert shown("Trust votes in the past hour") == about({"votes": len(here.relay.events(6))})
    assert scene.figure("Heartbeat changes", relay=relay) == 1
    assert scene.figure("Plug-in failures", relay=relay) >= 1
    # Ten minutes is the window that stands in for Grafana's.
    assert 10 * shown("Events read")["kind 53"] == about(len(here.relay.events(53)))
    assert shown("Up") == shown("Ready") == dict.fromkeys(here.addresses, 1)


def test_all_relays_add_up_and_their_limits_do_not(scene):
    titles = ("Newcomers paid", "Credit supply", "Awaiting a verdict", "Tasks left this hour")
    assert [scene.figure(title) for title in titles] == [8, 80, 2, 292]
    assert scene.figure("Supply ceiling used") == pytest.approx(70 / 1000)


def test_a_crowd_is_shown_apart_from_other_arrivals(scene):
    assert scene.figure("In line for a task") == LATECOMERS
    assert scene.figure("Of those, in a crowd") == 3
    assert scene.panel("The line for tasks") == {"in a crowd": 3, "others": LATECOMERS - 3}
    sign_ups = scene.panel("Sign-ups in 10 minutes", relay=REPLICAS)
    assert (sign_ups["in a crowd"], sign_ups["others"]) == about((3, 21))


def test_every_reason_has_its_line_or_bar(scene):
    def legends(*titles):
        return {legend for title in titles for legend in scene.panel(title)}

    agents = legends("Newcomers waiting", "Agents not being served", "Funnel")
    assert set(AGENT_REASONS) - agents == {"ours"}
    for title in ("Why newcomers' tasks failed", "Why open tasks failed"):
        assert set(VERDICT_REASONS) - legends(title) == {"check_passed"}
    assert legends("Hints in the past hour") == {*HintCause, *Notice}
    counts = scene.deployments[REPLICAS].processes[1].status()["services"]["verifier"]["reasons"]
    standing = {reason: counts[reason] for reason in TASK_REASONS if counts[reason]}
    assert scene.panel("Where all tasks stand", relay=REPLICAS) == standing


def test_the_dashboards_say_what_is_firing_and_a_standby_adds_nothing(scene):
    firing = {"SeedsReloadFailed": 1, "SeedsWorkBlocked": 1, "SeedsWorkBlocked replicas": 1}
    assert scene.panel("Firing alerts") == firing
    assert scene.panel("Firing alerts", relay=REPLICAS) == {"SeedsWorkBlocked replicas": 1}


def test_the_dashboards_say_what_changed(scene):
    (requester, verifier), (first, second) = (d.addresses for d in scene.deployments.values())
    starts = {title: len(set(times)) for title, times in scene.marked("Restarts").items()}
    assert starts == {
        f"{instance} started": count
        for instance, count in ((requester, 2), (verifier, 1), (first, 2), (second, 1))
    }
    assert scene.since < max(scene.marked("Restarts")[f"{first} started"]) / 1000 < scene.at
    assert scene.marked("Reloads", relay=APART).keys() == {
        f"{requester}: reload applied",
        f"{verifier}: reload applied",
        f"{verifier}: reload failed",
    }
    assert [bool(scene.marked("Pauses", relay=relay)) for relay in COMMANDS] == [False, True]
    assert scene.marked("Leader changes", relay=REPLICAS)[f"{second} leads"] == [1]
    assert scene.marked("Leader changes", relay=APART) == {}
    assert scene.panel("Role", relay=REPLICAS) == {first: 0, second: 1}
    assert scene.figure("Orders") == 1


def test_every_name_and_label_value_in_a_rule_or_a_panel_is_exported(scene):
    expressions = [rule["expr"] for rule in alerts().values()]
    expressions += [target["expr"] for panel in panels() for target in panel["targets"]]
    expressions += [mark["expr"] for mark in marks()]
    selectors = set()
    for name, matchers in re.findall(r"(anp2_seeds_\w+)(\{.*?\})?", " ".join(expressions)):
        selectors.add(name)
        for label, values in re.findall(r'(\w+)=~?"([\w|]+)"', matchers):
            selectors |= {f'{name}{{{label}="{value}"}}' for value in values.split("|")}

    assert 'anp2_seeds_verdicts_total{reason="disputed"}' in selectors
    assert [s for s in sorted(selectors) if not scene.prometheus.query(s, scene.at)] == []


def test_the_rules_evaluate_on_real_series_and_the_menus_list_each_relay_and_process(scene):
    rules = [rule for group in scene.prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["name"]: rule["health"] for rule in rules} == dict.fromkeys(alerts(), "ok")

    def listed(menu):
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", menu["query"]).groups()
        match = {"match[]": selector.replace("$relay", REPLICAS)}
        return scene.prometheus.api(f"label/{label}/values", **match)

    _, relays, instances = dashboard("health")["templating"]["list"]
    assert listed(relays) == [REPLICAS]
    assert listed(instances) == sorted(scene.deployments[REPLICAS].addresses)
