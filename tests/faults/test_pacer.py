"""The pacer, to the exact time."""

import math

from hypothesis import given
from hypothesis import strategies as st

from seeds.economy.outcomes import Priority
from seeds.relay.pacer import Pacer


def send_times(pacer, priority, count, latencies=(0,)):
    """Send as early as allowed, one request at a time."""
    now, times = 0.0, []
    while len(times) < count:
        lowest = pacer.lowest_allowed(now)
        if lowest is None or lowest < priority:
            now = pacer.next_easing(now)
            continue
        pacer.take(now)
        times.append(now)
        now += latencies[len(times) % len(latencies)]
        pacer.answered(now, counted=True)
    return times


def test_newcomers_get_every_slot_and_the_next_after_61_seconds():
    assert send_times(Pacer(60), Priority.NEWCOMER, 121) == [0] * 60 + [61] * 60 + [122]


def test_announcements_get_three_quarters_at_once_and_then_one_a_second():
    assert send_times(Pacer(60), Priority.ANNOUNCEMENT, 61) == [0] * 45 + [*range(1, 16), 61]


def test_anything_else_leaves_half_of_the_slots_free():
    assert send_times(Pacer(60), Priority.COURTESY, 31) == [0] * 30 + [61]


def test_a_slot_is_held_from_the_answer_and_not_from_the_request():
    assert send_times(Pacer(1), Priority.NEWCOMER, 3, latencies=[9]) == [0, 70, 140]


def test_requests_under_way_together_each_hold_a_slot_from_their_own_answer():
    pacer = Pacer(2)
    pacer.take(0)
    pacer.take(1)
    assert (pacer.lowest_allowed(70), pacer.next_easing(70)) == (None, math.inf)
    pacer.answered(70, counted=True)
    pacer.answered(75, counted=True)
    assert [pacer.used(now) for now in (130, 131, 135, 136)] == [2, 1, 1, 0]


def test_a_request_that_the_relay_did_not_count_gives_its_slot_back():
    pacer = Pacer(1)
    pacer.take(0)
    assert pacer.lowest_allowed(0) is None
    pacer.answered(1, counted=False)
    assert (pacer.lowest_allowed(1), pacer.next_easing(1)) == (Priority.COURTESY, math.inf)


def test_what_was_sent_before_a_restart_still_counts():
    pacer = Pacer(3)
    pacer.assume_sent([-1, -30, -61])
    assert send_times(pacer, Priority.NEWCOMER, 4) == [0, 31, 60, 61]


@given(st.integers(1, 12), st.lists(st.floats(0, 10), min_size=1, max_size=5), st.floats(0, 1))
def test_no_61_whole_seconds_hold_more_than_the_limit(limit, latencies, share):
    """The relay counts a request at some point between its start and its answer."""
    times = send_times(Pacer(limit), Priority.NEWCOMER, 40, latencies)
    delays = [share * (n % 2) * latencies[n % len(latencies)] for n in range(1, 41)]
    seconds = [int(time + delay) for time, delay in zip(times, delays, strict=True)]
    assert all(later - first > 60 for first, later in zip(seconds, seconds[limit:], strict=False))
