"""Run the demo: a real relay and both services, in a folder that is then removed."""

import csv
import os
import random
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

import click
import trio

from seeds.app.node import Node
from seeds.app.serving import serving
from seeds.app.wiring import open_node
from seeds.cli.demo import stories
from seeds.cli.market import show_market
from seeds.cli.newcomer import EventWatcher, Newcomer, open_watcher
from seeds.cli.run import ignore_signals
from seeds.core import logs
from seeds.core.domain.policy import DAY, Service
from seeds.core.metrics import Metrics
from seeds.core.relay.client import RelayClient
from seeds.core.store.folder import scratch_folder
from seeds.errors import Fatal, SetupError
from seeds.jobs.index import JobIndex
from seeds.market import report as market
from seeds.settings import load
from seeds.terminal import Styled, say, table

_KEEP_PAUSE = 4  # This keeps the traffic well inside a stock relay's limits.

ShowMarket = Callable[[dict[str, Any]], None]

_HOST = "127.0.0.1"
_STARTS_WITHIN = 60


@click.command()
@click.option("--keep", is_flag=True, help="Stay up with steady mixed traffic, until Ctrl-C.")
@click.option(
    "--listen", metavar="HOST:PORT", default="127.0.0.1:0", help="Where to serve /metrics."
)
def demo(keep: bool, listen: str) -> None:
    """Watch newcomers earn, do a job and trade, on a real local relay."""

    try:
        trio.run(run_demo, keep, listen, show_market)
    finally:
        ignore_signals()


async def run_demo(keep: bool, listen: str, show_market: ShowMarket) -> None:
    logs.configure("error")
    stops = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    # Trio restores these handlers at the end, so that a second signal cannot spoil the exit.
    for number in stops:
        signal.signal(number, lambda *_: None)
    with trio.open_signal_receiver(*stops) as signals:
        async with trio.open_nursery() as nursery:

            async def stop_on_signal() -> None:
                await anext(signals)
                nursery.cancel_scope.cancel()

            nursery.start_soon(stop_on_signal)
            with scratch_folder() as folder:
                await _stage(Path(folder), keep, listen, show_market)
            nursery.cancel_scope.cancel()


async def _stage(folder: Path, keep: bool, listen: str, show_market: ShowMarket) -> None:
    (jobs := folder / "jobs.csv").write_text("id,text\n")
    async with local_relay(folder) as url:
        values = {"relay.url": url, "state_dir": str(folder / "state"), "listen": listen}
        values |= {"requester.tasks_per_hour": "3000", "requester.tasks_per_day": "50000"}
        values |= {"requester.deadline": "2m", "requester.keepalive": "false"}
        values |= {"requester.jobs": str(jobs)}
        settings = load(None, {}, {name: ("the demo", value) for name, value in values.items()})
        client = RelayClient(settings.relay, Metrics())
        async with (
            open_node(lambda: settings, list(Service)) as node,
            serving(node) as address,
            aclosing(client),
            open_watcher(client) as watcher,
        ):
            say(f"A real relay is up at {url}, with both services.", "bold")
            cast = [await stories.tell(story, watcher, name) for name, story in stories.NEWCOMERS]
            await _put_up_a_job(jobs, node, watcher, cast)
            await stories.trade(cast[0], cast[1])
            await _show_balances(node, client, cast)
            say()
            view = node.reader.read_view()
            show_market(market.summary(view, view, view.now - DAY))
            if keep:
                say()
                say(f"Metrics: http://{address}/metrics", "bold")
                say(f"Try: anp2-seeds status --relay {url} --state-dir {settings.state_dir}")
                say("Mixed traffic follows, until Ctrl-C.")
                await _keep_going(jobs, node, watcher, cast)


async def _put_up_a_job(
    path: Path, node: Node, watcher: EventWatcher, paid: list[Newcomer]
) -> None:
    job = f"job-{sum(JobIndex(node.reader.mirror.db).count_states().values()) + 1}"
    with path.open("a", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow([job, stories.new_phrase()])
    await node.reloader.reload()
    await stories.do_job(job, watcher, paid)


async def _show_balances(node: Node, client: RelayClient, cast: list[Newcomer]) -> None:
    accounts = {newcomer.name: newcomer.id for newcomer in cast}
    accounts["issuer"] = node.publishers[Service.REQUESTER].signer.id
    accounts["treasury"] = node.reader.config.policy.treasury
    balances = {
        name: (await client.get_json(f"agents/{agent}/credit"))["balance"]
        for name, agent in accounts.items()
    }
    say()
    say("Balances, read from the relay", "bold")
    table((f"  {name}", Styled(f"{balance:+4}", "bold")) for name, balance in balances.items())
    if not all(balances[newcomer.name] > 0 for newcomer in cast):
        raise Fatal("the relay's ledger has not paid every newcomer")


async def _keep_going(jobs: Path, node: Node, watcher: EventWatcher, paid: list[Newcomer]) -> None:
    for number in count(len(paid) + 1):
        await trio.sleep(_KEEP_PAUSE)
        name, story = random.choice([*stories.NEWCOMERS, ("silent newcomer", stories.silent)])
        newcomer = await stories.tell(story, watcher, f"{name} {number}")
        if story is not stories.silent:
            if random.random() < 0.5:
                await stories.trade(newcomer, random.choice(paid))
            paid.append(newcomer)
        if number % 3 == 0:
            await _put_up_a_job(jobs, node, watcher, paid)


@asynccontextmanager
async def local_relay(folder: Path) -> AsyncIterator[str]:
    """Start the relay, and yield its URL."""
    if find_spec("anp2_relay") is None:
        raise SetupError('the demo needs the relay: install this package with its "demo" extra')
    with socket.create_server((_HOST, 0)) as spare:
        port = spare.getsockname()[1]
    env = {name: value for name, value in os.environ.items() if not name.startswith("ANP2_")}
    env |= {"ANP2_DB": str(folder / "relay.db"), "ANP2_HOST": _HOST, "ANP2_PORT": str(port)}
    process = await trio.lowlevel.open_process(
        [sys.executable, "-P", "-m", "anp2_relay"],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        await _wait_until_listening(process, port)
        yield f"http://{_HOST}:{port}"
    finally:
        process.kill()
        with trio.CancelScope(shield=True):
            await process.wait()


async def _wait_until_listening(process: trio.Process, port: int) -> None:
    with trio.move_on_after(_STARTS_WITHIN):
        while process.returncode is None:
            try:
                await (await trio.open_tcp_stream(_HOST, port)).aclose()
            except OSError:
                await trio.sleep(0.05)
            else:
                return
    raise Fatal(f"the relay did not start; to see why, run: {sys.executable} -m anp2_relay")
