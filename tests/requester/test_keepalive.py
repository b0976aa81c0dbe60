"""Open tasks that show the loop is up."""

import pytest

from tests.support.network import GOOD, HOUR, ago
from tests.support.waiting import wait_until

ON = {"requester.keepalive": True}
MARK = ("ambient", "keepalive")


def keepalives(net):
    """Ours, once all that is due has gone out."""
    net.drain_requester()
    return net.relay.events(50, net.home.issuer, MARK)


def test_an_empty_log_gets_one_open_task_that_anyone_can_earn_from(fresh):
    (task,) = keepalives(fresh.start(ON))
    assert not {"bootstrap_for", "p"} & {tag[0] for tag in task["tags"]}
    assert fresh.services.metric("tasks_issued_total", reason="keepalive") == 1
    fresh.lose_state()
    assert keepalives(fresh.start()) == [task]

    passer_by = fresh.actor()
    passer_by.answer(task)
    fresh.await_announcement(task["id"], "release")
    assert keepalives(fresh) == [task]
    assert fresh.balances(passer_by) == [9]
    fresh.complete(passer_by.join(), 1)
    assert fresh.balances(passer_by) == [18]


@pytest.mark.parametrize(("quiet_for", "issued"), [(HOUR - 600, 0), (3 * HOUR, 1)])
def test_the_next_comes_after_one_to_three_quiet_hours(fresh, quiet_for, issued):
    fresh.former.request(tags=[MARK], at=ago(6 * HOUR))
    fresh.reserve(fresh.actor(), at=ago(quiet_for))
    fresh.actor().request()  # a stranger's task does not break the quiet
    assert len(keepalives(fresh.start(ON))) == issued


@pytest.mark.parametrize("is_the_last", [True, False])
def test_none_is_issued_while_one_awaits_its_verdict(fresh, is_the_last):
    answered, provider = fresh.former.request(tags=[MARK], at=ago(48 * HOUR)).id, fresh.actor()
    if not is_the_last:
        fresh.former.request(tags=[MARK], at=ago(24 * HOUR))
    provider.result(answered, GOOD, at=ago(48 * HOUR - 5))
    requester = fresh.start(ON, "requester").services
    fresh.drain_requester()
    assert requester.metric("tasks_issued_total") == 0

    fresh.start(command="verifier").await_announcement(answered, "release")
    assert len(keepalives(fresh)) == 1
    assert fresh.balances(provider) == [9]


@pytest.mark.parametrize("tasks_per_hour", [0, 1])
def test_they_are_outside_the_budget(fresh, tasks_per_hour):
    assert len(keepalives(fresh.start(ON | {"requester.tasks_per_hour": tasks_per_hour}))) == 1
    newcomer = fresh.actor().join()
    fresh.drain_requester()
    assert len(newcomer.tasks()) == tasks_per_hour
    assert fresh.services.metric("budget_used_tasks", window="hour") == tasks_per_hour


@pytest.mark.parametrize(("max_supply", "issued"), [(9, 0), (10, 1)])
def test_they_are_inside_max_supply(fresh, max_supply, issued):
    assert len(keepalives(fresh.start(ON | {"requester.max_supply": max_supply}))) == issued
    newcomer = fresh.actor().join()
    fresh.drain_requester()
    assert newcomer.tasks() == []
    assert fresh.relay.credit(fresh.home.issuer)["locked"] == 10 * issued


def test_they_stop_on_pause(fresh):
    assert fresh.home.cli("pause").returncode == 0
    assert keepalives(fresh.start(ON)) == []
    assert fresh.home.cli("resume").returncode == 0
    wait_until(lambda: fresh.services.metric("paused") == 0)
    assert len(keepalives(fresh)) == 1
