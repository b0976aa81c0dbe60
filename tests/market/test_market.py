"""`market`, `trades` and an agent's trades in `explain`, held to the real relay's ledger."""

import csv
import io
import math
import time

import pytest

from seeds.market import report as market
from tests.support.agents import DEMO, Actor
from tests.support.jobs import Worker, phrases, work_until, write_jobs
from tests.support.relay import TREASURY
from tests.support.shell import Operator
from tests.support.waiting import wait_until

PRETTIFY = "format.json.prettify"
DAY = 86400


def trade(relay, buyer, seller, amount, verdict="passed", capability="some.work", at=None):
    """Make a purchase that a third agent settles."""
    task = buyer.request(amount, capability=capability, at=at)
    seller.result(task.id, "done", at)
    Actor(relay).verdict(task.id, verdict, at)
    return task


def caught_up(process, relay):
    def has_all():
        # The relay is asked last, or events that the services publish meanwhile would make up
        # the number.
        mirrored = process.status()["relay"]["mirror_events"]
        return mirrored >= relay.http.get("/health").json()["events"]

    wait_until(has_all, "the mirror")


def test_the_market_agrees_with_the_ledger(relay, home, op):
    services = home.start()
    ada, bob, idle, stranger = (Actor(relay) for _ in range(4))
    for newcomer in (ada, bob, idle):
        newcomer.earn()
    judged_by_us = ada.request(20)
    bob.result(judged_by_us.id, "hello everyone")
    wait_until(lambda: relay.verdicts(judged_by_us.id) == ["passed"])
    second = trade(relay, stranger, bob, 30)
    third = trade(relay, bob, ada, 5)
    trade(relay, ada, bob, 7, "failed")
    ada.revoke(trade(relay, ada, idle, 100).id)
    bob.result(stranger.request(5000).id, "hello everyone")
    caught_up(services, relay)

    balances = [relay.balance(agent.id) for agent in (ada, bob, idle, stranger)]
    assert balances == [-6, 49, 9, -30]
    expected = {
        "trades": 3,
        "volume": 55,
        "buyers": 3,
        "sellers": 2,
        "issued": -relay.balance(home.issuer),
        "newcomers_paid": 3,
        "newcomers_trading": 2,
        "debt": 36,
        "held": 58,
        "largest_holder": bob.id,
        "largest_share": 49 / 58,
        "failed": 1,
        "unjudged": {"overdraft": 1},
        "unanswered": {},
    }
    report = op.ask("market")
    assert {name: report[name] for name in expected} == expected
    assert report["issued"] + report["debt"] == report["held"] + relay.balance(TREASURY)
    screen = op.run("market").out
    assert "3, for 55 credits" in screen
    assert "2 of the 3 ever paid" in screen
    assert f"{bob.id[:12]} holds 84%" in screen

    listed = {
        row["task_id"]: (row["buyer_id"], row["seller_id"], row["amount"])
        for row in op.ask("trades")
    }
    assert listed == {
        judged_by_us.id: (ada.id, bob.id, 20),
        second.id: (stranger.id, bob.id, 30),
        third.id: (bob.id, ada.id, 5),
    }
    assert "Total: 55 credits in 3 trades." in op.run("trades").out

    bobs = op.ask("explain", bob.id)["trades"]
    assert [bobs[name] for name in ("bought", "spent", "sold", "earned")] == [1, 5, 2, 45]
    assert 9 + bobs["earned"] - bobs["spent"] == relay.balance(bob.id)
    assert f"sold to {stranger.id[:12]}" in op.run("explain", bob.id).out
    assert op.ask("explain", idle.id)["trades"] is None
    earned = {row["id"]: row["earned"] for row in op.ask("agents")}
    assert [earned[agent.id] for agent in (ada, bob, idle)] == [9 + 5, 9 + 45, 9]

    gauges = ("recent_trades", "recent_traded_credits", "recent_buyers", "recent_sellers")
    assert [services.metric(name, window="week") for name in gauges] == [3, 55, 3, 2]
    gauges = ("debt_credits", "trading_agents", "largest_holder_ratio", "failed_purchases")
    assert [services.metric(name) for name in gauges] == [36, 2, 49 / 58, 1]
    assert services.metric("unjudged_purchases", reason="overdraft") == 1

    services.stop()
    assert op.ask("market") | {"since": 0, "notes": []} == report | {"since": 0}


def test_a_paid_job_is_earnings_but_neither_a_trade_nor_a_newcomers_payment(relay, home, op):
    rows = [(text, DEMO) for text in phrases(2)] + [("An ode", "poetry"), ("A map", "drawing")]
    write_jobs(home, rows, ("text", "capability"))
    services = home.start()
    translator, poet = Worker(relay).qualify(), Worker(relay, "O relay")
    work_until([translator], lambda: services.metric("jobs", state="done") == 2)
    work_until([poet.qualify("poetry")], lambda: services.metric("jobs", state="review") == 1)

    assert [relay.balance(key) for key in (translator.id, poet.id, home.issuer)] == [27, 9, -40]
    expected = {"trades": 0, "volume": 0, "sellers": 0, "unjudged": {}, "unanswered": {}}
    expected |= {"issued": 40, "newcomers_paid": 2, "newcomers_trading": 1}
    expected |= {"issued_by_type": {"bootstrap": 20, "keepalive": 0, "job": 20}}
    report = op.ask("market")
    assert {name: report[name] for name in expected} == expected
    assert "40 credits: 20 for bootstraps, 0 for keep-alives, 20 for jobs" in op.run("market").out
    assert op.ask("trades") == []
    assert services.metric("time_to_first_credit_seconds_count") == 2

    for is_restarted in (False, True):
        if is_restarted:
            services.kill()
            for path in home.state.glob("mirror.db*"):
                path.unlink()
            services = home.start()
            wait_until(lambda s=services: s.logs("loaded the jobs"))
            wait_until(lambda s=services: s.metric("jobs", state="review"), "the review")
        states = ("done", "review", "waiting")
        assert [services.metric("jobs", state=state) for state in states] == [2, 1, 1]
        gauges = ("recent_paid_agents", "recent_trades", "recent_issued_credits")
        assert [services.metric(name, window="day") for name in gauges] == [2, 0, 40]
        assert services.metric("budget_used_tasks", window="day") == 2
        assert services.metric("oldest_unjudged_seconds") == 0


def test_an_empty_market_reads_as_zeros(op):
    report = op.ask("market")
    assert [report[name] for name in ("trades", "volume", "buyers", "sellers", "debt")] == [0] * 5
    assert "No purchase has gone unanswered." in op.run("market").out
    assert op.ask("trades") == []
    assert op.run("trades", "--csv").out.startswith("task_id,buyer_id,seller_id,capability,")


def test_the_period_goes_by_the_time_of_payment(relay, home, op):
    buyer, seller, now = Actor(bits=0), Actor(), int(time.time())
    for amount, age in ((1, 60), (10, 2 * DAY), (100, 8 * DAY)):
        task = buyer.request(amount, at=now - 9 * DAY)
        result = seller.result(task.id, "done", now - 9 * DAY)
        relay.load([task, result, Actor().verdict(task.id, "passed", now - age)])
    services = home.start()

    volumes = [op.ask("market", *flags)["volume"] for flags in ([], ["--since=1h"], ["--since=9d"])]
    assert volumes == [11, 1, 111]
    assert [row["amount"] for row in op.ask("trades")] == [1, 10, 100]
    assert [row["amount"] for row in op.ask("trades", "--since=3d", "--until=1d")] == [10]
    windows = [services.metric("recent_traded_credits", window=w) for w in ("hour", "day", "week")]
    assert windows == [1, 1, 11]
    assert "--since must be" in op.run("market", "--since=", status=2).err


def test_demand_is_counted_by_capability_and_a_check_that_is_off_is_named(relay, home, op):
    home.configure({"capabilities": [DEMO]})
    buyer = Actor(relay)
    for capability in (PRETTIFY, PRETTIFY, "poetry", DEMO):
        buyer.request(capability=capability)
    buyer.request(capability="poetry", method="none")
    buyer.request(capability="poetry", at=time.time() - 7200)
    Actor(relay).result(buyer.request(capability="util.time.now").id, "noon")
    buyer.revoke(buyer.request(capability="revoked").id)
    for method in ("anp2_credit", "none"):
        task = buyer.request(capability="cancelled", method=method)
        buyer.publish(55, {"task_id": task.id}, [("e", task.id, "root")])
    services = home.start()

    report = op.ask("market")
    assert report["unanswered"] == {PRETTIFY: 2, "poetry": 2, DEMO: 1}
    assert (report["expired"], report["unchecked"]) == ({"poetry": 1}, {"util.time.now": 1})
    assert (report["unjudged"], report["awaiting_buyer"]) == ({"awaiting_buyer": 1}, 1)
    assert report["switched_off"] == [PRETTIFY, "util.time.now"]
    assert f"{PRETTIFY} is in demand, and its check is off" in op.run("market").out
    samples = [s for s in services.samples() if s.name == "anp2_seeds_unanswered_purchases"]
    exported = {sample.labels["capability"]: sample.value for sample in samples if sample.value}
    assert exported == {PRETTIFY: 2, "other": 2, DEMO: 1}


def test_demand_under_a_sellers_name_counts_toward_its_capability(relay, home, op):
    buyer, seller, wren = Actor(relay), Actor(relay), f"{DEMO}.by_wren"
    for capability in (wren, f"{PRETTIFY}.by_wren", f"{DEMO}.v2"):
        buyer.request(capability=capability)
    for capability in ("util.time.now.by_wren", "util.time.now.by_ada", wren):
        seller.result(buyer.request(5000, capability=capability).id, "noon")
    services = home.start()

    report = op.ask("market")
    assert report["unanswered"] == {wren: 1, f"{PRETTIFY}.by_wren": 1, f"{DEMO}.v2": 1}
    assert (report["unchecked"], report["unjudged"]) == ({"util.time.now": 2}, {"overdraft": 3})
    assert report["switched_off"] == [PRETTIFY, "util.time.now"]
    labels = (DEMO, PRETTIFY, "other")
    assert [services.metric("unanswered_purchases", capability=c) for c in labels] == [1, 1, 1]


@pytest.mark.slow
def test_the_faucet_closes_with_two_settings_while_trade_goes_on(fresh):
    fresh.start({"requester.tasks_per_day": 0, "requester.keepalive": False})
    op, newcomer = Operator(fresh.home), fresh.actor().join()
    wait_until(lambda: op.reason(newcomer.id) == "daily_budget")
    newcomer.result(bought := fresh.actor().request().id, "hello everyone")
    fresh.await_announcement(bought, "release")
    fresh.drain_requester()
    assert fresh.relay.events(50, fresh.home.issuer) == []

    fresh.home.configure({"requester.keepalive": True})  # The budget alone does not stop these.
    op.run("reload")
    (keepalive,) = wait_until(lambda: fresh.relay.events(50, fresh.home.issuer))
    newcomer.answer(keepalive)
    fresh.await_announcement(keepalive["id"], "release")
    assert op.ask("market")["issued_by_type"] == {"bootstrap": 0, "keepalive": 10, "job": 0}


@pytest.mark.slow
def test_what_a_leaked_key_buys_after_its_rotation_is_a_trade_under_that_key(relay, home, op):
    services = home.start()
    Actor(relay).earn()
    thief = Actor(relay, seed=bytes.fromhex((home.state / "requester.key").read_text()))
    services.stop()
    op.run("rotate", "requester", "--leaked")
    services, friend = home.start(), Actor(relay)
    task = trade(relay, thief, friend, 70)
    caught_up(services, relay)

    (row,) = wait_until(lambda: op.ask("trades"))
    assert (row["task_id"], row["buyer_id"]) == (task.id, thief.id)
    assert f"sold to {thief.id[:12]}" in op.run("explain", friend.id).out
    assert [op.ask("market")[name] for name in ("issued", "volume")] == [10, 70]
    assert [row["amount"] for row in op.ask("payments")] == [9]


@pytest.mark.parametrize("name", ["=1+1", 'a,"b"\nc', "\x1b[2Jred", "\ud800", "x" * 5000, ""])
def test_a_strangers_capability_name_stays_text(relay, home, op, name):
    buyer, seller = Actor(relay), Actor(relay)
    content = {"cap": name, "reward": {"amount": 10, "payment_method": "anp2_credit"}}
    task = buyer.publish(50, content)
    seller.result(task.id, "done")
    Actor(relay).verdict(task.id, "passed")
    buyer.publish(50, content | {"again": True})
    home.start()

    (row,) = op.ask("trades")
    assert name.startswith(row["capability"])
    _, cells = csv.reader(io.StringIO(op.run("trades", "--csv").out))
    assert (len(cells), cells[4]) == (6, "10")
    assert not cells[3].startswith("=")
    for words in (["market"], ["trades"], ["trades", "--csv"], ["explain", seller.id]):
        assert all(map(str.isprintable, op.run(*words).out.split("\n")))
    assert max(map(len, op.run("market").out.split("\n"))) < 80


def test_an_amount_of_any_size_is_exact_and_breaks_nothing(relay, home, op):
    buyer, seller, huge = Actor(relay), Actor(relay), 9 * 10**4299
    services = home.start()
    seller.profile("seller")
    trade(relay, buyer, seller, 10**400)
    caught_up(services, relay)
    report = op.ask("market")
    assert report["volume"] == report["debt"] == -relay.balance(buyer.id) == 10**400

    for _ in range(2):
        trade(relay, buyer, seller, huge)
    caught_up(services, relay)
    assert sorted(row["amount"] for row in op.ask("trades")) == [10**400, huge, huge]
    assert op.ask("market")["volume"] == 10**4300 - 1
    for words in (["market"], ["trades"], ["explain", buyer.id]):
        assert "about 10^4300 credits" in op.run(*words).out
    assert op.ask("agents", "--name", "seller")[0]["earned"] == 10**4300 - 1
    assert "about 10^4300" in op.run("agents").out
    assert "9" * 4300 in op.run("agents", "--csv").out
    assert str(huge) in op.run("trades", "--csv").out
    assert services.get(f"/explain/{seller.id}").json()["trades"]["sold"] == 3
    assert services.metric("recent_traded_credits", window="day") == math.inf
    assert services.status()["statistics"]["debt"] == 10**300


def test_explain_says_when_it_has_not_searched_all_of_an_agents_trades(relay, op, monkeypatch):
    buyer, seller = Actor(relay), Actor(relay)
    for _ in range(3):
        trade(relay, buyer, seller, 10)
    for limit, text in ((3, "Bought   3 tasks"), (2, "at least 2 tasks, for 20 credits")):
        monkeypatch.setattr(market, "SEARCHED_FOR_AN_AGENT", limit)
        assert text in op.run("explain", buyer.id).out
