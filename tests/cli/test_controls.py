"""`status`, `keys`, `config`, `probe` and `--dry-run`."""

import re
from contextlib import closing

import pytest

from seeds.cli import status
from seeds.settings.loading import load
from tests.support.agents import Actor
from tests.support.network import BAD, GOOD, ago, write_key
from tests.support.relay import TREASURY
from tests.support.waiting import wait_until


def test_status_joins_two_processes_and_fails_when_none_runs(relay, home, op, ask):
    processes = [home.start("requester"), home.start("verifier")]
    Actor(relay).earn()
    Actor(relay).join().await_task()
    wait_until(lambda: processes[0].status()["credit"]["locked"] == 10)
    up = ask("status")
    assert set(up["services"]) == {"requester", "verifier"}
    assert list(up["issuance"]["funnel"].values())[1:] == [2, 2, 1, 1, 0]
    assert up["credit"]["supply"] == -relay.balance(home.issuer) == 10
    assert up["credit"]["treasury"] == relay.balance(TREASURY)
    assert "10 paid out, 10 promised in open tasks, 1 in the treasury" in op.run("status").out

    with closing(status.reports(load(home.config, {}, {}))) as reports:
        assert next(reports)["ok"]
        for process in processes:
            process.stop()
        assert next(reports)["credit"] == up["credit"]
        Actor(relay).join()
        assert next(reports)["reasons"]["requester"]["first_task"] == 1
    relay.kill()
    assert "may be out of date" in ask("status", status=1)["problems"][-1]


def test_a_pause_stops_tasks_but_not_verdicts_and_probe_says_so_at_once(relay, home, op, ask):
    services = home.start()
    early, late = Actor(relay), Actor(relay)
    task = early.join().await_task()
    op.run("pause")
    late.join()
    early.answer(task)
    wait_until(lambda: relay.balance(early.id) == 9)
    assert op.reason(late.id) == "paused"
    assert "PAUSED" in op.run("status").out
    assert op.findings() == {"state": "issuance is paused Run resume."}

    def profiles():
        return [e for e in relay.events(0) if e["agent_id"] != home.issuer]

    def promise():
        return relay.events(0, home.issuer)[-1]["body"]["description"]

    wait_until(lambda: "paused" in promise())
    hint = wait_until(lambda: relay.events(2, tag=("p", late.id)))[0]["content"]
    assert "paused" in hint[:160]
    before = profiles()
    assert ask("probe", status=1)["reason"] == "paused"
    key = home.state / "requester.key"
    home.configure({"requester.key_file": str(key)})
    assert ask("probe", "--state-dir", home.folder / "away", status=1)["reason"] == "paused"
    home.configure({"requester.tasks_per_hour": 2})
    op.run("reload")
    op.run("resume")
    late.await_task()
    wait_until(lambda: services.status()["issuance"]["budget_used"]["hour"] == 2)
    assert "tasks_per_hour is spent" in op.run("probe", status=1).out
    assert profiles() == before
    wait_until(lambda: "paused" not in promise())


def test_keys_makes_the_keys_once_and_shows_only_their_ids(home, op, ask):
    first = ask("keys")
    assert (first["requester"]["id"], first["verifier"]["id"]) == (home.issuer, home.verifier)
    assert ask("keys") == first
    assert (home.state / "requester.key").read_text() not in op.run("keys").out


def test_config_names_each_origin_and_masks_secrets(home):
    env = {"ANP2_BASIC_AUTH": "me:hunter2", "COLUMNS": "250"}
    done = home.cli("config", "--relay", "http://me:hunter2@127.0.0.1:1/api", env=env)
    origins = {line.split()[0]: line.split()[-1] for line in done.stdout.splitlines()}
    assert origins["relay.url"] == "--relay"
    assert origins["relay.basic_auth"] == "ANP2_BASIC_AUTH"
    assert origins["requester.keepalive"] == str(home.config)
    assert origins["requester.reward"] == "default"
    assert "hunter2" not in done.stdout


@pytest.mark.slow
def test_probe_is_paid_or_says_where_it_stopped(relay, home, op, ask):
    assert "spends one reward" in op.run("probe", "--help").out
    unserved = ask("probe", "--timeout", "3s", status=1)
    assert "No task came" in unserved["problem"]
    home.start("requester")
    assert op.reason(unserved["agent"]) == "other_capability"
    assert "No verdict came" in ask("probe", "--timeout", "5s", status=1)["problem"]
    home.start("verifier")
    paid = ask("probe")
    assert [step["step"] for step in paid["steps"]] == ["profile", "task", "verdict", "ledger"]
    assert paid["balance"] == relay.balance(paid["agent"]) == 9
    relay.kill()
    assert "cannot connect" in ask("probe", status=1)["problem"]


def test_a_dry_run_works_beside_the_service_that_has_its_address(relay, home):
    services = home.start()
    Actor(relay).earn()
    dry_run = home.start("run", "--dry-run", "--listen", services.address)
    wait_until(lambda: "It would take no credit back" in dry_run.output)
    assert (dry_run.status()["dry_run"], services.status()["dry_run"]) == (True, False)


def test_a_dry_run_sums_up_what_it_would_publish_and_leaves_nothing(relay, home, tmp_path):
    issuer, friend, thief, rightful = (Actor(relay) for _ in range(4))
    key_file = write_key(tmp_path / "issuer.key", issuer)
    home.configure({"requester.tasks_per_hour": 4, "requester.key_file": key_file})
    for _ in range(3):
        Actor(relay).join()
    tasks = {}
    for payee, newcomer, output in ((thief, Actor(), GOOD), (rightful, rightful, BAD)):
        task = tasks[payee] = issuer.request(tags=[("bootstrap_for", newcomer.id)], at=ago(60))
        payee.result(task.id, output, ago(50))
        friend.verdict(task.id, "passed", ago(40))
    events = relay.http.get("/health").json()["events"]

    (scratch := tmp_path / "tmp").mkdir()
    dry_run = home.start("run", "--dry-run", env={"TMPDIR": str(scratch)})
    wait_until(lambda: re.search(r"^2 +task +It is a newcomer", dry_run.output, re.MULTILINE))
    wait_until(lambda: "It would take back" in dry_run.output)
    assert dry_run.metric("mirror_rebuilds_total") == 0
    assert dry_run.stop() == 0
    losses = {line for line in dry_run.output.splitlines() if line.startswith("It would take back")}
    assert losses == {f"It would take back 9 credits from {thief.id}, for task {tasks[thief].id}."}
    assert relay.http.get("/health").json()["events"] == events
    assert not home.state.exists()
    assert list(scratch.iterdir()) == []
