"""`demo`: a real relay, both services and a few newcomers, in a folder that is then removed."""

import random
import signal
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from itertools import count
from pathlib import Path

import trio

from seeds.cli.local_relay import local_relay
from seeds.cli.newcomer import Lookout, Newcomer, open_lookout
from seeds.cli.terminal import say, short, span, table, text
from seeds.economy.outcomes import Service
from seeds.errors import Fatal
from seeds.monitoring import logs
from seeds.monitoring.metrics import Metrics
from seeds.protocol.bodies import task_input
from seeds.protocol.events import Event, Kind
from seeds.relay.client import RelayClient
from seeds.services.node import Node, open_node
from seeds.services.process import serving
from seeds.settings import load

_CAPABILITY = "transform.text.demo"
_STORY_TIMEOUT = 90
_KEEP_PAUSE = 4  # well inside a stock relay's limits


async def run_demo(keep: bool, listen: str) -> None:
    logs.configure("error")
    stops = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    with trio.open_signal_receiver(*stops) as signals:
        async with trio.open_nursery() as nursery:

            async def stop_on_signal() -> None:
                await anext(signals)
                nursery.cancel_scope.cancel()

            nursery.start_soon(stop_on_signal)
            with tempfile.TemporaryDirectory(prefix="anp2-seeds-demo-") as folder:
                await _stage(Path(folder), keep, listen)
            nursery.cancel_scope.cancel()


async def _stage(folder: Path, keep: bool, listen: str) -> None:
    async with local_relay(folder) as url:
        values = {"relay.url": url, "state_dir": str(folder / "state"), "listen": listen}
        values |= {"requester.tasks_per_hour": "3000", "requester.tasks_per_day": "50000"}
        values |= {"requester.deadline": "2m", "requester.keepalive": "false"}
        settings = load(None, {}, {name: ("the demo", value) for name, value in values.items()})
        client = RelayClient(settings.relay, Metrics())
        async with (
            open_node(settings, list(Service)) as node,
            serving(node) as address,
            aclosing(client),
            open_lookout(client) as lookout,
        ):
            say(f"A real relay is up at {url}, with both services.", "bold")
            cast = [await _tell(story, lookout, name) for name, story in _STORIES]
            await _show_balances(node, client, cast)
            if keep:
                say()
                say(f"Metrics: http://{address}/metrics", "bold")
                say(f"Try: anp2-seeds status --relay {url} --state-dir {settings.state_dir}")
                say("Mixed traffic follows, until Ctrl-C.")
                await _keep_going(lookout)


Story = Callable[[Newcomer, Lookout], Awaitable[None]]


async def _tell(story: Story, lookout: Lookout, name: str) -> Newcomer:
    newcomer = Newcomer(lookout, name)
    say()
    say(f"{name} ({short(newcomer.id)})", "bold")
    with trio.move_on_after(_STORY_TIMEOUT):
        await newcomer.register()
        await story(newcomer, lookout)
        return newcomer
    raise Fatal(f"the demo's {name} was not served in {_STORY_TIMEOUT} s")


async def _join(newcomer: Newcomer) -> Event:
    started = trio.current_time()
    await newcomer.declare(_CAPABILITY)
    task = await newcomer.next_task()
    say(f"  declares {_CAPABILITY}, and has a task in {span(trio.current_time() - started)}")
    return task


async def _deliver(provider: Newcomer, task: Event, output: object = None, who: str = "") -> None:
    output, started = output or provider.solve(task, _CAPABILITY), trio.current_time()
    await provider.answer(task, output)
    verdict = await provider.hear(Kind.VERDICT, task)
    took, given = span(trio.current_time() - started), task_input(task.content)
    phrase = given["text"] if isinstance(given, dict) else ""
    answer = output["text"] if isinstance(output, dict) else ""
    say(f'  {who}answers "{phrase}" with "{answer}"')
    colour = "green" if verdict["verdict"] == "passed" else "yellow"
    say(f"  {verdict['verdict']} in {took} ({verdict['reason']})", colour)


async def _honest(newcomer: Newcomer, _lookout: Lookout) -> None:
    await _deliver(newcomer, await _join(newcomer))


async def _wrong_at_first(newcomer: Newcomer, _lookout: Lookout) -> None:
    await _deliver(newcomer, await _join(newcomer), {"text": ""})
    await _deliver(newcomer, await newcomer.next_task(), who="gets a new task, and ")


async def _raced(newcomer: Newcomer, lookout: Lookout) -> None:
    task = await _join(newcomer)
    await _deliver(Newcomer(lookout, "stranger"), task, who="a stranger gets there first, and ")
    await _deliver(newcomer, await newcomer.next_task(), who="gets a new task, and ")


async def _misspelt(newcomer: Newcomer, lookout: Lookout) -> None:
    await newcomer.declare(f"{_CAPABILITY}.v2")
    with trio.move_on_after(2):  # hints are capped, and yield to other work
        say(f"  declares {_CAPABILITY}.v2, and gets a hint: {await newcomer.hint()}", "yellow")
    await _honest(newcomer, lookout)


async def _silent(newcomer: Newcomer, _lookout: Lookout) -> None:
    await _join(newcomer)
    say("  never answers", "yellow")


_STORIES: list[tuple[str, Story]] = [
    ("honest newcomer", _honest),
    ("careless newcomer", _wrong_at_first),
    ("raced newcomer", _raced),
    ("misspelling newcomer", _misspelt),
]


async def _show_balances(node: Node, client: RelayClient, cast: list[Newcomer]) -> None:
    accounts = {newcomer.name: newcomer.id for newcomer in cast}
    accounts["issuer"] = node.duties[Service.REQUESTER].key.id
    accounts["treasury"] = node.mirror.policy.treasury
    balances = {
        name: (await client.get_json(f"agents/{agent}/credit"))["balance"]
        for name, agent in accounts.items()
    }
    say()
    say("Balances, read from the relay", "bold")
    table((f"  {name}", text(f"{balance:+4}", "bold")) for name, balance in balances.items())
    if not all(balances[newcomer.name] > 0 for newcomer in cast):
        raise Fatal("the relay's ledger has not paid every newcomer")


async def _keep_going(lookout: Lookout) -> None:
    stories = [*_STORIES, _STORIES[0], _STORIES[0], ("silent newcomer", _silent)]
    for number in count(len(_STORIES) + 1):
        await trio.sleep(_KEEP_PAUSE)
        name, story = random.choice(stories)
        await _tell(story, lookout, f"{name} {number}")
