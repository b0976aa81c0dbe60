"""The windows that the dashboards show, and the `state` gauge."""

import math
import time
from random import Random

import pytest
import trio

from seeds.app import statistics
from seeds.app.status import ProcessState
from seeds.app.wiring import open_node
from seeds.core.domain.policy import Service
from seeds.settings.loading import load
from tests.bench import logs
from tests.bench.market import purchases
from tests.support.agents import DEMO, Actor
from tests.support.waiting import wait_until


def by_window(process, name, **labels):
    return [process.metric(f"recent_{name}", window=w, **labels) for w in statistics.WINDOWS]


def await_state(process, state):
    wait_until(lambda: process.metric("state") == state.number, state)
    assert process.status()["state"] == state


@pytest.mark.slow
def test_each_window_counts_its_own_newcomers_with_the_mirror_and_without(relay, home):
    rng, now = Random(1), time.time()
    for age in (600, 7200, 2 * 86400, 8 * 86400):
        relay.load(logs.onboarding(rng, now - age))
    logs.give_keys(home).configure({"requester.max_attempts": 1})
    services = home.start()
    wrong, robbed = Actor(relay), Actor(relay)
    wrong.result(wrong.join().await_task()["id"], "")
    Actor(relay).answer(robbed.join().await_task())
    robbed.await_task(2)
    Actor(relay).join(DEMO + ".v2")
    wait_until(lambda: services.metric("agents", reason="out_of_attempts"))

    for _ in range(2):
        wait_until(lambda s=services: by_window(s, "unpaid_agents") == [3, 3, 3])
        assert by_window(services, "joined_agents") == [3, 4, 5]
        assert by_window(services, "paid_agents") == [1, 2, 3]
        assert by_window(services, "issued_credits") == [10, 20, 30]
        assert by_window(services, "lost_agents") == by_window(services, "stolen_tasks") == [1] * 3
        for reason in ("out_of_attempts", "awaiting_result", "near_miss"):
            assert by_window(services, "unpaid_agents", reason=reason) == [1, 1, 1]
        assert services.metric("last_payment_timestamp_seconds") == int(now - 600)
        services.kill()
        for path in home.state.glob("mirror.db*"):
            path.unlink()
        services = home.start()


def test_waits_are_exact_even_if_they_passed_while_nothing_ran(relay, home):
    services = home.start()
    assert all(map(math.isnan, by_window(services, "median_time_to_credit_seconds")))
    services.stop()
    now = int(time.time())
    newcomers = [Actor(relay).join(at=now - waited) for waited in (100, 200, 900)]
    for path in home.state.glob("mirror.db*"):
        path.unlink()
    services = home.start()
    for newcomer in newcomers:
        newcomer.answer(newcomer.await_task())
    wait_until(lambda: by_window(services, "paid_agents") == [3, 3, 3])

    slack = time.time() - now + 1
    assert 0 <= services.metric("recent_median_time_to_credit_seconds", window="day") - 200 <= slack
    assert 0 <= services.metric("recent_max_time_to_credit_seconds", window="day") - 900 <= slack


def test_the_requester_sees_an_answer_wait_for_a_verifier_that_runs_apart(relay, home):
    requester, newcomer = home.start("requester"), Actor(relay)
    task = newcomer.join().await_task()
    assert requester.metric("oldest_unjudged_seconds") == 0
    newcomer.answer(task)
    wait_until(lambda: requester.metric("oldest_unjudged_seconds") > 0.2)
    home.start("verifier")
    wait_until(lambda: requester.metric("oldest_unjudged_seconds") == 0)


@pytest.mark.parametrize("limit", [{"requester.tasks_per_day": 1}, {"requester.max_supply": 15}])
def test_the_state_follows_a_pause_the_budget_and_the_relay(relay, home, limit):
    home.configure(limit)
    services = home.start()
    await_state(services, ProcessState.PAYING)
    Actor(relay).earn()
    await_state(services, ProcessState.OUT_OF_BUDGET)
    assert home.cli("pause").returncode == 0
    await_state(services, ProcessState.PAUSED)
    Actor(relay).join()
    wait_until(lambda: services.metric("recent_unpaid_agents", window="day", reason="paused"))
    relay.kill()
    await_state(services, ProcessState.RELAY_UNREACHABLE)


async def test_a_long_log_is_counted_in_a_thread_to_the_same_figures(relay, home, monkeypatch):
    relay.load([*logs.history(120, days=10), *purchases(120)])
    logs.give_keys(home)
    async with open_node(lambda: load(home.config, {}, {}), [Service.REQUESTER]) as node:
        await node.reader.follower.catch_up()
        view = node.reader.read_view()
        on_the_spot = statistics.StatisticsCounter(lambda: view).latest().statistics
        assert on_the_spot.windows["week"].trades > 30

        monkeypatch.setattr(statistics, "SHORT_LOG", 100)
        counter, statements = statistics.StatisticsCounter(lambda: view), []
        view.mirror.db._connection.set_trace_callback(statements.append)
        assert counter.latest().statistics is None
        with trio.fail_after(30):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(counter.run)
                while counter.latest().statistics is None:
                    await trio.sleep(0.01)
                nursery.cancel_scope.cancel()
        assert counter.latest().statistics == on_the_spot
        assert [sql for sql in statements if " FROM jobs" not in sql] == []
