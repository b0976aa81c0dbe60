"""`audit` is clean on a sound deployment, and names what is wrong with others."""

import time

import pytest

from tests.support.agents import Actor
from tests.support.jobs import Worker, job_of, phrases, write_jobs
from tests.support.waiting import wait_until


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


@pytest.mark.slow
def test_probe_is_paid_for_its_bootstrap_and_holds_up_no_waiting_job(relay, home, ask):
    write_jobs(home, enumerate(phrases(2)))
    home.start()
    report = ask("probe")
    assert (report["paid"], report["balance"]) == (True, 9)
    Worker(relay).qualify().await_offer()
    assert len(relay.events(50, tag=("bootstrap_for", report["agent"]))) == 1
    assert ask("market")["newcomers_paid"] == 2


@pytest.mark.slow
def test_probe_takes_no_job_for_a_bootstrap(relay, home, ask):
    write_jobs(home, enumerate(phrases(1)))
    home.configure({"requester.tasks_per_day": 0})  # Jobs then go to agents that were never paid.
    home.start()
    report = ask("probe", "--state-dir", home.folder / "away", "--timeout", "8s", status=1)
    assert report["problem"].startswith("No task came")
    assert [job_of(task) for task in relay.events(50)] == ["0"]
    assert relay.events(52) == []


def test_audit_and_probe_cope_with_a_broken_credit_endpoint(relay, home, ask):
    home.start()
    reward = '"reward":{"payment_method":"anp2_credit","amount":1}'
    poison = Actor(relay).publish(50, f'{{{reward},"constraints":{{"deadline_unix":NaN}}}}')
    assert ask("probe")["balance"] is None
    report = ask("audit", status=1)
    (finding,) = report["findings"]
    assert (finding["name"], report["tasks_checked"]) == ("credit_endpoint", 2)
    assert poison.id in finding["text"]
