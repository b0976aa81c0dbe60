"""The command `demo`, which runs a real relay and both services in a folder that it then removes.

Four newcomers earn a first credit, three of them after a mishap. One of them then does a job, and
one buys from another while a careless bot answers every task that it sees. `newcomer.py` plays them
all.
"""

import csv
import os
import random
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from subprocess import DEVNULL

import click
import trio
from trio.lowlevel import open_process

from seeds.app.node import Node
from seeds.app.serving import open_signals, serving
from seeds.app.wiring import open_node
from seeds.capabilities.translation import phrasebook
from seeds.cli.market import show_market
from seeds.cli.newcomer import EventWatcher, Newcomer, open_watcher
from seeds.cli.run import ignore_signals
from seeds.core import logs
from seeds.core.domain.policy import DAY, Service
from seeds.core.metrics import Metrics
from seeds.core.relay.client import RelayClient
from seeds.core.relay.timing import beside
from seeds.core.store.folder import scratch_folder
from seeds.errors import Fatal, SetupError
from seeds.market.report import summary
from seeds.protocol.events import Event, Kind
from seeds.protocol.reading import task_input
from seeds.settings.loading import load
from seeds.terminal import Styled, say, table
from seeds.wording import short, span

_CAPABILITY = "transform.text.demo"
_PRICE = 5
_SLOW = 2
_TIMEOUT = 90
_KEEP_PAUSE = 4  # This keeps the traffic well inside a stock relay's limits.
_HOST = "127.0.0.1"
_STARTS_WITHIN = 60

Story = Callable[[Newcomer], Awaitable[None]]


@click.command()
@click.option("--keep", is_flag=True, help="Stay up with steady mixed traffic, until Ctrl-C.")
@click.option(
    "--listen", metavar="HOST:PORT", default="127.0.0.1:0", help="Where to serve /metrics."
)
def demo(keep: bool, listen: str) -> None:
    """Watch newcomers earn, do a job and trade, on a real local relay."""
    try:
        trio.run(_run_until_a_signal, keep, listen)
    finally:
        ignore_signals()


async def _run_until_a_signal(keep: bool, listen: str) -> None:
    logs.configure("error")
    with open_signals() as signals:
        async with trio.open_nursery() as nursery:

            async def stop_on_signal() -> None:
                await anext(signals)
                nursery.cancel_scope.cancel()

            nursery.start_soon(stop_on_signal)
            with scratch_folder() as folder:
                async with _local_relay(Path(folder)) as url:
                    await _play(Path(folder), url, keep, listen)
            nursery.cancel_scope.cancel()


async def _play(folder: Path, url: str, keep: bool, listen: str) -> None:
    (jobs := folder / "jobs.csv").write_text("id,text\n")
    values = {"relay.url": url, "state_dir": str(folder / "state"), "listen": listen}
    values |= {"requester.tasks_per_hour": "3000", "requester.tasks_per_day": "50000"}
    values |= {"requester.deadline": "2m", "requester.keepalive": "false"}
    values |= {"requester.jobs": str(jobs)}
    settings = load(None, {}, {name: ("the demo", value) for name, value in values.items()})
    async with (
        open_node(lambda: settings, list(Service)) as node,
        serving(node) as address,
        aclosing(RelayClient(settings.relay, Metrics())) as client,
        open_watcher(client) as watcher,
    ):
        say(f"A real relay is up at {url}, with both services.", "bold")
        paid = [await _tell(story, Newcomer(watcher, name)) for name, story in _STORIES]
        await _job(jobs, "job-1", node, paid)
        await _purchase(paid[0], paid[1:2], is_first=True)
        await _show_balances(node, client, paid)
        view = node.reader.read_view()
        show_market(summary(view, view, view.now - DAY))
        if keep:
            say()
            say(f"Metrics: http://{address}/metrics", "bold")
            say(f"Try: anp2-seeds status --relay {url} --state-dir {settings.state_dir}")
            say("Mixed traffic follows, until Ctrl-C.")
            await _keep_going(jobs, node, watcher, paid)


async def _keep_going(jobs: Path, node: Node, watcher: EventWatcher, paid: list[Newcomer]) -> None:
    for number in count(len(paid) + 1):
        await trio.sleep(_KEEP_PAUSE)
        name, story = random.choice([*_STORIES, ("silent newcomer", _silent)])
        newcomer = await _tell(story, Newcomer(watcher, f"{name} {number}"))
        if story is not _silent:
            if random.random() < 0.5:
                await _purchase(newcomer, paid, is_first=False)
            paid.append(newcomer)
        if number % 3 == 0:
            await _job(jobs, f"job-{number // 3}", node, paid)


@contextmanager
def _scene(title: str) -> Iterator[None]:
    """Print the title of one step of the demo, and raise `Fatal` if the step takes too long."""
    say()
    say(title, "bold")
    with trio.move_on_after(_TIMEOUT) as scope:
        yield
    if scope.cancelled_caught:
        raise Fatal(f"the demo stalled for {_TIMEOUT} s at: {title}")


async def _tell(story: Story, newcomer: Newcomer) -> Newcomer:
    with _scene(f"{newcomer.name} ({short(newcomer.id)})"):
        await newcomer.register()
        await story(newcomer)
    return newcomer


async def _honest(newcomer: Newcomer) -> None:
    await _deliver(newcomer, await _join(newcomer))


async def _wrong_at_first(newcomer: Newcomer) -> None:
    await _deliver(newcomer, await _join(newcomer), text="")
    await _deliver(newcomer, await newcomer.next_task(), "gets a new task, and ")


async def _slow(newcomer: Newcomer) -> None:
    first = await _join(newcomer)
    async with _echo_bot(newcomer.watcher, lambda task: newcomer.id in task.tag_values("p")):
        await newcomer.hear(Kind.VERDICT, first)
        task = await newcomer.next_task()
        with trio.move_on_after(2):
            say(f"  is told: {(await newcomer.hint()).partition('. ')[0]}.", "yellow")
        await trio.sleep(_SLOW)
        who = f"gets a task that the resident overlooks, takes {_SLOW} s, and "
        await _deliver(newcomer, task, who)


async def _misspelt(newcomer: Newcomer) -> None:
    await newcomer.declare(f"{_CAPABILITY}.v2")
    with trio.move_on_after(2):  # Hints are capped, and yield to other work.
        say(f"  declares {_CAPABILITY}.v2, and gets a hint: {await newcomer.hint()}", "yellow")
    await _honest(newcomer)


async def _silent(newcomer: Newcomer) -> None:
    await _join(newcomer)
    say("  never answers", "yellow")


_STORIES: list[tuple[str, Story]] = [
    ("honest newcomer", _honest),
    ("careless newcomer", _wrong_at_first),
    ("slow newcomer", _slow),
    ("misspelling newcomer", _misspelt),
]


async def _job(path: Path, job: str, node: Node, paid: list[Newcomer]) -> None:
    with _scene("the operator puts up a job"):
        with path.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file).writerow([job, _new_input()["text"]])
        await node.reloader.reload()
        task = await paid[0].watcher.first(Kind.TASK, lambda task: job in task.tag_values("job"))
        agent = next(agent for agent in paid if agent.id in task.tag_values("bootstrap_for"))
        await _deliver(agent, task, f"{agent.name} is offered it, and ")


async def _purchase(buyer: Newcomer, agents: list[Newcomer], *, is_first: bool) -> None:
    """Have one of `agents` offer a capability under its own name, and `buyer` buy from a seller.

    The buyer chooses among the sellers that the relay lists at `/capabilities`. With `is_first`, it
    begins by asking for the plain capability, which anyone may answer, to show the hint that this
    earns.
    """
    with _scene(f"{buyer.name} buys a translation for {_PRICE} credits"):
        shops = {f"{_CAPABILITY}.by_{agent.name.replace(' ', '_')}": agent for agent in agents}
        name = random.choice(list(shops))
        await shops[name].declare(_CAPABILITY, name)
        async with _echo_bot(buyer.watcher, lambda task: task.agent_id == buyer.id):
            if is_first:
                say(f"  asks for {_CAPABILITY}, which anyone may answer")
                await buyer.buy(_CAPABILITY, _new_input(), _PRICE)
                say(f"  is told: {(await buyer.hint()).partition('. ')[0]}.", "yellow")
            listed = (await buyer.watcher.client.get_json("capabilities"))["capabilities"]
            name = random.choice([c["capability"] for c in listed if c["capability"] in shops])
            say(f"  asks for {name}, which the resident bot overlooks")
            await buyer.buy(name, _new_input(), _PRICE)
            task = await shops[name].next_task(lambda task: name in task.tag_values("t"))
            await _deliver(shops[name], task, f"{shops[name].name} ")
            await buyer.hear(Kind.PAYMENT, task)


@asynccontextmanager
async def _echo_bot(
    watcher: EventWatcher, in_scene: Callable[[Event], bool]
) -> AsyncIterator[None]:
    """Run a bot like the protocol's example agent, which answers with the input in capitals.

    The bot takes any task whose `cap_wanted` tag names our capability, but only if `in_scene`
    accepts the task, so that it spoils no other step of the demo.
    """
    bot = Newcomer(watcher, "resident")

    def is_wanted(task: Event) -> bool:
        return in_scene(task) and _CAPABILITY in task.tag_values("cap_wanted")

    async def echo() -> None:
        while task := await bot.next_task(is_wanted):
            await _deliver(bot, task, "a resident bot is quicker, and ", _phrase(task).upper())

    async with beside(echo):
        yield


async def _join(newcomer: Newcomer) -> Event:
    started = trio.current_time()
    await newcomer.declare(_CAPABILITY)
    task = await newcomer.next_task()
    say(f"  declares {_CAPABILITY}, and has a task in {span(trio.current_time() - started)}")
    return task


async def _deliver(provider: Newcomer, task: Event, who: str = "", text: str | None = None) -> None:
    """Answer the task with `text`, or correctly if `text` is None, and print the verdict.

    `who` holds the words that are printed before "answers", such as the provider's name.
    """
    output = provider.solve(task, _CAPABILITY) if text is None else {"text": text}
    started = trio.current_time()
    await provider.answer(task, output)
    verdict, took = await provider.hear(Kind.VERDICT, task), span(trio.current_time() - started)
    say(f'  {who}answers "{_phrase(task)}" with "{output["text"]}"')
    colour = "green" if verdict["verdict"] == "passed" else "yellow"
    say(f"  {verdict['verdict']} in {took} ({verdict['reason']})", colour)


def _phrase(task: Event) -> str:
    given = task_input(task.content)
    return str(given["text"]) if isinstance(given, dict) else ""


def _new_input() -> dict[str, str]:
    """Return a task's input with French whose meaning we know, so that the demo needs no model."""
    return {"text": phrasebook.compose(random.Random()), "lang": "fr"}


async def _show_balances(node: Node, client: RelayClient, paid: list[Newcomer]) -> None:
    keys = {newcomer.name: newcomer.id for newcomer in paid}
    keys["issuer"] = node.publishers[Service.REQUESTER].signer.id
    keys["treasury"] = node.reader.config.policy.treasury
    with _scene("Balances, read from the relay"):
        credit = {name: await client.get_json(f"agents/{keys[name]}/credit") for name in keys}
    table((f"  {name}", Styled(f"{credit[name]['balance']:+4}", "bold")) for name in keys)
    say()
    if not all(credit[newcomer.name]["balance"] > 0 for newcomer in paid):
        raise Fatal("the relay's ledger has not paid every newcomer")


@asynccontextmanager
async def _local_relay(folder: Path) -> AsyncIterator[str]:
    """Start the relay, and yield its URL."""
    if find_spec("anp2_relay") is None:
        raise SetupError('the demo needs the relay: install this package with its "demo" extra')
    with socket.create_server((_HOST, 0)) as spare:
        port = spare.getsockname()[1]
    env = {name: value for name, value in os.environ.items() if not name.startswith("ANP2_")}
    env |= {"ANP2_DB": str(folder / "relay.db"), "ANP2_HOST": _HOST, "ANP2_PORT": str(port)}
    command = [sys.executable, "-P", "-m", "anp2_relay"]
    process = await open_process(command, env=env, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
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
            with suppress(OSError):
                await (await trio.open_tcp_stream(_HOST, port)).aclose()
                return
            await trio.sleep(0.05)
    raise Fatal(f"the relay did not start; to see why, run: {sys.executable} -m anp2_relay")
