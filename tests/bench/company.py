"""The benchmarks of bad company: piles and floods."""

import math
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice
from multiprocessing import get_context

import trio

from seeds.app.wiring import open_node
from seeds.core import logs as logging
from seeds.core.domain.policy import Service
from seeds.settings.loading import load
from seeds.wording import span
from tests.bench import logs
from tests.bench.piles import PILES, Scene
from tests.bench.speed import deployment
from tests.bench.table import Row, at_most, under
from tests.simulation import floods
from tests.simulation.cast import HOUR
from tests.support.builders import policy
from tests.support.desk import Desk

LOW, HIGH = 500, 5_000
_ROUNDS = 150
_ON_ONE_LOG = 2_000
_LIVE = 30


def piles(folder):
    rules, now = policy(issuers=[logs.ISSUER.id], verifier=logs.VERIFIER.id), int(time.time())
    for number, (name, make) in enumerate(PILES.items()):
        with ExitStack() as stack:
            sides = []
            for height in (HIGH, LOW):
                desk = stack.enter_context(closing(Desk(folder / f"{number}-{height}", rules, now)))
                scene = Scene(now)
                pile = make(scene)
                desk.ingester.store([*scene.opening, *_events(pile, height)], now)
                desk.take([])
                sides.append((desk, pile))
            turns = [[_cost(desk, next(pile)) for desk, pile in sides] for _ in range(_ROUNDS)]
        costs = map(statistics.median, zip(*turns, strict=True))
        yield at_most(f"{name}, {HIGH:,} against {LOW}", *costs, 1.5)


def _events(pile, height):
    return [event for batch in islice(pile, height) for event in batch]


def _cost(desk, batch):
    started = time.perf_counter()
    desk.take(batch)
    return (time.perf_counter() - started) / len(batch)


class _Steps(trio.abc.Instrument):
    longest = 0

    def before_task_step(self, task):
        self._started = time.perf_counter()

    def after_task_step(self, task):
        self.longest = max(self.longest, time.perf_counter() - self._started)


def event_loop(folder):
    """Every pile on one real relay: a cold start, more on each pile, and a change of settings."""
    now, events, runs = int(time.time()), [], []
    for number, make in enumerate(PILES.values()):
        scene = Scene(now - 100 * number, seed=number, spread=90)
        runs.append(pile := make(scene))
        events += [*scene.opening, *_events(pile, _ON_ONE_LOG)]
    later = [e for pile in runs for e in _events(pile, _LIVE) if e.kind not in (0, 50)]
    logging.configure("critical")
    with deployment(folder, events) as (relay, home):
        steps, measured = _Steps(), {}

        async def measure(name, is_done):
            steps.longest, started = 0, time.perf_counter()
            while not is_done():
                await trio.sleep(0.05)
            measured[name] = steps.longest, time.perf_counter() - started

        async def main():
            async with (
                open_node(lambda: load(home.config, {}, {}), list(Service)) as node,
                trio.open_nursery() as nursery,
            ):
                mirror = node.reader.mirror
                nursery.start_soon(node.run)
                await measure(
                    f"a cold start on {len(events):,} events", lambda: not node.problems()
                )
                nursery.start_soon(trio.to_thread.run_sync, lambda: [*map(relay.post, later)])
                await measure("more on each pile", lambda: mirror.events.has(later[-1].id))
                home.configure({"verifier.strictness": "known-answer"})
                await node.reloader.reload()
                await measure("a reload", lambda: not mirror.items.has_deferred())
                nursery.cancel_scope.cancel()

        trio.run(main, instruments=[steps])
    for name, (longest, took) in measured.items():
        yield under(f"event loop held, in {name} ({took:.0f} s)", longest * 1000, 250, "ms")


_FLOODS = {
    **{
        f"{where} {keys:,} {sort} keys": (make(keys, delay), 5)
        for keys in (1_200, 12_000)
        for sort, delay in (("silent", None), ("answering", 1))
        for where, make in (
            ("10 minutes after", floods.after_a_burst),
            ("4 bits ahead, among", floods.inside_a_burst),
        )
    },
    "12 hours after 400 silent keys": (floods.after_a_burst(400, None, 12 * HOUR), 5),
    **{
        f"1 bit ahead of {per_hour:,} {sort} keys an hour, for {hours} h": (
            floods.without_end(per_hour, hours, delay),
            300,
        )
        for per_hour, hours, sort, delay in (
            (45, 36, "answering", 1),
            (120, 30, "answering", 1),
            (120, 30, "silent", None),
            (600, 12, "answering", 1),
            (6_000, 2, "silent", None),
        )
    },
    **{f"280 {name}": (flood(280), 5) for name, flood in floods.ONE_ADDRESS_FLOODS.items()},
}


def flood_waits(_folder):
    """In virtual time. The floor is the same flood with `reserve = 0`."""
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        yield from pool.map(_flood_row, _FLOODS)


def _flood_row(name):
    flood, limit = _FLOODS[name]
    ours, floor = floods.waits_under(flood), floods.waits_under(flood, reserve=0)
    met = ours.for_task <= limit and ours.for_verdict <= 5
    return Row(f"task, verdict: {name}", _show(ours), _show(floor), "", f"≤ {limit} s, 5 s", met)


def _show(waits):
    if math.isinf(waits.for_task):
        return f"over {span(floods.GIVES_UP_AFTER)}"
    return f"{span(waits.for_task)}, {span(waits.for_verdict)}"
