"""The bootstrap loop, judged by the real relay's ledger."""

import json
import signal

import pytest
from anp2_client import Agent

from tests.support.agents import DEMO, Actor
from tests.support.relay import TREASURY
from tests.support.services import QUIET, Home
from tests.support.waiting import wait_until


def onboard_in_a_row(relay, home, count):
    newcomers = [Actor(relay) for _ in range(count)]
    for newcomer in newcomers:
        newcomer.answer(newcomer.join().await_task())
    wait_until(lambda: len(relay.events(54)) == count, "every announcement", timeout=150)
    assert [len(newcomer.tasks()) for newcomer in newcomers] == [1] * count
    assert [relay.balance(newcomer.id) for newcomer in newcomers] == [9] * count
    assert (relay.balance(home.issuer), relay.balance(TREASURY)) == (-10 * count, count)


def test_an_agent_on_the_official_client_is_paid_with_default_settings(stock_relay, tmp_path):
    with (
        Home(tmp_path, stock_relay.url) as home,
        Agent.load_or_create(tmp_path / "agent.key", relay_url=stock_relay.url) as agent,
    ):
        home.start()
        agent.declare_profile(name="Newcomer", description="Translates")
        agent.declare_capability([{"name": DEMO}])
        (task,) = wait_until(
            lambda: [t for t in agent.query(kinds=[50]) if ["p", agent.agent_id] in t["tags"]]
        )
        text = json.loads(task["content"])["input"]["text"]
        agent.submit_result(task_id=task["id"], output={"text": text.upper()}, runtime_ms=1)

        wait_until(lambda: agent.get_task(task["id"])["status"] == "paid")
        balances = [agent.get_credit(i)["balance"] for i in (home.issuer, agent.agent_id, TREASURY)]
        assert balances == [-10, 9, 1]


@pytest.mark.slow
def test_fifty_newcomers_are_paid_under_stock_limits_with_no_429(stock_relay, tmp_path):
    with Home(tmp_path, stock_relay.url) as home:
        services = home.start()
        onboard_in_a_row(stock_relay, home, 50)
        assert services.metric("relay_errors_total") == 0
    phrases = {task["body"]["input"]["text"] for task in stock_relay.events(50)}
    assert len(phrases) > 40


@pytest.mark.parametrize("count", [5, pytest.param(50, marks=pytest.mark.slow)])
def test_two_processes_in_one_folder_need_no_ids(relay, home, count):
    starting = [home.start("verifier", ready=False), home.start("requester", ready=False)]
    for process in starting:
        process.wait_ready()
    onboard_in_a_row(relay, home, count)


def test_two_processes_on_different_hosts_cooperate_through_the_relay(relay, home, tmp_path):
    home.start("requester")
    with Home(tmp_path / "elsewhere", relay.url, QUIET) as elsewhere:
        elsewhere.start("verifier", "--issuer", Actor().id, "--issuer", home.issuer)
        onboard_in_a_row(relay, home, 8)
        assert not (elsewhere.state / "requester.key").exists()


def test_every_form_of_declaration_works_in_either_order(relay, home):
    home.start()
    forms = [
        ({"capabilities": [{"id": DEMO, "name": "Text translation demo"}]}, []),
        ({"capabilities": [{"name": "other"}, {"name": DEMO}]}, []),
        ({"capabilities": [7, DEMO]}, []),
        ({"capability": DEMO}, []),
        ({"cap": DEMO}, []),
        ("not JSON", [("cap", DEMO)]),
        ("", [("t", DEMO)]),
    ]
    newcomers = []
    for content, tags in forms:
        profile_first, profile_last = Actor(relay), Actor(relay)
        profile_first.profile()
        for newcomer in (profile_first, profile_last):
            newcomer.publish(4, content, tags)
        profile_last.profile()
        newcomers += [profile_first, profile_last]
    for newcomer in newcomers:
        newcomer.answer(newcomer.await_task())
    wait_until(lambda: relay.balance(home.issuer) == -10 * len(newcomers))
    assert len(relay.events(50)) == len(newcomers)


def test_our_events_have_the_shapes_that_clients_read(relay, home):
    home.start()
    newcomer = Actor(relay)
    task = newcomer.join().await_task()
    result = newcomer.publish(52, {"task_id": task["id"], "output": "a bare string, no tags"})
    (payment,) = wait_until(lambda: relay.events(54))
    (verdict,) = relay.events(53)

    body = task["body"]
    assert body["cap"] == body["capability"] == DEMO
    assert body["input"]["lang"] == "fr"
    assert body["constraints"] == {
        "deadline_unix": pytest.approx(task["created_at"] + 6 * 3600, abs=1),
        "max_cost_usd": "0.01",
    }
    assert body["reward"] == {
        "currency": "credit",
        "amount": 10,
        "payment_method": "anp2_credit",
        "escrow_method": "none",
    }
    assert '"task_id"' in body["instructions"]
    assert task["tags"][:-1] == [
        *(["t", DEMO], ["t", "task.request"], ["cap_wanted", DEMO], ["cap", DEMO]),
        *(["bootstrap_for", newcomer.id], ["p", newcomer.id], ["pow", "12"]),
    ]
    root, audience = ["e", task["id"], "root"], [["t", DEMO], ["p", newcomer.id]]
    links = [["e", task["id"], "verify"], ["e", result.id, "result"]]
    assert verdict["tags"] == [root, *links, *audience]
    assert verdict["body"]["evidence_event_ids"] == [result.id]
    links = [["e", task["id"], "payment"], ["e", verdict["id"], "verify"]]
    assert payment["tags"] == [root, *links, *audience]
    assert payment["body"]["tx_hash"] == verdict["id"]
    assert (payment["body"]["disposition"], payment["body"]["amount"]) == ("release", 10)
    assert relay.balance(newcomer.id) == 9


def test_profiles_are_published_only_when_they_differ_from_the_log(relay, home):
    def run_once():
        services = home.start()
        Actor(relay).earn()  # profiles go out before any task or verdict
        services.stop()
        return [event["body"] for event in relay.events(0, home.issuer)]

    assert [profile["name"] for profile in run_once()] == ["ANP2TaskRequester"]
    assert len(run_once()) == 1
    home.configure({"requester.profile.human_anchor.platform": "example.org"})
    assert run_once()[1]["human_anchor"] == {"platform": "example.org"}
    assert [event["body"]["name"] for event in relay.events(0, home.verifier)] == ["ANP2Verifier"]
    for key in (home.issuer, home.verifier):
        assert len(relay.events(4, key)) == 1
        assert relay.http.get(f"/agents/{key}/health").json()["is_healthy"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_process_cleanly_with_only_json_logs_and_no_secret(relay, home, how):
    services = home.start(env={"PYTHONWARNINGS": "error", "HTTP_PROXY": "http://127.0.0.1:1"})
    Actor(relay).earn()
    pages = "".join(services.get(path).text for path in ("/metrics", "/status", "/healthz"))
    assert services.stop(how) == 0
    assert len(services.logs()) == len(services.output.splitlines()), services.output
    for key_file in home.state.glob("*.key"):
        assert key_file.stat().st_mode & 0o777 == 0o600
        assert key_file.read_text() not in services.output + pages
