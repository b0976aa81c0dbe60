"""`doctor` and `audit` pass on a sound deployment, and name what is wrong with others."""

import socket
import time

from tests.support.agents import Actor
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until


def failures(report):
    failed = [check for check in report["checks"] if check["result"] == "fail"]
    assert all(check["fix"] for check in failed)
    return {check["name"]: check["fix"] for check in failed}


def test_doctor_passes_a_sound_deployment_and_finds_an_exposed_key(relay, home, ask):
    home.start()
    Actor(relay).earn()
    results = {check["name"]: check["result"] for check in ask("doctor")["checks"]}
    assert results.pop("dry-run endpoint") == "skip"
    assert set(results.values()) == {"ok"}
    (home.state / "verifier.key").chmod(0o644)
    assert "chmod 600" in failures(ask("doctor", status=1))["verifier key"]


def test_doctor_finds_what_would_stop_a_start(relay, home, ask):
    def check(name, status):
        return next(c for c in ask("doctor", status=status)["checks"] if c["name"] == name)

    home.start().stop()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        home.configure({"listen": f"127.0.0.1:{taken.getsockname()[1]}"})
        assert "cannot listen" in check("services", 0)["found"]
        assert "All is well" not in home.cli("doctor").stdout

    retired = home.issuer
    (home.state / "requester.key").write_text(Actor().seed.hex())
    assert "belongs to another key" in check("state", 1)["found"]
    home.configure({"requester.former_ids": [retired]})
    assert check("state", 0)["result"] == "ok"
    (home.state / "verifier-outbox.db").write_bytes(b"not a database" * 400)
    assert "verifier-outbox.db is corrupt" in check("state", 1)["found"]


def test_status_and_doctor_notice_a_service_that_has_stopped_beside_the_other(relay, home, ask):
    home.start("requester")
    home.start("verifier").kill()
    report = ask("status", status=1)
    assert not report["ready"]
    assert "the verifier has stopped" in report["problems"][0]
    assert "services" in failures(ask("doctor", status=1))
    (home.state / "verifier.lock").unlink()
    assert ask("status")["ready"]


def test_doctor_finds_a_verifier_that_trusts_the_wrong_issuer(relay, home, ask):
    Actor(relay).request(tags=[("bootstrap_for", Actor().id)])
    home.start("verifier", "--issuer", Actor().id)
    assert "--issuer" in failures(ask("doctor", status=1))["issuer"]


def test_doctor_tells_a_wrong_path_from_a_missing_password_from_a_dead_relay(relay, home, ask):
    def fix(url):
        return failures(ask("doctor", "--relay", url, status=1))["relay"]

    with Proxy(relay.url, prefix="/api", auth="me:secret") as proxy:
        assert "ANP2_BASIC_AUTH" in fix(proxy.url)
    assert "/api" in fix(relay.url + "/wrong")
    assert "Start the relay" in fix("http://127.0.0.1:1")


def test_audit_is_clean_after_races_and_open_tasks(relay, home, ask):
    home.start()
    raced, stranger = Actor(relay), Actor(relay)
    stranger.answer(raced.join().await_task())
    raced.answer(raced.await_task(2))
    stranger.result(raced.request(20).id, "hello everyone")
    wait_until(lambda: len(relay.events(54)) == 3)
    report = ask("audit")
    assert (report["findings"], report["zero_sum"], report["tasks_checked"]) == ([], True, 3)
    assert report["accounts_compared"] == report["accounts"] == 4


def test_audit_names_broken_promises_and_forgives_history(relay, home, ask):
    ask("keys")
    issuer, verifier = (
        Actor(seed=bytes.fromhex((home.state / f"{service}.key").read_text()))
        for service in ("requester", "verifier")
    )

    def passed_task(newcomer, payee, at, output="hello everyone"):
        task = issuer.request(tags=[("bootstrap_for", newcomer.id)], at=at)
        relay.load(
            [task, payee.result(task.id, output, at), verifier.verdict(task.id, "passed", at)]
        )
        return task.id

    now, twice, robbed, sloppy = time.time(), Actor(), Actor(), Actor()
    old_theft = passed_task(robbed, Actor(), now - 30 * 86400)
    assert [(f["name"], f["history"]) for f in ask("audit")["findings"]] == [("stolen", True)]

    passed_task(twice, twice, now - 60)
    second = passed_task(twice, twice, now - 30)
    empty = passed_task(sloppy, sloppy, now, output="")
    relay.load([verifier.publish(54, {"task_id": empty, "disposition": "refund"})])
    home.configure({"requester.tasks_per_hour": 2, "requester.max_supply": 30})
    assert {(f["name"], f["subject"]) for f in ask("audit", status=1)["findings"]} == {
        ("stolen", old_theft),
        ("paid_twice", second),
        ("wrongly_passed", empty),
        ("stale_announcement", empty),
        ("over_budget", "requester.tasks_per_hour"),
        ("over_supply", "requester.max_supply"),
    }


def test_audit_names_a_ledger_difference_and_its_cause(relay, home, ask):
    home.configure({"relay.treasury": Actor().id})
    home.start()
    Actor(relay).earn()
    (finding,) = ask("audit", status=1)["findings"]
    assert "balance is 1 here and 0 at the relay" in finding["text"]
    assert "relay.treasury" in finding["text"]


def test_audit_does_not_blame_the_log_for_a_relay_out_of_reach(relay, home, ask):
    home.start()
    relay.kill()
    (finding,) = ask("audit", status=1)["findings"]
    assert "cannot connect" in finding["text"]
    assert "long log" not in finding["text"]


def test_audit_and_probe_cope_with_a_broken_credit_endpoint(relay, home, ask):
    home.start()
    reward = '"reward":{"payment_method":"anp2_credit","amount":1}'
    poison = Actor(relay).publish(50, f'{{{reward},"constraints":{{"deadline_unix":NaN}}}}')
    assert ask("probe")["balance"] is None
    report = ask("audit", status=1)
    (finding,) = report["findings"]
    assert (finding["name"], report["tasks_checked"]) == ("credit_endpoint", 2)
    assert poison.id in finding["text"]
