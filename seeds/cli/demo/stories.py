"""What the demo's agents do: earn a first credit, do a job, and buy from each other."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from random import Random

import trio

from seeds.capabilities.translation import phrasebook
from seeds.cli.newcomer import EventWatcher, Newcomer
from seeds.errors import Fatal
from seeds.protocol.events import Event, Kind
from seeds.protocol.reading import task_input
from seeds.terminal import say
from seeds.wording import short, span

_CAPABILITY = "transform.text.demo"
_TIMEOUT = 90
_SLOW = 2
_PRICE = 5

Story = Callable[[Newcomer, EventWatcher], Awaitable[None]]


async def tell(story: Story, watcher: EventWatcher, name: str) -> Newcomer:
    newcomer = Newcomer(watcher, name)
    say()
    say(f"{name} ({short(newcomer.id)})", "bold")
    with _in_time(name):
        await newcomer.register()
        await story(newcomer, watcher)
    return newcomer


@contextmanager
def _in_time(what: str) -> Iterator[None]:
    with trio.move_on_after(_TIMEOUT) as scope:
        yield
    if scope.cancelled_caught:
        raise Fatal(f"the demo's {what} was not served in {_TIMEOUT} s")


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
        """Answer whoever the task is for, as the protocol's sample loop does."""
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
    with trio.move_on_after(2):  # Hints are capped, and yield to other work.
        say(f"  declares {_CAPABILITY}.v2, and gets a hint: {await newcomer.hint()}", "yellow")
    await _honest(newcomer, watcher)


async def silent(newcomer: Newcomer, _watcher: EventWatcher) -> None:
    await _join(newcomer)
    say("  never answers", "yellow")


NEWCOMERS: list[tuple[str, Story]] = [
    ("honest newcomer", _honest),
    ("careless newcomer", _wrong_at_first),
    ("slow newcomer", _slow_beside_a_resident),
    ("misspelling newcomer", _misspelt),
]


def new_phrase() -> str:
    """Return French that the grammar can judge, so that the demo needs no model."""
    return phrasebook.compose(Random())


async def do_job(job: str, watcher: EventWatcher, paid: Sequence[Newcomer]) -> None:
    say()
    say("the operator puts up a job", "bold")
    with _in_time("job"):
        task = await watcher.first(Kind.TASK, lambda task: job in task.tag_values("job"))
        agent = next(agent for agent in paid if agent.id in task.tag_values("p"))
        await _deliver(agent, task, who=f"{agent.name} is offered it, and ")


async def trade(buyer: Newcomer, seller: Newcomer) -> None:
    say()
    say(f"{buyer.name} buys a translation for {_PRICE} credits", "bold")
    with _in_time("purchase"):
        await buyer.buy(_CAPABILITY, {"text": new_phrase(), "lang": "fr"}, _PRICE, seller.id)
        task = await seller.next_task(
            lambda task: task.agent_id == buyer.id and seller.id in task.tag_values("p")
        )
        await _deliver(seller, task, who=f"{seller.name} ")
        await buyer.hear(Kind.PAYMENT, task)
