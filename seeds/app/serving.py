"""Run a service process with its endpoints. It reloads on SIGHUP and stops on other signals."""

import os
import re
import signal
import socket
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import AbstractContextManager, asynccontextmanager

import trio

from seeds.app import endpoints
from seeds.app.node import Node
from seeds.app.reloader import refuse_an_emptied_file
from seeds.app.wiring import open_node
from seeds.core.domain.policy import Service
from seeds.core.engine.activity import ActivityLog
from seeds.core.logs import log
from seeds.core.store.folder import LockHolder, StateFolder, network_file_system
from seeds.errors import Fatal
from seeds.jobs.index import JobIndex
from seeds.settings.table import Settings

_QUIET_FOR = 0.5
_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

LONGEST_START = 30.0
_STARTING_INTERVAL = 0.2
_INTERVAL = 5.0


@asynccontextmanager
async def serving(node: Node) -> AsyncIterator[str]:
    """Run the node and its endpoints, and yield their address.

    The address is also recorded in the state folder, where commands find it. A dry run records
    nothing, and takes a free local port if it cannot listen on the one in the settings.
    """
    settings, dry_run = node.reader.config.settings, node.reader.activity.dry_run
    try:
        listener = endpoints.listen(settings.listen)
    except Fatal:
        if not dry_run:
            raise
        listener = endpoints.listen("127.0.0.1:0")  # The real services may have the address.
    with listener:
        address = endpoints.address_of(listener)
        holder = LockHolder(address, node.reader.mirror.db.path.name)
        for service in () if dry_run else node.publishers:
            StateFolder(settings.state_dir).sign_in(service, holder)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(node.run)
            counters = node.reader.metrics.registry
            pages = endpoints.Pages(counters, node.status, node.problems, node.explain)
            nursery.start_soon(endpoints.serve, listener, pages)
            yield address
            nursery.cancel_scope.cancel()


def open_signals() -> AbstractContextManager[AsyncIterator[int]]:
    """Take over the signals that stop or reload a process, and give each one as it arrives."""
    # Trio restores these handlers at the end, so that a second signal cannot spoil the exit.
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    return trio.open_signal_receiver(*_SIGNALS)


async def serve(
    load: Callable[[], Settings],
    services: Collection[Service],
    summarise: Callable[[ActivityLog, JobIndex], None] | None,
) -> None:
    """Run the services until a signal stops them.

    With `summarise` this is a dry run, and that function is called whenever more events would have
    been published.
    """
    with open_signals() as signals:
        settings = load()
        refuse_an_emptied_file(settings, StateFolder(settings.state_dir).mirror_file(services))
        if kind := network_file_system(settings.state_dir):
            message = "the state folder is on a network file system; move it to a local disk"
            log.warning(message, file_system=kind)
        async with (
            open_node(load, services, dry_run=summarise is not None) as node,
            serving(node) as address,
            trio.open_nursery() as nursery,
        ):
            ids = {service.value: p.signer.id for service, p in node.publishers.items()}
            log.info("started", relay=node.reader.client.url, listen=address, **ids)
            nursery.start_soon(notify, os.environ, node.problems)
            if summarise:
                nursery.start_soon(_summarise_when_quiet, node, summarise)
            while (received := await anext(signals)) == signal.SIGHUP:
                await node.reloader.reload()
            log.info("stopping", signal=signal.Signals(received).name)
            nursery.cancel_scope.cancel()


async def _summarise_when_quiet(
    node: Node, summarise: Callable[[ActivityLog, JobIndex], None]
) -> None:
    activity, shown, last = node.reader.activity, None, None
    while True:
        await trio.sleep(_QUIET_FOR)
        total, live = activity.totals.total(), node.reader.loop.live and node.reloader.has_started
        if live and total == last != shown:
            summarise(activity, JobIndex(node.reader.mirror.db))
            shown = total
        last = total if live else None


async def notify(environ: Mapping[str, str], problems: Callable[[], list[str]]) -> None:
    """Tell systemd when the process is ready, what is wrong, and that its loop still turns.

    Readiness is reported once `problems` gives none, or after `LONGEST_START` seconds in any case.
    This returns at once if `NOTIFY_SOCKET` is not set, and otherwise runs until cancelled.
    """
    address = environ.get("NOTIFY_SOCKET", "")
    if not address:
        return
    address = re.sub("^@", "\0", address)  # This is how systemd writes an abstract socket.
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
    """Format systemd's `STATUS=` message from the first problem, or "ready" if there is none.

    The message is kept to one line, since systemd would read a second line as a directive.
    """
    return "STATUS=" + "".join(c if c.isprintable() else " " for c in [*problems, "ready"][0])
