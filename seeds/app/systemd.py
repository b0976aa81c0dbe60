"""Tell systemd when we are ready and what we wait for, and feed its watchdog."""

import re
import socket
from collections.abc import Callable, Mapping

import trio

from seeds.core.logs import log

LONGEST_START = 30.0
_STARTING_INTERVAL = 0.2
_INTERVAL = 5.0


async def notify(environ: Mapping[str, str], problems: Callable[[], list[str]]) -> None:
    address = environ.get("NOTIFY_SOCKET", "")
    if not address:
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    watchdog = environ.get("WATCHDOG_USEC", "")
    period = int(watchdog) / 1e6 if re.fullmatch("[0-9]{1,20}", watchdog) else 0
    interval = min(_INTERVAL, period / 3) if period else _INTERVAL

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.setblocking(False)

        def send(*lines: str) -> bool:
            try:
                channel.sendto("\n".join(lines).encode(), address)
            except OSError as error:
                log.debug("cannot notify systemd", error=error.strerror)
                return False
            return True

        try:
            # The boot waits for READY=1, and must not wait for a relay that may never come.
            deadline = trio.current_time() + LONGEST_START
            while (found := problems()) and trio.current_time() < deadline:
                send(_status(found), "EXTEND_TIMEOUT_USEC=60000000")
                await trio.sleep(_STARTING_INTERVAL)
            # The socket's queue can be full, and without this message the start times out.
            while not send("READY=1"):
                await trio.sleep(interval)
            while True:
                # Only a stalled loop should trip the watchdog: a restart cannot mend the relay.
                send("WATCHDOG=1", _status(problems()))
                await trio.sleep(interval)
        finally:
            send("STOPPING=1")


def _status(problems: list[str]) -> str:
    """Give the first problem as one line, since systemd would read a second as a directive."""
    text = problems[0] if problems else "ready"
    return "STATUS=" + "".join(c if c.isprintable() else " " for c in text)
