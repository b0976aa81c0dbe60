"""How soon the services react, against the relay's own time from a POST to its stream.

A reaction is two trips through the relay. The floor makes the same two trips with nothing in
between, with events of the same size and tags: the relay's time grows with each tag.
"""

import json
import statistics
import time
from collections import defaultdict
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from random import Random

import trio

from seeds.capabilities.answers import right_answer
from seeds.core.metrics import Metrics
from seeds.core.relay.client import RelayClient
from seeds.protocol.events import Draft
from seeds.settings.table import RelaySettings
from tests.bench import logs
from tests.support.agents import DEMO, Actor


class Watcher:
    """Notes when each event comes down the stream, by its id and by its kind and `p` tag."""

    def __init__(self, client):
        self.client = client
        self._arrived, self._seen = defaultdict(trio.Event), {}

    async def listen(self, task_status):
        async with self.client.stream() as frames:
            task_status.started()
            async for frame in frames:
                self._take(frame)

    def _take(self, event):
        now = time.perf_counter()
        for key in [event["id"], *((event["kind"], t[1]) for t in event["tags"] if t[0] == "p")]:
            self._seen[key] = now, event
            self._arrived[key].set()

    async def trip(self, event, awaited=None):
        """Seconds from posting `event` to seeing `awaited`, or else the event itself."""
        key, started = awaited or event.id, time.perf_counter()
        await self.client.publish(event)
        seen_at, seen = await self.see(key)
        return seen_at - started, seen

    async def see(self, key):
        with trio.fail_after(60):
            await self._arrived[key].wait()
        return self._seen[key]


@asynccontextmanager
async def watching(url):
    async with aclosing(RelayClient(RelaySettings(url=url), Metrics())) as client:
        watcher = Watcher(client)
        async with trio.open_nursery() as nursery:
            await nursery.start(watcher.listen)
            yield watcher
            nursery.cancel_scope.cancel()


def real_visit():
    """Signed beforehand, so that the benchmark's own work is not timed."""
    newcomer = Actor()
    profile, declaration = newcomer.profile(), newcomer.declare()

    async def visit(watcher):
        await watcher.trip(profile)
        to_task, task = await watcher.trip(declaration, (50, newcomer.id))
        output = right_answer(DEMO, json.loads(task["content"])["input"], 0)
        to_verdict, _ = await watcher.trip(newcomer.result(task["id"], output), (53, newcomer.id))
        await watcher.see((54, newcomer.id))
        return to_task, to_verdict

    return visit


def floor_visit(rng):
    """The same six events as kind 1, which the services ignore."""
    author, now = Actor(), int(time.time())
    events = [author.key.sign(Draft(1, e.content, e.tags), now) for e in logs.onboarding(rng, now)]

    async def visit(watcher):
        times = [(await watcher.trip(event))[0] for event in events]
        return times[1] + times[2], times[3] + times[4]

    return visit


async def medians(*series, rounds=150):
    """Each series is a URL and a maker of visits. They take turns, so noise falls on all alike."""
    visits = [[make() for _ in range(rounds)] for _, make in series]
    times = [[] for _ in series]
    async with AsyncExitStack() as stack:
        urls = dict.fromkeys(url for url, _ in series)
        watchers = {url: await stack.enter_async_context(watching(url)) for url in urls}
        for turn in range(rounds):
            for number, (url, _) in enumerate(series):
                await trio.sleep(0.02)
                times[number].append(await visits[number][turn](watchers[url]))
    return [[statistics.median(step) for step in zip(*one, strict=True)] for one in times]


async def p99s(*series, per_second=20, seconds=5, rounds=10):
    """The series take turns of a few seconds, so a slow spell of the machine falls on all."""
    times = [[] for _ in series]
    for _ in range(rounds):
        for number, (url, make) in enumerate(series):
            visits = [make() for _ in range(per_second * seconds)]
            times[number] += await _under_load(url, visits, per_second)
    return [
        [statistics.quantiles(step, n=100)[98] for step in zip(*one, strict=True)] for one in times
    ]


async def _under_load(url, visits, per_second):
    times = []
    at_once = trio.CapacityLimiter(per_second)  # a slow machine falls behind, and does not drown

    async def visit_at(moment, visit):
        await trio.sleep_until(moment)
        async with at_once:
            times.append(await visit(watcher))

    async with watching(url) as watcher, trio.open_nursery() as nursery:
        start = trio.current_time() + 0.2
        for number, visit in enumerate(visits):
            nursery.start_soon(visit_at, start + number / per_second, visit)
    return times


def floors():
    rng = Random(0)
    return lambda: floor_visit(rng)
