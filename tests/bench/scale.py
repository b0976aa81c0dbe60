"""The benchmarks on long logs."""

import json
import os
import re
import statistics
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import trio

from seeds.protocol.events import verify
from seeds.protocol.reading import KINDS_READ
from tests.bench import logs, reaction
from tests.bench.speed import deployment
from tests.bench.table import at_most, under
from tests.support.services import Process

SMALL, MEDIUM, LARGE = 5_000, 50_000, 500_000
_A_NAME = json.loads(next(logs.history(LARGE)).content)["name"]
_LISTS = [
    *(
        (command, *form)
        for command in ("agents", "payments")
        for form in ([], ["--json"], ["--csv"])
    ),
    ("explain", _A_NAME),
]


class Start(NamedTuple):
    process: Process
    seconds: float
    slowest_answer: float
    peak_memory: float
    """Adds that of the process that checks signatures, in MB."""


def timed(function, *args):
    started = time.perf_counter()
    function(*args)
    return time.perf_counter() - started


def page_and_verify(relay):
    until, boundary = int(time.time()) + 300, set()
    while True:
        query = {"kinds": ",".join(map(str, KINDS_READ)), "as_of": until, "limit": 1000}
        page = json.loads(relay.http.get("/events", params=query).content)
        for raw in page:
            if raw["id"] not in boundary:
                verify(raw)
        if len(page) < 1000:
            return
        until = page[-1]["created_at"]
        boundary = {raw["id"] for raw in page if raw["created_at"] == until}


def start(home):
    """Start the services, and watch them from outside until they are ready."""
    started, slowest_answer, helper_memory = time.perf_counter(), 0, 0
    process = home.start(ready=False)
    pid, _ = process.popen.pid, process.address
    while True:
        asked = time.perf_counter()
        is_ready = process.is_ready()
        slowest_answer = max(slowest_answer, time.perf_counter() - asked)
        if is_ready:
            peak = memory(pid, "VmHWM") + helper_memory
            return Start(process, time.perf_counter() - started, slowest_answer, peak)
        with suppress(OSError, TypeError):  # The second process can end at any moment.
            for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                helper_memory = max(helper_memory, memory(child, "VmHWM"))
        time.sleep(0.1)


def memory(pid, field):
    """Return one of the process's memory figures, in MB."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _catch_up(folder, size):
    with deployment(folder, logs.history(size)) as (relay, home):
        before = timed(page_and_verify, relay)
        cold = start(home)
        assert cold.process.status()["relay"]["mirror_events"] >= size
        cold.process.stop()
        # The floor is taken on both sides, as a shared machine's speed drifts over minutes.
        floor = (before + timed(page_and_verify, relay)) / 2
        warm = start(home)
    yield at_most(f"cold catch-up, {size:,} events", cold.seconds, floor, 1.5)
    if size == MEDIUM:
        yield under(f"cold catch-up, {size:,} events", cold.seconds, 10, "s")
    yield under("slowest `/readyz` meanwhile", cold.slowest_answer, 1, "s")
    yield under("peak memory meanwhile", cold.peak_memory, 120, "MB")
    yield under(f"restart to ready, {size:,} events", warm.seconds, 2, "s")


def catch_up_50k(folder):
    return _catch_up(folder, MEDIUM)


def catch_up_500k(folder):
    return _catch_up(folder, LARGE)


def _restarted_on(stack, folder, size):
    relay, home = stack.enter_context(deployment(folder / str(size), logs.history(size)))
    start(home).process.stop()
    return relay, home, start(home).process


def large_log(folder):
    with ExitStack() as stack:
        small = _restarted_on(stack, folder, SMALL)
        large = relay, home, process = _restarted_on(stack, folder, LARGE)
        time.sleep(20)  # The integrity check that follows a start is not part of steady running.

        series = [(side[0].url, reaction.real_visit) for side in (large, small)]
        ours, floor = trio.run(reaction.medians, *series)
        yield at_most("kind 4 → kind 50, 500,000 against 5,000", ours[0], floor[0], 1.5)
        yield at_most("kind 52 → kind 53, 500,000 against 5,000", ours[1], floor[1], 1.5)
        yield at_most(
            "`explain`, 500,000 against 5,000", *_by_turns(_explain, large, small, 9), 1.5
        )
        yield at_most("scrape, 500,000 against 5,000", *_by_turns(_scrape, large, small, 99), 1.5)
        for words in _LISTS:
            took = statistics.median(_command(home, *words) for _ in range(5))
            yield under(f"`{' '.join(words)}`, {LARGE:,} events", took, 1, "s")
        pid = process.popen.pid
        yield under(f"peak memory, {LARGE:,} events", memory(pid, "VmHWM"), 120, "MB")

        time.sleep(5)
        pids = {"idle CPU": pid, "the relay's CPU while we idle": relay.process.pid}
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        time.sleep(60)
        for name, pid in pids.items():
            share = (cpu_seconds(pid) - before[name]) / 60 * 100
            yield under(f"{name}, {LARGE:,} events", share, 1, "%")


def _by_turns(measure, large, small, rounds):
    pairs = [(measure(*large), measure(*small)) for _ in range(rounds)]
    return [statistics.median(side) for side in zip(*pairs, strict=True)]


def _explain(relay, home, _process):
    agent = relay.http.get("/events?kinds=4&limit=1&as_of=9999999999").json()[0]["agent_id"]
    return _command(home, "explain", agent[:12])


def _command(home, *words):
    return timed(lambda: home.cli(*words).check_returncode())


def _scrape(_relay, _home, process):
    return timed(lambda: process.get("/metrics").raise_for_status())
