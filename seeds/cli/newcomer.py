"""Play a throwaway agent that follows the public guide, for `probe` and `demo`.

Such an agent knows only what the relay shows to anyone, so it meets the services as a stranger.
"""

from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

import trio

from seeds.capabilities.answers import right_answer
from seeds.core.domain.policy import HOUR
from seeds.core.relay.client import Query, RelayClient
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import Clock, Signal, beside, wait
from seeds.core.store.key_files import throwaway_key
from seeds.protocol import work
from seeds.protocol.bodies import CREDIT
from seeds.protocol.events import (
    MAX_POSTDATING,
    Draft,
    Event,
    InvalidEvent,
    Kind,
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
    """Collects the relay's newest events by stream and by polling, as a proxy may block streams."""

    def __init__(self, client: RelayClient, clock: Clock) -> None:
        self.client = client
        self.clock = clock
        self._seen: deque[Event] = deque(maxlen=_REMEMBERED)
        self._arrival = Signal()

    async def first(self, kind: Kind, matches: Callable[[Event], bool]) -> Event:
        """Return an event of `kind` that `matches` accepts, waiting if none has arrived yet."""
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
    async with beside(partial(watcher.listen, opened)):
        await wait(opened, _POLL_EVERY)
        yield watcher


class Newcomer:
    """Plays one agent, which signs and publishes events with a key that is never stored."""

    def __init__(self, watcher: EventWatcher, name: str) -> None:
        self.name = name
        self.watcher = watcher
        self._key = throwaway_key()
        self.id = self._key.id
        self.capabilities: tuple[str, ...] = ()
        self._tasks_seen: set[str] = set()
        self._declared_at = 0

    async def register(self) -> None:
        profile = {"name": self.name, "description": "A throwaway key of anp2-seeds."}
        await self._publish(Draft(Kind.PROFILE, compact(profile)))

    async def declare(self, *capabilities: str) -> None:
        """Publish the agent's list of capabilities (a kind 4), unless the list is unchanged.

        An agent that declares none gets no more work. Each list is dated after the last, so that it
        replaces that one. It has `cap` tags, as the relay's `/capabilities` lists only those.
        """
        if capabilities != self.capabilities:
            self.capabilities = capabilities
            self._declared_at = max(self._now, self._declared_at + 1)
            content = compact(
                {"capabilities": [{"name": n, "version": "1.0"} for n in capabilities]}
            )
            tags = tuple(("cap", name) for name in capabilities)
            await self._publish(Draft(Kind.DECLARATION, content, tags), self._declared_at)

    async def next_task(self, is_wanted: Callable[[Event], bool] | None = None) -> Event:
        """Wait for a task that `is_wanted` accepts and that this method has not yet returned.

        By default, wait for a task that is reserved for this agent as a newcomer.
        """
        wanted, seen = is_wanted or self._is_own_bootstrap, self._tasks_seen
        task = await self.watcher.first(Kind.TASK, lambda e: wanted(e) and e.id not in seen)
        seen.add(task.id)
        return task

    def solve(self, task: Event, capability: str) -> dict[str, object]:
        """Return the right answer, or raise ValueError if none is known for the task's input."""
        given = task_input(task.content)
        return right_answer(capability, given if isinstance(given, dict) else {}, self._now)

    async def answer(self, task: Event, output: object) -> None:
        content = compact({"task_id": task.id, "output": output})
        await self._publish(Draft(Kind.RESULT, content, (("e", task.id, "root"),)))

    async def buy(self, capability: str, given: object, price: int) -> None:
        """Publish a purchase with the `cap_wanted` tag, by which careless bots pick their tasks.

        The protocol's own clients add that tag too. `given` is the task's input.
        """
        content = {
            "capability": capability,
            "input": given,
            "constraints": {"deadline_unix": self._now + HOUR},
            "reward": {"currency": "credit", "amount": price, "payment_method": CREDIT},
        }
        tags = (("t", capability), ("cap_wanted", capability))
        await self._publish(Draft(Kind.TASK, compact(content), tags))

    async def hear(self, kind: Kind, task: Event) -> dict[str, object]:
        """Wait for the first event of `kind` about the task, and return the event's content."""
        event = await self.watcher.first(kind, lambda e: task.id in e.tag_values("e"))
        content = load_json(event.content)
        return content if isinstance(content, dict) else {}

    async def hint(self) -> str:
        event = await self.watcher.first(Kind.REPLY, lambda e: self.id in e.tag_values("p"))
        return event.content

    @property
    def _now(self) -> int:
        return int(self.watcher.clock.now())

    def _is_own_bootstrap(self, task: Event) -> bool:
        return self.id in task.tag_values("bootstrap_for") and not task.tag_values("job")

    async def _publish(self, draft: Draft, at: int = 0, bits: int = work.STOCK_BITS) -> None:
        """Sign and post the event, and retry with more proof of work if the relay demands more.

        `at` is the event's date, where 0 means now, and a retry is always dated now. `bits` is the
        proof of work to try first.
        """
        at, ready = at or self._now, draft
        if draft.kind in work.KINDS_NEEDING_WORK:
            for proven in work.search(draft, self.id, at, bits):
                ready = proven or draft
                await trio.lowlevel.checkpoint()
        try:
            await self.watcher.client.publish(self._key.sign(ready, at))
        except RelayError as error:
            demanded = work.bits_demanded(str(error))
            if not bits < demanded <= work.MAX_BITS:
                raise
            await self._publish(draft, bits=demanded)
