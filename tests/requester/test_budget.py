"""The rolling budget, the line that waits on it, and the ceiling on supply."""

import pytest

from tests.support.network import BAD, DAY, GOOD, HOUR, LIFETIME, ago


@pytest.mark.parametrize(
    ("setting", "window", "reason"),
    [("tasks_per_hour", HOUR, "hourly_budget"), ("tasks_per_day", DAY, "daily_budget")],
)
@pytest.mark.slow
def test_over_budget_newcomers_wait_in_the_order_that_we_saw_them(fresh, setting, window, reason):
    fresh.start({f"requester.{setting}": 2})
    spent_at = ago(window - 3)
    for _ in range(2):
        fresh.reserve(fresh.actor(), at=spent_at)
    # Each claims an earlier date than the last, and the first declares itself again.
    line = [fresh.actor().join(at=ago(100 * place + 10)) for place in range(4)]
    line[0].declare()

    tasks = [fresh.complete(newcomer, 1) for newcomer in line[:2]]
    assert all(task["created_at"] > spent_at + window for task in tasks)
    assert fresh.standing("agents", reason) == 2

    fresh.lose_state()
    fresh.start().drain()
    issued = fresh.relay.events(50, fresh.home.issuer)
    assert [task["id"] for task in issued] == [task["id"] for task in tasks]
    assert fresh.balances(*line) == [9, 9, 0, 0]


def test_max_supply_counts_credit_paid_and_promised_and_a_refund_makes_room(fresh):
    fresh.start({"requester.max_supply": 25, "requester.max_attempts": 1})
    paid, wrong, third, fourth = line = [fresh.actor().join() for _ in range(4)]
    fresh.complete(paid, 1)
    fresh.drain()
    assert [len(newcomer.tasks()) for newcomer in line] == [1, 1, 0, 0]
    assert fresh.standing("agents", "max_supply") == 2

    wrong.result(wrong.await_task()["id"], BAD)
    fresh.complete(third, 1)
    fresh.lose_state()
    fresh.start().drain()
    assert fourth.tasks() == []
    assert fresh.services.metric("supply_credits") == 20
    assert fresh.balances(*line) == [9, 0, 9, 0]


def test_a_backdated_answer_to_a_lapsed_task_cannot_break_max_supply(fresh):
    sleeper = fresh.actor()
    lapsed = fresh.reserve(sleeper, at=ago(2 * LIFETIME))
    newcomer = fresh.start({"requester.max_supply": 10}).actor().join()
    task = newcomer.await_task()
    fresh.services.stop()
    sleeper.result(lapsed, GOOD, at=ago(2 * LIFETIME - 5))
    newcomer.answer(task)
    fresh.lose_state()  # so that the answer goes by its date
    fresh.start().drain()
    assert fresh.standing("tasks", "max_supply") == 1
    assert fresh.balances(newcomer, sleeper) == [9, 0]
