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
from attrs import define, evolve, field, frozen

from dashboards.queries import DOWN
from seeds.app.status import ProcessState
from seeds.core.store.key_files import create_key
from tests.app.monitoring import faulty_plugin
from tests.app.monitoring.leases import lease_server
from tests.app.monitoring.prometheus import JOB, Prometheus, alerts, dashboard, marks, panels
from tests.support.agents import DEMO, Actor
from tests.support.jobs import Worker, phrases, write_jobs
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
JOBS = [(*phrases(1), DEMO), ("An ode", "poetry"), ("A sonnet", "poetry")]
LATECOMERS = 18
"""This many join after six newcomers, so that the last three are a crowd."""
on_each_relay = pytest.mark.parametrize("relay", COMMANDS, ids=["apart", "replicas"])


@define
class Deployment:
    """Holds one relay and its two processes."""

    commands: list[str]
    addresses: list[str] = field(factory=lambda: [f"127.0.0.1:{free_port()}" for _ in range(2)])
    relay: Relay = None
    env: dict = None
    homes: list[Home] = field(factory=list)
    processes: dict = field(factory=dict)
    newcomers: list[Actor] = field(factory=list)
    balances: dict = None
    """Holds the relay's ledger, as it stood before the outages."""

    def accounts(self):
        return {TREASURY, *(e["agent_id"] for kind in (0, 50) for e in self.relay.events(kind))}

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
            write_jobs(home, JOBS, ("text", "capability"))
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
    later: dict[str, float]
    """Gives a moment in each outage that follows `at`."""

    def during(self, outage):
        return evolve(self, at=self.later[outage])

    def word(self, title, **menus):
        (mapping,) = self._find(title)["fieldConfig"]["defaults"]["mappings"]
        return mapping["options"][str(int(self.figure(title, **menus)))]["text"]

    def panel(self, title, **menus):
        targets = self._find(title)["targets"]
        reads = [self.prometheus.read(target, self.at, **menus) for target in targets]
        return {legend: value for read in reads for legend, value in read.items()}

    def figure(self, title, **menus):
        (value,) = self.panel(title, **menus).values()
        return value

    def _find(self, title):
        return next(panel for panel in panels() if panel["title"] == title)

    def marked(self, name, **menus):
        mark = next(mark for mark in marks() if mark["name"] == name)
        return self.prometheus.read_mark(mark, self.since, self.at, **menus)


def mixed_traffic(relay):
    """Return six newcomers, of whom four are paid and one does a job, as others slip and trade."""
    newcomers = prompt, second, wrong_at_first, robbed, silent, unlucky = [
        Worker(relay) for _ in range(6)
    ]
    prompt.earn()
    prompt.answer(prompt.await_offer())
    second.earn()
    wrong_at_first.result(wrong_at_first.join().await_task()["id"], "")
    wrong_at_first.answer(wrong_at_first.await_task(2))
    Actor(relay).answer(robbed.join().await_task())
    wait_until(lambda: relay.events(2, tag=("p", robbed.id)), "the notice of the theft")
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
            each.await_counts(announcements_total=8, trust_votes_total=4, hints_total=4)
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
        at, later = prometheus.await_scrape(), {}
        for each in both:
            each.balances = {key: each.relay.credit(key) for key in each.accounts()}

        apart.processes[1].kill()
        later["verifier"] = prometheus.await_scrape(down=1)
        replicas.relay.kill()
        wait_until(lambda: not replicas.processes[1].is_ready(), "the relay to be missed", 60)
        later["relay"] = prometheus.await_scrape(down=1)
        for process in (apart.processes[0], *replicas.processes.values()):
            process.kill()
        later["services"] = prometheus.await_scrape(down=4)
        yield Scene(prometheus, deployments, since, at, later)


@on_each_relay
def test_every_panel_has_data_unless_it_shows_only_trouble_that_has_not_happened(scene, relay):
    empty = {
        panel["title"]
        for panel in panels()
        if not any(map(math.isfinite, scene.panel(panel["title"], relay=relay).values()))
    }
    assert empty <= {
        *("Relay errors", "Trouble with the live feed", "Outbox", "Not working"),
        *("Unanswered purchases", "Needs you"),
    }


@on_each_relay
def test_the_headlines_match_the_relays_ledger_after_a_restart(scene, relay):
    def shown(title):
        return scene.panel(title, relay=relay)

    def figure(title):
        return scene.figure(title, relay=relay)

    here, late = scene.deployments[relay], LATECOMERS if relay == REPLICAS else 0
    issuer = here.balances[here.homes[0].issuer]
    earned = [here.balances[agent.id]["balance"] for agent in here.newcomers]
    debts = [-each["balance"] for each in here.balances.values() if each is not issuer]

    assert figure("Newcomers joined") == len(here.newcomers) + late
    assert earned == [18, 9, 9, 9, 0, 0]
    assert figure("Newcomers paid") == 4
    assert figure("Newcomers lost") == figure("Came back") == 0
    assert figure("Credit traded") == figure("Debt") == sum(d for d in debts if d > 0) == 20
    assert shown("Traders") == {"buyers": 1, "sellers": 1}
    assert shown("Jobs, in all") == {"done": 1, "to do": 2}
    assert shown("Credit") == {
        "supply": -issuer["balance"],
        "locked": issuer["locked"],
        "treasury": here.balances[TREASURY]["balance"],
    }
    assert figure("Days of supply left") == (1000 - 50 - 30) // 50
    assert scene.since - 1 < figure("Last payment") / 1000 < scene.at
    assert shown("Budget used") == {"hour": 8 / 300, "day": 8 / 1000}


@on_each_relay
def test_the_panels_say_what_happened_and_leave_out_zeros(scene, relay):
    def shown(title):
        return scene.panel(title, relay=relay)

    late = LATECOMERS if relay == REPLICAS else 0
    others = {"waiting out the pause": late} if late else {}
    assert shown("Why others are not paid") == others | {
        "awaiting an answer": 1,
        "awaiting a verdict": 1,
        "with a misspelt capability": 1,
        "without a capability": 1,
    }
    funnel = {"seen": 8 + late, "eligible": 6 + late, "issued": 6, "answered": 5, "paid": 4}
    assert list(shown("Funnel").items()) == [*funnel.items()]
    assert shown("Newcomers in the past day") == {"joined": 6 + late, "paid": 4}
    crowd = {"in line, in a crowd": 3} if late else {}
    assert shown("Crowds and thieves") == {"tasks stolen in the past day": 1} | crowd
    assert shown("Answered, and not paid").keys() == {"beyond the buyer's overdraft"}
    assert shown("Credit issued and traded, per day") == {"issued": 50, "traded": 20}
    # The replicas' relay is paused, and that is no stall.
    assert shown("Needs you") == ({} if late else {"jobs stalled: nobody offers that work": 2})
    problems = shown("Problems")
    assert problems.items() >= shown("Needs you").items()
    assert problems.keys() >= {"restarts", "plug-in failures", "blocked tasks"}
    assert ("settings or jobs refused" in problems) == (relay == APART)
    assert not problems.keys() & {"processes down", "duplicate instance", "decision failures"}


def test_counts_add_up_over_relays_and_states_show_the_worst(scene):
    titles = ("Newcomers paid", "Credit traded", "Days of supply left")
    assert [scene.figure(title) for title in titles] == [8, 40, 18]
    statuses = [scene.word("Status", relay=relay) for relay in (APART, REPLICAS, ".*")]
    assert statuses == ["Paying", "Paused", "Paused"]
    assert scene.word("Status", job="another job") == "Down"


def test_a_verifier_that_dies_apart_is_down_and_its_answers_are_seen_waiting(scene):
    outage, (requester, verifier) = scene.during("verifier"), scene.deployments[APART].addresses
    assert [outage.word("Status", relay=relay) for relay in COMMANDS] == ["Down", "Paused"]
    assert outage.panel("Services", relay=APART) == {"requester": 0, "verifier": DOWN}
    assert outage.panel("Processes", relay=APART) == {requester: 0, verifier: DOWN}
    assert outage.figure("Longest wait", relay=APART) > 5


def test_a_dead_relay_and_dead_services_are_told_apart(scene):
    assert scene.during("relay").word("Status", relay=REPLICAS) == "Relay unreachable"
    assert "SeedsDown" in scene.during("relay").panel("Alerts")
    outage = scene.during("services")
    assert outage.word("Status") == "Down"
    assert [*outage.panel("Processes").values()] == [DOWN] * 4
    assert outage.panel("Newcomers paid") == outage.panel("Longest wait") == {}
    assert outage.figure("Last payment") == scene.figure("Last payment")


def test_the_dashboards_say_what_is_firing_and_a_standby_adds_nothing(scene):
    blocked = {"SeedsWorkBlocked replicas", "SeedsLongPause replicas"}
    apart = {"SeedsReloadFailed", "SeedsWorkBlocked", "SeedsJobsStalled"}
    assert scene.panel("Alerts").keys() == apart | blocked
    assert scene.panel("Alerts", relay=REPLICAS).keys() == blocked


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
    roles = scene.panel("Processes", relay=REPLICAS)
    assert roles[f"{REPLICAS} {first}"] == ProcessState.STANDING_BY.number
    assert roles[f"{REPLICAS} {second}"] == ProcessState.PAUSED.number
    assert scene.panel("Services", relay=REPLICAS) == {
        f"{REPLICAS} requester": ProcessState.PAUSED.number,
        f"{REPLICAS} verifier": ProcessState.PAYING.number,
    }


def test_every_name_and_label_value_in_a_rule_or_a_panel_is_exported(scene):
    expressions = [rule["expr"] for rule in alerts().values()]
    expressions += [target["expr"] for panel in panels() for target in panel["targets"]]
    expressions += [mark["expr"] for mark in marks()]
    selectors = set()
    for name, matchers in re.findall(r"(anp2_seeds_\w+)(\{.*?\})?", " ".join(expressions)):
        selectors.add(name)
        for label, values in re.findall(r'(\w+)=~?"([\w|]+)"', matchers):
            label = "exported_service" if label == "service" else label
            selectors |= {f'{name}{{{label}="{value}"}}' for value in values.split("|")}

    assert 'anp2_seeds_verdicts_total{reason="disputed"}' in selectors
    assert [s for s in sorted(selectors) if not scene.prometheus.query(s, scene.at)] == []


def test_the_rules_evaluate_on_real_series_and_the_menus_list_each_job_and_relay(scene):
    rules = [rule for group in scene.prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["name"]: rule["health"] for rule in rules} == dict.fromkeys(alerts(), "ok")

    def listed(menu):
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", menu["query"]).groups()
        match = {"match[]": selector.replace("$job", JOB)}
        return scene.prometheus.api(f"label/{label}/values", **match)

    _, jobs, relays = dashboard("health")["templating"]["list"]
    assert listed(relays) == [REPLICAS]
    assert listed(jobs) == [JOB]
