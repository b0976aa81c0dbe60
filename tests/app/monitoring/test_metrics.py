"""What `/metrics` exports, read straight from the real services."""

import math
import re

import pytest
import trio
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from seeds.app import statistics
from seeds.app.endpoints import Pages
from seeds.app.wiring import open_node
from seeds.core.domain.policy import Service
from seeds.settings.loading import load
from seeds.settings.table import Settings
from tests.app.monitoring.prometheus import promtool
from tests.support.agents import Actor
from tests.support.relay import TREASURY
from tests.support.tools import ROOT
from tests.support.waiting import wait_until

OF_THE_LOG = ("_credits", "_agents", "_tasks")
"""The endings of the gauges that depend on nothing but the log and the settings."""


def metrics_of(node):
    return Pages(node.reader.metrics.registry, node.status, node.problems, node.explain)


def series_of(process):
    return {(s.name, *sorted(s.labels.items())): s.value for s in process.samples()}


def log_gauges(process):
    return {key: value for key, value in series_of(process).items() if key[0].endswith(OF_THE_LOG)}


def ledger_gauges(process):
    return [process.metric(f"{name}_credits") for name in ("supply", "locked", "treasury")]


def relays_ledger(relay, issuer):
    account = relay.credit(issuer)
    return [-account["balance"], account["locked"], relay.balance(TREASURY)]


def exported(registry):
    """Return each metric's type and label names, by the name that a query uses."""
    found = {}
    for family in text_string_to_metric_families(generate_latest(registry).decode()):
        name = f"{family.name}_total" if family.type == "counter" else family.name
        labels = {label for sample in family.samples for label in sample.labels} - {"le"}
        found[name] = (family.type, labels)
    return found


def documented_metrics(services):
    """Return the type and labels that the docs give for each metric of a process."""
    found = {}
    for section in (ROOT / "docs/metrics.md").read_text().split("\n### ")[1:]:
        intro = section.partition("|")[0]
        only_in = next((service for service in Service if service in intro), None)
        for names, labels in re.findall(r"^\| ([^|]+)\|(.*?)\|", section, re.M):
            if names.strip() in ("Gauge", "Counter", "Histogram"):
                kind = names.strip().lower()
            for name in re.findall(r"`(\w+)`", names) if only_in in (None, *services) else ():
                found[f"anp2_seeds_{name}"] = (kind, set(re.findall(r"`(\w+)`", labels)))
    return found


@pytest.mark.parametrize("services", [list(Service), [Service.REQUESTER], [Service.VERIFIER]])
async def test_the_docs_list_exactly_the_metrics_with_their_types_and_labels(services, tmp_path):
    async with open_node(lambda: Settings(state_dir=tmp_path), services) as node:  # never run
        found = exported(metrics_of(node))
    ours = {name: metric for name, metric in found.items() if "_process_" not in name}
    assert documented_metrics(services) == ours


def test_every_series_is_well_formed_exists_from_the_start_and_agents_add_none(relay, home):
    relay.kill()
    services = home.start(ready=False)
    at_start = series_of(services)
    # The process has been trying to reach the relay, and has done nothing else.
    counts = {
        key: value
        for key, value in at_start.items()
        if key[0].endswith(("_total", "_count", "_agents", "_tasks", "_credits"))
        and not re.search("process_|relay_|limit|max_supply", key[0])
    }
    assert set(counts.values()) == {0}

    relay.start()
    services.wait_ready()
    for number in range(10):
        Actor(relay).earn()
        Actor(relay).join(f"some.capability.{number}")
        Actor(relay).publish(100 + number, "a kind that we do not read")
        Actor(relay).result(Actor(relay).request().id, "")
    wait_until(lambda: services.metric("announcements_total") == 20, "every announcement")
    assert series_of(services).keys() == at_start.keys()
    assert promtool("check", "metrics", stdin=services.get("/metrics").text) == (0, "")


def test_gauges_are_right_after_a_restart_with_the_mirror_and_without_it(relay, home):
    home.configure({"requester.tasks_per_hour": 3})
    services = home.start()
    Actor(relay).earn()
    Actor(relay).earn()
    Actor(relay).join().await_task()
    Actor(relay).join()
    wait_until(lambda: services.metric("agents", reason="hourly_budget") == 1, "a line")
    wait_until(lambda: services.metric("tasks", reason="paid") == 2, "both announcements")
    before = log_gauges(services)

    for is_lost in (False, True):
        services.kill()
        for path in home.state.glob("*.db*") if is_lost else ():
            path.unlink()
        services = home.start()
        assert log_gauges(services) == before
        assert ledger_gauges(services) == relays_ledger(relay, home.issuer) == [20, 10, 2]
        assert services.metric("budget_used_tasks", window="day") == 3
        assert services.metric("oldest_waiting_seconds", service="requester") > 0
        assert services.metric("tasks_issued_total") == services.metric("signups_total") == 0


def test_gauges_follow_the_ledger_when_another_verifier_settles_first(relay, home):
    requester = home.start("requester")
    newcomer, stranger = Actor(relay), Actor(relay)
    task = newcomer.join().await_task()
    newcomer.answer(task)
    wait_until(lambda: requester.metric("agents", reason="awaiting_verdict"), "the answer")
    assert ledger_gauges(requester) == relays_ledger(relay, home.issuer) == [0, 10, 0]

    stranger.verdict(task["id"], "passed")
    wait_until(lambda: requester.metric("funnel_agents", stage="paid") == 1, "the payment")
    assert ledger_gauges(requester) == relays_ledger(relay, home.issuer) == [10, 0, 1]

    verifier = home.start("verifier")
    Actor(relay).earn()
    wait_until(lambda: requester.metric("funnel_agents", stage="paid") == 2, "the next payment")
    wait_until(lambda: verifier.metric("tasks", reason="paid") == 2, "both payments")
    for process in (requester, verifier):
        assert ledger_gauges(process) == relays_ledger(relay, home.issuer) == [20, 0, 2]
    assert requester.metric("time_to_first_credit_seconds_count") == 2


@pytest.mark.parametrize("payer", ["a stranger", "the treasury"])
def test_a_balance_too_large_for_a_float_breaks_no_page(relay, home, payer):
    treasury, sign = Actor(relay), 1 if payer == "a stranger" else -1
    home.configure({"relay.treasury": treasury.id})
    services = home.start()
    task = (Actor(relay) if payer == "a stranger" else treasury).request(10**400)
    Actor(relay).result(task.id, "hello")
    Actor(relay).verdict(task.id, "passed")

    assert wait_until(lambda: services.metric("treasury_credits")) == sign * math.inf
    assert services.status()["credit"]["treasury"] == sign * 10**300


async def test_a_scrape_takes_no_more_database_work_on_a_longer_log(relay, home, monkeypatch):
    monkeypatch.setattr(statistics, "SHORT_LOG", 0)
    issuer, verifier = Actor(bits=0), Actor()
    home.configure({"requester.former_ids": [issuer.id], "requester.hints": False})

    def settled_newcomer():
        newcomer = Actor(bits=0)
        task = issuer.request(tags=[("bootstrap_for", newcomer.id)])
        answer, verdict = newcomer.result(task.id, "hello"), verifier.verdict(task.id, "passed")
        return [newcomer.profile(), newcomer.declare(), task, answer, verdict]

    async def steps_of_a_scrape(newcomers):
        async with open_node(lambda: load(home.config, {}, {}), [Service.REQUESTER]) as node:
            with trio.fail_after(120):
                await node.reader.follower.catch_up()
            assert node.status().issuance.funnel["paid"] == newcomers
            steps = []
            node.reader.mirror.db._connection.set_progress_handler(lambda: steps.append(1), 1)
            generate_latest(metrics_of(node))
            return len(steps)

    relay.load(settled_newcomer())
    on_a_short_log = await steps_of_a_scrape(1)
    relay.load(event for _ in range(300) for event in settled_newcomer())
    assert 0 < await steps_of_a_scrape(301) < 2 * on_a_short_log
