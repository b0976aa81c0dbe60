"""systemd's readiness notification and watchdog, heard on a socket of the test's own."""

import secrets
import signal
import socket
import tempfile
from contextlib import suppress

import pytest
import trio

from seeds.app import serving
from tests.support.waiting import wait_until


class Manager:
    def __init__(self, channel, address):
        self.channel, self.address = channel, address
        channel.bind(address.replace("@", "\0"))
        channel.setblocking(False)

    def drain(self):
        """Return the lines sent since the last call."""
        lines = []
        with suppress(BlockingIOError):
            while True:
                lines += self.channel.recv(4096).decode().split("\n")
        return lines

    def until(self, start):
        lines = []

        def heard():
            lines.extend(self.drain())
            return any(line.startswith(start) for line in lines)

        wait_until(heard, start, timeout=90)
        return lines


@pytest.fixture
def channel():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        yield channel


@pytest.fixture
def manager(channel):
    # pytest's own folders can be too long for a socket's address.
    with tempfile.TemporaryDirectory() as folder:
        yield Manager(channel, f"{folder}/notify")


def test_the_unit_is_ready_once_caught_up_and_feeds_the_watchdog_through_an_outage(
    offline_site, manager
):
    site = offline_site
    unit = site.unit("anp2-seeds.service")
    process = unit.start(NOTIFY_SOCKET=manager.address, WATCHDOG_USEC="600000")
    starting = manager.until("STATUS=waiting for the relay")
    assert "READY=1" not in starting
    assert "EXTEND_TIMEOUT_USEC=60000000" in starting

    site.relay.start()
    manager.until("READY=1")
    assert process.is_ready()

    site.relay.kill()
    manager.until("STATUS=waiting for the relay")
    manager.until("WATCHDOG=1")
    process.popen.send_signal(signal.SIGTERM)
    manager.until("STOPPING=1")
    assert process.popen.wait(20) == 0


@pytest.mark.parametrize(
    ("watchdog", "pings"), [("3000000", 11), ("120000000", 3), ("0", 3), ("", 3), ("soon", 3)]
)
async def test_the_watchdog_is_fed_three_times_a_period_and_at_least_every_five_seconds(
    manager, autojump_clock, nursery, watchdog, pings
):
    nursery.start_soon(
        serving.notify, {"NOTIFY_SOCKET": manager.address, "WATCHDOG_USEC": watchdog}, list
    )
    lines = []
    for _ in range(21):
        await trio.sleep(0.5)
        lines += manager.drain()
    assert (lines.count("READY=1"), lines.count("WATCHDOG=1")) == (1, pings)


async def test_a_lasting_problem_holds_the_boot_for_thirty_seconds_and_no_longer(
    manager, autojump_clock, nursery
):
    environ = {"NOTIFY_SOCKET": manager.address, "WATCHDOG_USEC": "3000000"}
    nursery.start_soon(serving.notify, environ, lambda: ["waiting for the relay"])

    async def heard_until(moment):
        lines = []
        while trio.current_time() < moment:
            await trio.sleep(0.5)
            lines += manager.drain()
        return lines

    assert "READY=1" not in await heard_until(29.5)
    assert "READY=1" in await heard_until(30.5)
    assert await heard_until(33.5) == ["WATCHDOG=1", "STATUS=waiting for the relay"] * 3


async def test_an_abstract_socket_works(channel, autojump_clock):
    manager = Manager(channel, f"@anp2-seeds-test-{secrets.token_hex(8)}")
    with trio.move_on_after(1):
        await serving.notify({"NOTIFY_SOCKET": manager.address}, list)
    assert manager.drain() == ["READY=1", "WATCHDOG=1", "STATUS=ready", "STOPPING=1"]


async def test_a_problem_that_quotes_the_relay_stays_one_status_line(manager, autojump_clock):
    with trio.move_on_after(0.1):
        await serving.notify({"NOTIFY_SOCKET": manager.address}, lambda: ["no\nREADY=1\ud800"])
    assert [line.partition("=")[0] for line in manager.drain()] == [
        "STATUS",
        "EXTEND_TIMEOUT_USEC",
        "STOPPING",
    ]


async def test_notification_resumes_when_a_missing_socket_appears(manager, autojump_clock, nursery):
    address = f"{manager.address}-later"
    nursery.start_soon(serving.notify, {"NOTIFY_SOCKET": address}, list)
    await trio.sleep(12)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        later = Manager(channel, address)
        await trio.sleep(5)
        assert later.drain() == ["READY=1", "WATCHDOG=1", "STATUS=ready"]
