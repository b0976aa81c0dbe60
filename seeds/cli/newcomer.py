"""Play a throwaway agent that follows the public guide, for `probe` and `demo`."""

from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import trio

from seeds.capabilities.answers import right_answer
from seeds.core.domain.messages import declaring
from seeds.core.domain.policy import HOUR
from seeds.core.relay.client import Query, RelayClient
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import Clock, Signal, wait
from seeds.core.store.key_files import throwaway_key
from seeds.protocol import work
from seeds.protocol.bodies import CREDIT
from seeds.protocol.events import (
    MAX_POSTDATING,
    Draft,
    Event,
    InvalidEvent,
    Kind,
    Tags,
    compact,
    load_json,
    verify,
)
from seeds.protocol.reading import task_input

_WATCHED = (Kind.REPLY, Kind.TASK, Kind.VERDICT, Kind.PAYMENT)
_POLL_EVERY = 1
_POLL_REACH = 15
_REMEMBERED = 2000


class EventWatcher:
    """Collect the newest events from the stream, and poll too, because it may be blocked."""

    def __init__(self, client: RelayClient, clock: Clock) -> None:
        self.client = client
        self.clock = clock
        self._seen: deque[Event] = deque(maxlen=_REMEMBERED)
        self._arrival = Signal()

    async def first(self, kind: Kind, matches: Callable[[Event], bool]) -> Event:
        poll_at = self.clock.now() + _POLL_EVERY
        while True:
            arrival = self._arrival.upcoming
            for event in self._seen:
                if event.kind == kind and matches(event):
                    return event
            await wait(arrival, poll_at - self.clock.now())
            if self.clock.now() >= poll_at:
                await self._poll()
                poll_at = self.clock.now() + _POLL_EVERY

    async def listen(self, opened: trio.Event) -> None:
        with suppress(RelayError):
            async with self.client.stream() as frames:
                opened.set()
                async for frame in frames:
                    self._take(frame)
        opened.set()

    async def _poll(self) -> None:
        now = int(self.clock.now())
        page = await self.client.page(Query(_WATCHED, now - _POLL_REACH, now + MAX_POSTDATING), 500)
        for raw in reversed(page.rest):
            self._take(raw)

    def _take(self, raw: object) -> None:
        with suppress(InvalidEvent):
            event = verify(raw)
            if event.kind in _WATCHED and event not in self._seen:
                self._seen.append(event)
                self._arrival.fire()


@asynccontextmanager
async def open_watcher(client: RelayClient) -> AsyncIterator[EventWatcher]:
    clock, opened = Clock(), trio.Event()
    asked_at = trio.current_time()
    clock.follow((await client.health()).time, asked_at)
    watcher = EventWatcher(client, clock)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(watcher.listen, opened)
        await wait(opened, _POLL_EVERY)
        yield watcher
        nursery.cancel_scope.cancel()


class Newcomer:
    def __init__(self, watcher: EventWatcher, name: str) -> None:
        self.name = name
        self._watcher = watcher
        self._key = throwaway_key()
        self.id = self._key.id
        self._tasks_seen: set[str] = set()
        self._has_declared = False

    async def register(self) -> None:
        profile = {"name": self.name, "description": "A throwaway key of anp2-seeds."}
        await self._publish(Kind.PROFILE, profile)

    async def declare(self, capability: str) -> None:
        self._has_declared = True
        await self._publish(Kind.DECLARATION, declaring(capability))

    async def withdraw(self) -> None:
        """Leave the line, by publishing a later kind 4 that names no capability."""
        if self._has_declared:
            await self._publish(Kind.DECLARATION, {"capabilities": []}, ahead=2)

    async def next_task(self, is_wanted: Callable[[Event], bool] | None = None) -> Event:
        """Wait for a new task that `is_wanted` picks, by default one reserved for this agent."""
        wanted = is_wanted or (lambda task: self.id in task.tag_values("bootstrap_for"))
        task = await self._watcher.first(
            Kind.TASK, lambda task: wanted(task) and task.id not in self._tasks_seen
        )
        self._tasks_seen.add(task.id)
        return task

    def solve(self, task: Event, capability: str) -> object:
        """Return the right answer, or raise ValueError if we did not write the task."""
        given = task_input(task.content)
        now = int(self._watcher.clock.now())
        return right_answer(capability, given if isinstance(given, dict) else {}, now)

    async def answer(self, task: Event, output: object) -> None:
        content = {"task_id": task.id, "output": output}
        await self._publish(Kind.RESULT, content, (("e", task.id, "root"),))

    async def buy(self, capability: str, given: object, price: int, seller: str) -> None:
        """Publish a task in the quiet shape, which careless resident bots overlook."""
        content = {
            "capability": capability,
            "input": given,
            "constraints": {"deadline_unix": int(self._watcher.clock.now()) + HOUR},
            "reward": {"currency": "credit", "amount": price, "payment_method": CREDIT},
        }
        await self._publish(Kind.TASK, content, (("t", capability), ("p", seller)))

    async def hear(self, kind: Kind, task: Event) -> dict[str, object]:
        """Wait for the first event of that kind about the task, and return its content."""
        event = await self._watcher.first(kind, lambda e: task.id in e.tag_values("e"))
        content = load_json(event.content)
        return content if isinstance(content, dict) else {}

    async def hint(self) -> str:
        return (
            await self._watcher.first(Kind.REPLY, lambda e: self.id in e.tag_values("p"))
        ).content

    async def _publish(
        self,
        kind: Kind,
        content: object,
        tags: Tags = (),
        bits: int = work.STOCK_BITS,
        ahead: int = 0,
    ) -> None:
        draft, now = Draft(kind, compact(content), tags), int(self._watcher.clock.now()) + ahead
        if kind in work.KINDS_NEEDING_WORK:
            for proven in work.search(draft, self.id, now, bits):
                draft = proven or draft
                await trio.lowlevel.checkpoint()
        try:
            await self._watcher.client.publish(self._key.sign(draft, now))
        except RelayError as error:
            demanded = work.bits_demanded(str(error))
            if not bits < demanded <= work.MAX_BITS:
                raise
            await self._publish(kind, content, tags, demanded)
