"""The pacer, to the exact time."""

import math
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seeds.core.domain.lanes import Pace
from seeds.core.publishing.pacer import Pacer


def send_times(limit, pace, count, latencies=(0,), pacer=None):
    """Send as early as allowed, one request at a time."""
    now, times, pacer = 0.0, [], pacer or Pacer()
    while len(times) < count:
        slowest = pacer.slowest_open(limit, now)
        if slowest is None or slowest < pace:
            now = pacer.next_easing(limit, now) + 1e-9
            continue
        pacer.take()
        times.append(round(now, 6))
        now += latencies[len(times) % len(latencies)]
        pacer.answered(now, counted=True)
    return times


@pytest.mark.parametrize(
    ("pace", "at_once", "per_window"),
    [(Pace.URGENT, 40, 60), (Pace.STEADY, 30, 60), (Pace.SLACK, 30, 45), (Pace.SPARE, 30, 30)],
)
def test_each_pace_gets_a_share_at_once_and_the_rest_evenly(pace, at_once, per_window):
    times = send_times(60, pace, 10 * per_window)
    assert times.count(0) == at_once
    assert sum(time < 61 for time in times) == per_window
    assert times[-1] < 10 * 61


@pytest.mark.parametrize("pace", Pace)
def test_however_much_of_one_pace_is_sent_a_newcomers_slot_is_3_seconds_away_at_most(pace):
    times = send_times(60, pace, 400)
    for count, now in enumerate(times, 1):
        pacer = Pacer()
        pacer.assume_sent(times[:count])
        assert pacer.opens_at(Pace.URGENT, 60, now) <= now + 3


def test_a_slot_is_held_from_the_answer_and_not_from_the_request():
    assert send_times(1, Pace.URGENT, 3, latencies=[9]) == [0, 70, 140]


def test_requests_under_way_together_each_hold_a_slot_from_their_own_answer():
    pacer = Pacer()
    pacer.take()
    pacer.take()
    assert (pacer.slowest_open(2, 70), pacer.next_easing(2, 70)) == (None, math.inf)
    pacer.answered(70, counted=True)
    pacer.answered(75, counted=True)
    assert [pacer.used(now) for now in (130, 131, 135, 136)] == [2, 1, 1, 0]


def test_a_request_that_the_relay_did_not_count_gives_its_slot_back():
    pacer = Pacer()
    pacer.take()
    assert pacer.slowest_open(1, 0) is None
    pacer.answered(1, counted=False)
    assert (pacer.slowest_open(1, 1), pacer.next_easing(1, 1)) == (Pace.SPARE, math.inf)


def test_what_was_sent_before_a_restart_still_counts():
    pacer = Pacer()
    pacer.assume_sent([-1, -30, -61])
    times = [-30, -1, *send_times(3, Pace.URGENT, 4, pacer=pacer)]
    assert min(later - first for first, later in zip(times, times[3:], strict=False)) == 61
    assert max(later - first for first, later in pairwise(times)) <= 31


@given(st.integers(1, 12), st.lists(st.floats(0, 10), min_size=1, max_size=5), st.floats(0, 1))
def test_no_61_whole_seconds_hold_more_than_the_limit(limit, latencies, share):
    """The relay counts a request at some point between its start and its answer."""
    times = send_times(limit, Pace.URGENT, 40, latencies)
    delays = [share * (n % 2) * latencies[n % len(latencies)] for n in range(1, 41)]
    seconds = [int(time + delay) for time, delay in zip(times, delays, strict=True)]
    assert all(later - first > 60 for first, later in zip(seconds, seconds[limit:], strict=False))
