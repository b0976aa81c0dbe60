"""A flood of open tasks, under the stock relay's limits."""

import pytest

from tests.support.agents import Actor
from tests.support.network import GOOD, Past
from tests.support.services import Home
from tests.support.waiting import wait_until


@pytest.mark.slow
def test_a_flood_of_open_tasks_does_not_delay_a_newcomer_under_stock_limits(stock_relay, tmp_path):
    flood = Past()
    for _ in range(300):
        flood.actor().result(flood.actor().request().id, GOOD)
    stock_relay.load(flood.events)

    with Home(tmp_path / "home", stock_relay.url) as home:
        services = home.start()
        wait_until(lambda: len(stock_relay.events(53)) >= 25, "the Verifier to be busy")
        newcomers = [Actor(stock_relay).join() for _ in range(5)]
        for newcomer in newcomers:
            task = newcomer.await_task()
            newcomer.answer(task)
            before = len(stock_relay.events(53))
            wait_until(lambda task=task: stock_relay.announcements(task["id"]))
            order = [verdict["body"]["task_id"] for verdict in stock_relay.events(53)]
            # One open verdict may be on the wire, and another may start before the result is read.
            assert order.index(task["id"]) <= before + 2
        assert services.metric("tasks", reason="check_passed") > 150
        assert services.metric("relay_errors_total", cause="rate_limited") == 0
    assert [stock_relay.balance(newcomer.id) for newcomer in newcomers] == [9] * 5
