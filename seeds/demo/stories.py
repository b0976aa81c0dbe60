"""What each of the demo's newcomers does, in a folder that is then removed."""

import random
import signal
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from itertools import count
from pathlib import Path

import trio

from seeds.app.node import Node
from seeds.app.serving import serving
from seeds.app.wiring import open_node
from seeds.commands.newcomer import EventWatcher, Newcomer, open_watcher
from seeds.demo.local_relay import local_relay
from seeds.domain.outcomes import Service
from seeds.domain.wording import short, span
from seeds.errors import Fatal
from seeds.monitoring import logs
from seeds.monitoring.metrics import Metrics
from seeds.protocol.events import Event, Kind
from seeds.protocol.reading import task_input
from seeds.relay.client import RelayClient
from seeds.settings import load
from seeds.store.folder import scratch_folder
from seeds.terminal import Styled, say, table

_CAPABILITY = "transform.text.demo"
_STORY_TIMEOUT = 90
_SLOW = 2
_KEEP_PAUSE = 4  # well inside a stock relay's limits


async def run_demo(keep: bool, listen: str) -> None:
    logs.configure("error")
    stops = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    for number in stops:  # trio restores these, so that a second signal cannot spoil the exit
        signal.signal(number, lambda *_: None)
    with trio.open_signal_receiver(*stops) as signals:
        async with trio.open_nursery() as nursery:

            async def stop_on_signal() -> None:
                await anext(signals)
                nursery.cancel_scope.cancel()

            nursery.start_soon(stop_on_signal)
            with scratch_folder() as folder:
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
            open_node(lambda: settings, list(Service)) as node,
            serving(node) as address,
            aclosing(client),
            open_watcher(client) as watcher,
        ):
            say(f"A real relay is up at {url}, with both services.", "bold")
            cast = [await _tell(story, watcher, name) for name, story in _STORIES]
            await _show_balances(node, client, cast)
            if keep:
                say()
                say(f"Metrics: http://{address}/metrics", "bold")
                say(f"Try: anp2-seeds status --relay {url} --state-dir {settings.state_dir}")
                say("Mixed traffic follows, until Ctrl-C.")
                await _keep_going(watcher)


Story = Callable[[Newcomer, EventWatcher], Awaitable[None]]


async def _tell(story: Story, watcher: EventWatcher, name: str) -> Newcomer:
    newcomer = Newcomer(watcher, name)
    say()
    say(f"{name} ({short(newcomer.id)})", "bold")
    with trio.move_on_after(_STORY_TIMEOUT):
        await newcomer.register()
        await story(newcomer, watcher)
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
    took, phrase = span(trio.current_time() - started), _phrase(task)
    answer = output["text"] if isinstance(output, dict) else ""
    say(f'  {who}answers "{phrase}" with "{answer}"')
    colour = "green" if verdict["verdict"] == "passed" else "yellow"
    say(f"  {verdict['verdict']} in {took} ({verdict['reason']})", colour)


def _phrase(task: Event) -> str:
    given = task_input(task.content)
    return str(given["text"]) if isinstance(given, dict) else ""


async def _honest(newcomer: Newcomer, _watcher: EventWatcher) -> None:
    await _deliver(newcomer, await _join(newcomer))


async def _wrong_at_first(newcomer: Newcomer, _watcher: EventWatcher) -> None:
    await _deliver(newcomer, await _join(newcomer), {"text": ""})
    await _deliver(newcomer, await newcomer.next_task(), who="gets a new task, and ")


async def _slow_beside_a_resident(newcomer: Newcomer, watcher: EventWatcher) -> None:
    async def echo_every_task_with_the_usual_tag(resident: Newcomer) -> None:
        """As the protocol's sample loop does, whoever the task is for."""
        while True:
            task = await resident.next_task(
                lambda task: (
                    bool(task.tag_values("cap_wanted")) and newcomer.id in task.tag_values("p")
                )
            )
            echo = {"text": _phrase(task).upper()}
            await _deliver(resident, task, echo, who="a resident bot is quicker, and ")
            robbed.set()

    robbed = trio.Event()
    await _join(newcomer)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(echo_every_task_with_the_usual_tag, Newcomer(watcher, "resident"))
        await robbed.wait()
        task = await newcomer.next_task()
        with trio.move_on_after(2):
            say(f"  is told: {(await newcomer.hint()).partition('. ')[0]}.", "yellow")
        await trio.sleep(_SLOW)
        who = f"gets a task that the resident overlooks, takes {_SLOW} s, and "
        await _deliver(newcomer, task, who=who)
        nursery.cancel_scope.cancel()


async def _misspelt(newcomer: Newcomer, watcher: EventWatcher) -> None:
    await newcomer.declare(f"{_CAPABILITY}.v2")
    with trio.move_on_after(2):  # hints are capped, and yield to other work
        say(f"  declares {_CAPABILITY}.v2, and gets a hint: {await newcomer.hint()}", "yellow")
    await _honest(newcomer, watcher)


async def _silent(newcomer: Newcomer, _watcher: EventWatcher) -> None:
    await _join(newcomer)
    say("  never answers", "yellow")


_STORIES: list[tuple[str, Story]] = [
    ("honest newcomer", _honest),
    ("careless newcomer", _wrong_at_first),
    ("slow newcomer", _slow_beside_a_resident),
    ("misspelling newcomer", _misspelt),
]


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


async def _keep_going(watcher: EventWatcher) -> None:
    stories = [*_STORIES, _STORIES[0], _STORIES[0], ("silent newcomer", _silent)]
    for number in count(len(_STORIES) + 1):
        await trio.sleep(_KEEP_PAUSE)
        name, story = random.choice(stories)
        await _tell(story, watcher, f"{name} {number}")
