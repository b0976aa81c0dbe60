"""The one rule that admits every task."""

from bisect import bisect_left

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seeds.core.domain.decisions import EventType, PendingEvent
from seeds.core.domain.lanes import BULK_LANES, TASK_LANES, Head, Lane
from seeds.core.domain.orders import Orders
from seeds.core.domain.policy import DAY, HOUR
from seeds.requester.rules.admission import Issuance, contenders, expected_at, hold_up, is_crowd
from tests.support.builders import NOW, decide, result, snapshot, stolen, task

SIGNED = PendingEvent(EventType.TASK, "agent", "first_task", Lane.FIRST_TASK, amount=10)


class Issuer:
    """Issues in a lane as soon as it may."""

    def __init__(self, **changes):
        self.rules, self.now, self.log = snapshot(**changes), NOW, Issuance([], [])

    def wait(self, lane, ahead=0):
        return hold_up(lane, self.log, self.rules, self.now, ahead)

    def issue(self, lane, count=1):
        for _ in range(count):
            while wait := self.wait(lane):
                self.now = wait.until
            self.log.dates.append(int(self.now))
            if lane in BULK_LANES:
                self.log.bulk_dates.append(int(self.now))
        return self.now - NOW


def most_within(dates, window):
    return max(bisect_left(dates, date + window + 1) - n for n, date in enumerate(dates))


@pytest.mark.parametrize(
    ("limit", "window", "reason"),
    [("tasks_per_hour", HOUR, "hourly_budget"), ("tasks_per_day", DAY, "daily_budget")],
)
@pytest.mark.parametrize(("unconfirmed", "frees_first"), [(0, NOW), (1, NOW + 7)])
def test_a_spent_budget_opens_the_second_after_a_task_leaves_the_window(
    limit, window, reason, unconfirmed, frees_first
):
    issued = Issuance([NOW, NOW + 7])
    rules = snapshot(unconfirmed=[SIGNED] * unconfirmed, **{limit: 2})
    held = hold_up(Lane.FIRST_TASK, issued, rules, frees_first + window + 0.9)
    assert held == (reason, frees_first + window + 1)
    assert hold_up(Lane.FIRST_TASK, issued, rules, held.until) is None
    assert hold_up(Lane.KEEPALIVE, issued, rules, NOW + 7) is None


@pytest.mark.parametrize("lane", [*TASK_LANES, Lane.KEEPALIVE])
def test_the_last_reward_may_reach_max_supply_but_not_pass_it(lane):
    issued = Issuance([], committed=80)
    assert hold_up(lane, issued, snapshot(unconfirmed=[SIGNED], max_supply=100), NOW) is None
    held = hold_up(lane, issued, snapshot(unconfirmed=[SIGNED], max_supply=99), NOW)
    assert held.reason == "max_supply"


@pytest.mark.parametrize("lane", TASK_LANES)
def test_no_lane_passes_a_pause_or_a_budget_of_nothing(lane):
    assert hold_up(lane, Issuance([]), snapshot(Orders(paused=True)), NOW) == ("paused", None)
    assert hold_up(lane, Issuance([]), snapshot(tasks_per_hour=0), NOW) == ("hourly_budget", None)


def test_the_twenty_second_sign_up_is_the_first_of_a_crowd():
    assert [is_crowd(others) for others in (20, 21)] == [False, True]


@pytest.mark.parametrize("per_hour", [1, 5, 20, 21, 300])
def test_a_burst_of_twenty_on_a_quiet_relay_is_held_only_by_the_plain_budget(per_hour):
    assert Issuer(tasks_per_hour=per_hour).issue(Lane.FIRST_TASK, min(per_hour, 20)) == 0


@pytest.mark.parametrize(
    ("lane", "reason"), [(Lane.CROWD, "in_crowd"), (Lane.SILENT, "never_answered")]
)
def test_a_bulk_lane_gets_half_of_each_window_and_always_leaves_a_burst_free(lane, reason):
    issuer = Issuer()
    assert issuer.issue(lane, 150) == 0
    assert issuer.wait(lane).reason == reason
    for _ in range(600):
        issuer.issue(lane)
        assert issuer.wait(Lane.FIRST_TASK, ahead=20) is None
    assert [most_within(issuer.log.dates, window) for window in (HOUR, DAY)] == [150, 500]


@pytest.mark.parametrize("lane", [Lane.FIRST_TASK, Lane.REPEAT])
def test_under_endless_demand_the_next_slot_is_never_five_minutes_away(lane):
    issuer, waits = Issuer(), []
    for _ in range(2200):
        issuer.issue(lane)
        wait = issuer.wait(Lane.FIRST_TASK)
        waits.append(wait.until - issuer.now if wait else 0)
    assert max(waits) < 300
    assert issuer.now - NOW > 2 * DAY


def test_with_no_reserve_the_whole_budget_goes_at_once_in_one_lane():
    assert Issuer(reserve=0).issue(Lane.FIRST_TASK, 300) == 0
    rules = snapshot(reserve=0)
    assert decide([], NOW, rules, in_crowd=True).lane is Lane.FIRST_TASK
    assert decide([task()], NOW + 700, rules).lane is Lane.FIRST_TASK


@pytest.mark.parametrize("lane", [Lane.FIRST_TASK, Lane.CROWD])
@pytest.mark.parametrize("ahead", [0, 9, 99, 250, 700, 1200])
def test_the_estimate_is_each_ones_own_turn(lane, ahead):
    issuer = Issuer()
    issuer.issue(Lane.FIRST_TASK, 21)
    issuer.issue(lane, 200)
    expected = expected_at(lane, issuer.log, issuer.rules, issuer.now, ahead) - NOW
    assert issuer.issue(lane, ahead + 1) == pytest.approx(expected, rel=0.02, abs=2)


@given(
    st.integers(1, 60),
    st.integers(1, 200),
    st.sampled_from([0, 0.1, 0.5, 0.9]),
    st.lists(st.tuples(st.sampled_from(TASK_LANES), st.integers(1, 40)), min_size=1, max_size=6),
)
def test_no_mix_of_lanes_exceeds_the_budget(per_hour, per_day, reserve, demand):
    issuer = Issuer(tasks_per_hour=per_hour, tasks_per_day=per_day, reserve=reserve)
    for lane, count in demand:
        issuer.issue(lane, count)
    assert most_within(issuer.log.dates, HOUR) <= per_hour
    assert most_within(issuer.log.dates, DAY) <= per_day


def test_each_claim_has_its_lane():
    late = [result(at=NOW + 650)]
    approved, reissued = Orders(approved={"newcomer"}), Orders(reissues={"newcomer": 3})
    claims = [
        (Lane.ORDERED, decide([], NOW, snapshot(approved), in_crowd=True)),
        (Lane.ORDERED, decide([task()] * 3, NOW + 700, snapshot(reissued), in_crowd=True)),
        (Lane.FIRST_TASK, decide([], NOW)),
        (Lane.REPEAT, decide([stolen()], NOW + 2)),
        (
            Lane.LATE_REPEAT,
            decide([task(results=[result("resident", NOW + 650), *late])], NOW + 700),
        ),
        (Lane.CROWD, decide([], NOW, in_crowd=True)),
        (Lane.CROWD, decide([stolen()], NOW + 2, in_crowd=True)),
        (Lane.SILENT, decide([task()], NOW + 700)),
    ]
    assert [outcome.lane for _, outcome in claims] == [lane for lane, _ in claims]


def test_a_repeat_that_outworks_the_first_tasks_goes_before_them():
    first, silent = Head("first", Lane.FIRST_TASK, 12), Head("silent", Lane.SILENT, 20)

    def order(bits):
        return [h.subject for h in contenders([first, Head("repeat", Lane.REPEAT, bits), silent])]

    assert order(12) == ["first", "repeat", "silent"]
    assert order(13) == ["repeat", "first", "silent"]
