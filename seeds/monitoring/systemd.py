"""systemd's notification protocol: readiness, status text and the watchdog."""

import socket
from collections.abc import Callable, Mapping

import trio

from seeds.monitoring.logs import log

_STARTING_INTERVAL = 0.2
_INTERVAL = 5.0


async def notify(environ: Mapping[str, str], problems: Callable[[], list[str]]) -> None:
    address = environ.get("NOTIFY_SOCKET", "")
    if not address:
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    watchdog = environ.get("WATCHDOG_USEC", "")
    interval = min(_INTERVAL, int(watchdog) / 3e6) if watchdog.isdecimal() else _INTERVAL

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.setblocking(False)

        def send(*lines: str) -> None:
            try:
                channel.sendto("\n".join(lines).encode(), address)
            except OSError as error:
                log.debug("cannot notify systemd", error=error.strerror)

        try:
            # A first catch-up, or a relay that is down, may outlast any fixed start timeout.
            while found := problems():
                send(f"STATUS={found[0]}", "EXTEND_TIMEOUT_USEC=60000000")
                await trio.sleep(_STARTING_INTERVAL)
            send("READY=1")
            while True:
                # Only a stalled loop should trip the watchdog: a restart cannot mend the relay.
                send("WATCHDOG=1", f"STATUS={(problems() or ['ready'])[0]}")
                await trio.sleep(interval)
        finally:
            send("STOPPING=1")
