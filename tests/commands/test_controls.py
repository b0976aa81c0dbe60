"""`status`, `pause`, `resume`, `reissue`, `keys`, `config`, `probe` and `--dry-run`."""

from tests.support.agents import Actor
from tests.support.relay import TREASURY
from tests.support.waiting import wait_until


def test_status_joins_two_processes_and_fails_when_none_runs(relay, home, ask):
    processes = [home.start("requester"), home.start("verifier")]
    Actor(relay).earn()
    Actor(relay).join().await_task()
    wait_until(lambda: processes[0].status()["credit"]["locked"] == 10)
    up = ask("status")
    assert set(up["services"]) == {"requester", "verifier"}
    assert list(up["issuance"]["funnel"].values())[1:] == [2, 2, 1, 1]
    assert up["credit"]["supply"] == -relay.balance(home.issuer) == 10
    assert up["credit"]["treasury"] == relay.balance(TREASURY)
    assert "supply 10, locked 10, treasury 1" in home.cli("status").stdout

    for process in processes:
        process.stop()
    assert ask("status", status=1)["credit"] == up["credit"]
    relay.kill()
    assert "may be out of date" in ask("status", status=1)["problems"][-1]


def test_pause_stops_tasks_but_not_verdicts_and_outlives_a_restart(relay, home, ask):
    services = home.start()
    early, late = Actor(relay), Actor(relay)
    task = early.join().await_task()
    assert home.cli("pause").returncode == 0
    late.join()
    services.stop()
    home.start()
    early.answer(task)
    wait_until(lambda: relay.balance(early.id) == 9)
    assert ask("explain", late.id)["reason"] == "paused"
    assert ask("status")["reasons"]["requester"]["paused"] == 1
    assert late.tasks() == []

    home.cli("resume")
    late.answer(late.await_task())
    wait_until(lambda: relay.balance(late.id) == 9)


def test_reissue_gives_exactly_one_more_task_and_never_a_second_payment(relay, home, ask):
    home.configure({"requester.max_attempts": 1})
    home.start()
    unlucky = Actor(relay).join()
    unlucky.await_task()
    assert "awaiting_result" in home.cli("reissue", unlucky.id).stderr
    for number in (1, 2):
        unlucky.result(unlucky.await_task(number)["id"], "")
        wait_until(lambda: ask("explain", unlucky.id)["reason"] == "out_of_attempts")
        assert len(unlucky.tasks()) == number
        assert home.cli("reissue", unlucky.id[:12]).returncode == 0
    unlucky.answer(unlucky.await_task(3))
    wait_until(lambda: relay.balance(unlucky.id) == 9)
    refused = home.cli("reissue", unlucky.id)
    assert (refused.returncode, "(paid)" in refused.stderr) == (1, True)
    wait_until(lambda: not list(home.state.glob("reissue-*")))


def test_keys_makes_the_keys_once_and_shows_only_their_ids(home, ask):
    first = ask("keys")
    assert (first["requester"]["id"], first["verifier"]["id"]) == (home.issuer, home.verifier)
    assert ask("keys") == first
    assert (home.state / "requester.key").read_text() not in home.cli("keys").stdout


def test_config_names_each_origin_and_masks_secrets(home):
    env = {"ANP2_BASIC_AUTH": "me:hunter2", "COLUMNS": "250"}
    done = home.cli("config", "--relay", "http://me:hunter2@127.0.0.1:1/api", env=env)
    origins = {line.split()[0]: line.split()[-1] for line in done.stdout.splitlines()}
    assert origins["relay.url"] == "--relay"
    assert origins["relay.basic_auth"] == "ANP2_BASIC_AUTH"
    assert origins["requester.keepalive"] == str(home.config)
    assert origins["requester.reward"] == "default"
    assert "hunter2" not in done.stdout


def test_probe_is_paid_or_says_where_it_stopped(relay, home, ask):
    assert "spends one reward" in home.cli("probe", "--help").stdout
    assert "No task came" in ask("probe", "--timeout", "3s", status=1)["problem"]
    home.start("requester")
    assert "No verdict came" in ask("probe", "--timeout", "5s", status=1)["problem"]
    home.start("verifier")
    paid = ask("probe")
    assert [step["step"] for step in paid["steps"]] == ["profile", "task", "verdict", "ledger"]
    assert paid["balance"] == relay.balance(paid["agent"]) == 9
    relay.kill()
    assert "cannot connect" in ask("probe", status=1)["problem"]


def test_a_dry_run_sums_up_what_it_would_publish_and_leaves_nothing(relay, home, tmp_path):
    home.configure({"requester.tasks_per_hour": 2})
    for _ in range(3):
        Actor(relay).join()
    (scratch := tmp_path / "tmp").mkdir()
    rehearsal = home.start("run", "--dry-run", env={"TMPDIR": str(scratch), "COLUMNS": "200"})
    wait_until(lambda: "until Ctrl-C" in rehearsal.output)
    assert ["2", "task", "first_task"] in [
        line.split()[:3] for line in rehearsal.output.split("\n")
    ]
    assert rehearsal.metric("mirror_rebuilds_total") == 0
    assert rehearsal.stop() == 0
    assert relay.http.get("/health").json()["events"] == 6
    assert not home.state.exists()
    assert list(scratch.iterdir()) == []
