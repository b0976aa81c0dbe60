"""Everyday traffic that is not on our side: the public sample loop, and a flood of open tasks."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.settlement.network import GOOD, Past
from tests.support.agents import DEMO, Actor
from tests.support.services import Home
from tests.support.waiting import wait_until

POLL_EVERY = 3


@contextmanager
def sample_loop(agent):
    """Like the protocol's sample agent, it echoes every task that it sees, whoever's it is."""
    stopped, answered = threading.Event(), set()

    def poll():
        while not stopped.wait(POLL_EVERY):
            for task in agent.relay.events(50, tag=("cap_wanted", DEMO)):
                if task["id"] not in answered:
                    agent.result(task["id"], {"text": task["body"]["input"]["text"].upper()})
                    answered.add(task["id"])

    with ThreadPoolExecutor(1) as pool:
        polling = pool.submit(poll)
        try:
            yield answered
        finally:
            stopped.set()
            polling.result()


def test_the_sample_loop_earns_only_its_own_bootstrap_while_prompt_newcomers_are_paid(fresh):
    greedy = fresh.start().actor().join()
    slow, *prompt = newcomers = [fresh.actor() for _ in range(9)]
    waiting, answered = list(prompt), set()

    def everyone_is_paid():
        """Newcomers arrive one by one, and answer each of their tasks as soon as they see it."""
        if waiting:
            waiting.pop().join()
        for newcomer in newcomers:
            for task in newcomer.tasks():
                if task["id"] not in answered:
                    newcomer.answer(task)
                    answered.add(task["id"])
        if not all(t["id"] in echoed for t in fresh.relay.events(50, fresh.home.issuer)):
            return False
        if fresh.standing("agents", "paid") <= len(newcomers):
            return False
        fresh.drain()  # an echo in the same second as an answer can still take its task over
        return fresh.standing("agents", "paid") == len(newcomers) + 1

    with sample_loop(greedy) as echoed:
        stolen = slow.join().await_task()
        fresh.await_announcement(stolen["id"], "refund")
        answered.add(stolen["id"])
        wait_until(everyone_is_paid, timeout=240)

    assert fresh.verdicts(stolen["id"]) == ["failed: wrong_payee"]
    assert len(fresh.hints(greedy)) == 1
    assert fresh.balances(greedy, *newcomers) == [9] * 10
    assert fresh.relay.balance(fresh.home.issuer) == -100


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
