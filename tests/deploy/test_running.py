"""Each deployment's own command line, environment and settings, run against the real relay."""

import json
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.deploy.deployments import COMPOSE, read_pod, read_yaml
from tests.deploy.sandbox import installed
from tests.support.agents import DEMO, Actor
from tests.support.services import Process, clean_env
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

WAYS = {
    "systemd together": lambda site: [site.unit("anp2-seeds.service")],
    "systemd apart": lambda site: [
        site.unit("anp2-seeds-requester.service"),
        site.unit("anp2-seeds-verifier.service"),
    ],
    "compose": lambda site: [site.container()],
    "kubernetes": lambda site: [site.pod("requester"), site.pod("verifier")],
}
APART = ("systemd apart", "kubernetes")


def deploy(site, way):
    if way in APART:
        site.name_the_issuer()
    return WAYS[way](site)


def start(sandboxes):
    return [process.wait_ready() for process in [sandbox.start() for sandbox in sandboxes]]


def paid_newcomer(relay):
    newcomer = Actor(relay)
    task = newcomer.earn()
    wait_until(lambda: relay.announcements(task["id"]), "the announcement")
    return newcomer


def waiting_newcomer(relay):
    newcomer = Actor(relay).join()
    newcomer.await_task()
    return newcomer


def assert_each_was_paid_once(relay, newcomers):
    for newcomer in newcomers:
        (task,) = newcomer.tasks()
        assert wait_until(lambda task=task: relay.announcements(task["id"])) == ["release"]
        assert relay.verdicts(task["id"]) == ["passed"]
        assert relay.balance(newcomer.id) == 9


def hourly_budget(process):
    return process.status()["issuance"]["budget_limit"]["hour"]


@pytest.mark.parametrize("way", WAYS)
def test_it_pays_a_newcomer_within_its_sandbox_and_the_commands_reach_it(site, way):
    sandboxes = deploy(site, way)
    processes = start(sandboxes)
    newcomer = paid_newcomer(site.relay)

    assert_each_was_paid_once(site.relay, [newcomer])
    assert site.relay.balance(site.id_of("requester")) == -10
    assert [event["agent_id"] for event in site.relay.events(53)] == [site.id_of("verifier")]
    for sandbox in sandboxes:
        sandbox.assert_confined()
        assert len(list(sandbox.root.rglob("*.key"))) == (1 if way in APART else 2)

    for sandbox in sandboxes:
        for command in ("status", "doctor"):
            done = sandbox.execute(command)
            assert done.returncode == 0, done.stdout + done.stderr
    explained = json.loads(sandboxes[0].execute("explain", newcomer.id[:12], "--json").stdout)
    assert explained["reason"] == "paid"
    assert sandboxes[0].execute("pause").returncode == 0
    wait_until(lambda: processes[-1].logs("issuance is paused"), "the pause to reach the Verifier")
    assert [process.stop() for process in processes] == [0] * len(processes)


@pytest.mark.parametrize("way", WAYS)
def test_the_model_has_a_place_in_the_sandbox_and_reads_a_purchase(site, way, model_folder):
    *others, verifier = deploy(site, way)
    cache = Path(verifier.environment()["HF_HOME"], "hub")
    assert any(map(cache.is_relative_to, verifier.writable))
    cache.parent.mkdir(exist_ok=True)
    cache.symlink_to(model_folder.parents[2])  # This spares each case a download.
    start(others)
    verifier.start(HF_HUB_CACHE=str(cache)).wait_ready()

    buyer, seller = Actor(site.relay), Actor(site.relay)
    reward = {"amount": 10, "payment_method": "anp2_credit"}
    task = buyer.publish(50, {"cap": DEMO, "input": {"text": "Le chat dort."}, "reward": reward})
    seller.result(task.id, {"text": "The cat is sleeping."})
    wait_until(lambda: site.relay.balance(seller.id) == 9, "the payment", timeout=90)
    verifier.assert_confined()


@pytest.mark.parametrize("way", ["systemd together", "compose"])
def test_a_reload_applies_an_edit_and_a_bad_file_changes_nothing(offline_site, way):
    (sandbox,) = deploy(offline_site, way)
    process = sandbox.start()
    assert hourly_budget(process) == 300
    sandbox.edit_settings("[requester]", "[requester]\ntasks_per_hour = -1")
    refused = sandbox.reload()
    assert refused.returncode != 0
    assert "requester.tasks_per_hour" in refused.stdout + refused.stderr
    assert hourly_budget(process) == 300
    if way != "compose":  # there the command reads the file first, and stops
        assert process.metric("last_reload_failed") == 1

    sandbox.edit_settings("= -1", "= 7")
    applied = sandbox.reload()
    assert (applied.returncode, applied.stdout) == (0, "requester.tasks_per_hour: 300 -> 7\n")
    assert (hourly_budget(process), process.metric("last_reload_failed")) == (7, 0)


def test_reloading_one_of_two_units_on_a_host_reloads_both(offline_site):
    site = offline_site
    site.name_the_issuer()
    first = site.unit("anp2-seeds-requester.service")
    second = site.unit("anp2-seeds-verifier.service", beside=first)
    processes = [first.start(), second.start()]
    assert [process.metric("quota_limit_events") for process in processes] == [60, 60]
    second.edit_settings("[relay]", "[relay]\nevents_per_minute = 7")
    assert second.reload().returncode == 0
    assert [process.metric("quota_limit_events") for process in processes] == [7, 7]


def test_two_instances_on_one_host_keep_to_their_own_relays_and_settings(site, relay):
    relays, issuers = [site.relay, relay], [site.id_of("requester")]
    main = site.unit("anp2-seeds@main.service")
    site.relay, site.keys = relay, {name: secrets.token_hex(32) for name in site.keys}
    staging = site.unit("anp2-seeds@staging.service", beside=main)
    issuers.append(site.id_of("requester"))
    processes = start([main, staging])

    for each, issuer in zip(relays, issuers, strict=True):
        assert_each_was_paid_once(each, [paid_newcomer(each)])
        assert each.balance(issuer) == -10
    staging.edit_settings("[requester]", "[requester]\ntasks_per_hour = 7")
    assert staging.reload().returncode == 0
    assert [hourly_budget(process) for process in processes] == [300, 7]
    assert main.execute("pause").returncode == 0
    assert [process.metric("paused") for process in processes] == [1, 0]


def test_the_keys_and_settings_alone_move_to_another_host_and_the_orders_follow(site):
    relay, (old_host,) = site.relay, deploy(site, "systemd together")
    (old,) = start([old_host])
    paid, waiting, unwanted = paid_newcomer(relay), waiting_newcomer(relay), Actor(relay)
    assert "The order is on the log" in old_host.execute("ignore", unwanted.id).stdout
    assert old.stop() == 0
    waiting.answer(waiting.tasks()[0])
    unwanted.join()

    (new,) = start(deploy(site, "systemd together"))
    assert_each_was_paid_once(relay, [paid_newcomer(relay), paid, waiting])
    assert new.get(f"/explain/{unwanted.id}").json()["reason"] == "ignored"
    assert new.metric("duplicate_instance") == 0


@pytest.mark.parametrize("way", APART)
def test_a_lone_verifier_refuses_to_start_until_the_issuer_is_named(offline_site, way):
    verifier = WAYS[way](offline_site)[1].start()
    assert verifier.popen.wait(60) == 2
    (line,) = verifier.output.splitlines()
    assert "issuer" in line.replace(str(offline_site.folder), "")


def test_pods_that_come_back_with_empty_volumes_carry_on_without_paying_twice(site):
    relay, processes = site.relay, start(deploy(site, "kubernetes"))
    paid, waiting = paid_newcomer(relay), waiting_newcomer(relay)
    for process in processes:
        process.kill()
    waiting.answer(waiting.tasks()[0])
    paid.declare(at=paid.tasks()[0]["created_at"] + 5)
    joined_meanwhile = Actor(relay).join()

    start(deploy(site, "kubernetes"))
    joined_meanwhile.answer(joined_meanwhile.await_task())
    assert_each_was_paid_once(relay, [paid_newcomer(relay), paid, waiting, joined_meanwhile])
    assert relay.balance(site.id_of("requester")) == -40


def test_only_readiness_probes_fail_while_a_pod_cannot_catch_up(offline_site):
    sandboxes = deploy(offline_site, "kubernetes")
    for name, sandbox in zip(("requester", "verifier"), sandboxes, strict=True):
        process, (container,) = sandbox.start(), read_pod(name)["containers"]
        probes = [container[f"{kind}Probe"] for kind in ("startup", "liveness", "readiness")]
        answers = [process.get(probe["httpGet"]["path"]).status_code for probe in probes]
        assert answers == [200, 200, 503]
        assert {probe["httpGet"]["port"] for probe in probes} == {container["ports"][0]["name"]}


@pytest.mark.parametrize("way", ["systemd together", "systemd apart", "kubernetes"])
def test_new_keys_pay_nobody_again_and_honour_open_tasks(site, way):
    relay, before = site.relay, deploy(site, way)
    processes = start(before)
    paid, waiting = paid_newcomer(relay), waiting_newcomer(relay)
    for process in processes:
        process.stop()

    old_id = site.id_of("requester")
    for service in ("requester", "verifier"):
        site.edits[f"[{service}]"] = f'[{service}]\nformer_ids = ["{site.id_of(service)}"]'
        site.keys[f"{service}.key"] = secrets.token_hex(32)
    after = deploy(site, way)
    if way != "kubernetes":  # a unit keeps its state folder
        for old, new in zip(before, after, strict=True):
            shutil.copytree(old.path("/var/lib"), new.path("/var/lib"), dirs_exist_ok=True)
    start(after)

    waiting.answer(waiting.tasks()[0])
    assert_each_was_paid_once(relay, [paid_newcomer(relay), paid, waiting])
    assert (relay.balance(old_id), relay.balance(site.id_of("requester"))) == (-20, -10)


def test_the_compose_health_check_passes_once_its_own_relay_is_up(offline_site):
    services = read_yaml(COMPOSE / "compose.yaml")["services"]
    relay, sandbox = offline_site.relay, offline_site.container()
    check = sandbox.command(services["seeds"]["healthcheck"]["test"][1:])

    def is_healthy():
        return subprocess.run(check, env=clean_env(), capture_output=True).returncode == 0

    seeds = sandbox.start()
    assert seeds.get("/healthz").is_success
    assert not is_healthy()

    own = {"ANP2_DB": str(relay.db), "ANP2_HOST": "127.0.0.1", "ANP2_PORT": str(relay.port)}
    env = services["relay"]["environment"]
    assert env.keys() - own.keys() == {"FORWARDED_ALLOW_IPS"} and own.keys() <= env.keys()
    process = Process([*map(installed, services["relay"]["command"])], relay.log_file, env | own)
    sandbox.processes.append(process)
    seeds.wait_ready(120)
    assert is_healthy()
    assert_each_was_paid_once(relay, [paid_newcomer(relay)])
