"""The stream fails in each of its ways, and the sweep covers for it."""

import json
import signal

import pytest

from seeds.core.relay.pages import MAX_FRAME_BYTES
from tests.support.agents import Actor
from tests.support.fault_checks import answer_all, assert_paid_once, assert_served_once, join
from tests.support.waiting import wait_until


def start_streaming(home):
    services = home.start()
    wait_until(lambda: services.status()["relay"]["stream_connected"], "the stream")
    return services


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["ends", "hangs", "buffered", "ping-only"])
def test_what_a_failed_stream_missed_is_found_in_time_and_we_reconnect(relay, home, proxy, fault):
    services = start_streaming(home)
    proxy.stream = fault
    newcomers = join(relay, 2)
    answer_all(newcomers, timeout=15)
    # A stream is blamed only for what it misses after the sweeps that followed its opening.
    while len(proxy.seen(path="/stream")) == 1:
        assert len(newcomers) < 6, "no reconnection"
        newcomers += join(relay, 1)
        answer_all(newcomers[-1:], timeout=15)

    proxy.heal()
    wait_until(lambda: services.status()["relay"]["stream_connected"], "the stream")
    assert_paid_once(relay, home, newcomers)
    assert services.metric("events_swept_total") >= 4
    assert services.is_ready()


@pytest.mark.parametrize("status", [404, 503])
@pytest.mark.slow
def test_the_services_work_with_no_stream_at_all(relay, home, proxy, status):
    proxy.answer(status, path="/stream")
    services = home.start()
    assert_served_once(relay, home, join(relay, 3), timeout=15)
    assert services.is_ready()
    assert not services.status()["relay"]["stream_connected"]


@pytest.mark.slow
def test_a_reader_that_the_relay_drops_for_falling_behind_recovers(relay, home):
    services = start_streaming(home)
    services.popen.send_signal(signal.SIGSTOP)
    chatterer = Actor(relay)
    for number in range(450):  # enough to fill the sockets' buffers, and then the relay's queue
        chatterer.publish(1, f"{number:060000}")
    newcomers = join(relay, 2)
    services.popen.send_signal(signal.SIGCONT)
    assert_served_once(relay, home, newcomers, timeout=15)
    wait_until(lambda: services.metric("stream_reconnects_total"), "a new stream")
    assert services.metric("events_swept_total") >= 4


def frame(value):
    return b"data: " + json.dumps(value).encode() + b"\n\n"


def test_bad_frames_are_counted_and_skipped_on_the_same_connection(relay, home, proxy):
    services = start_streaming(home)
    victim = Actor(relay)
    victim.profile()
    real = json.loads(victim.sign(4, {"cap": "transform.text.demo"}).to_wire())
    defects = {
        "broken_frame": [
            b'data: {"id": \n\n',
            b"data: \xff\xfe\n\n",
            b"data: " + b"[" * 9999 + b"\n\n",
        ],
        "bad_envelope": [frame([]), frame(real | {"kind": "4"}), frame(real | {"tags": [[1]]})],
        "wrong_id": [frame(real | {"content": "{}"})],
        "bad_signature": [frame(real | {"sig": Actor().sign(4, "").sig})],
        "oversized_frame": [frame("x" * 3 * MAX_FRAME_BYTES)],
    }
    for frames in defects.values():
        proxy.inject(b"".join(frames))

    assert_served_once(relay, home, join(relay, 1))
    counted = {
        defect: services.metric("events_rejected_total", reason=defect) for defect in defects
    }
    assert counted == {defect: len(frames) for defect, frames in defects.items()}
    assert not victim.tasks()
    assert services.metric("stream_reconnects_total") == 0


def test_unicode_line_separators_do_not_cut_a_frame(relay, home):
    services = start_streaming(home)
    newcomer = Actor(relay)
    newcomer.publish(0, '{"name": "a\u2028b\u2029c\u0085d"}')
    newcomer.declare()
    assert_served_once(relay, home, [newcomer])
    assert services.metric("events_rejected_total") == 0
