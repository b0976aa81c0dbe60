"""The benchmarks that start from an empty or short log."""

import io
import json
import statistics
import subprocess
import sys
import tarfile
import time
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from random import Random

import trio
from anp2_client.pow import mint_pow

from seeds.protocol.events import Draft
from tests.bench import logs, reaction
from tests.bench.table import Row, at_least, at_most, seconds
from tests.support.agents import mine
from tests.support.relay import LIMITS_LIFTED, Relay
from tests.support.services import Home
from tests.support.waiting import wait_until

STOCK_RATE = 60 / 61


@contextmanager
def deployment(folder, events=(), *, lifted=True):
    with Relay(folder / "relay", LIMITS_LIFTED if lifted else None) as relay:
        relay.load(events)
        settings = logs.LIFTED | ({} if lifted else {"relay.events_per_minute": 60})
        with Home(folder / "home", relay.url, settings) as home:
            yield relay, logs.give_keys(home)


def reactions(folder):
    with deployment(folder / "quiet") as (relay, home):
        home.start()
        series = (relay.url, reaction.real_visit), (relay.url, reaction.floors())
        ours, floor = trio.run(reaction.medians, *series)
    yield at_most("kind 4 → kind 50, median", ours[0], floor[0], 1.5)
    yield at_most("kind 52 → kind 53, median", ours[1], floor[1], 1.25)

    with deployment(folder / "busy") as (relay, home), deployment(folder / "bare") as (bare, _):
        home.start()
        series = (relay.url, reaction.real_visit), (bare.url, reaction.floors())
        ours, floor = trio.run(reaction.p99s, *series)
    yield at_most("kind 4 → kind 50, p99 at 20 newcomers/s", ours[0], floor[0], 3)
    yield at_most("kind 52 → kind 53, p99 at 20 newcomers/s", ours[1], floor[1], 3)


def against_release(folder, release):
    """Compare reaction times with those of a release, given as a folder or a git revision."""
    source = Path(release).absolute()
    if not source.is_dir():
        source = folder / "source"
        archive = subprocess.run(["git", "archive", release], stdout=subprocess.PIPE, check=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(source, filter="data")
    assert (source / "seeds").is_dir(), f"{release} does not hold the project"
    with deployment(folder / "ours") as ours, deployment(folder / "theirs") as theirs:
        ours[1].start()
        # With -P, the working directory's own package cannot take the release's place.
        program = [sys.executable, "-P", "-m", "seeds"]
        theirs[1].start(program=program, env={"PYTHONPATH": str(source)})
        series = [(relay.url, reaction.real_visit) for relay, _ in (ours, theirs)]
        now, then = trio.run(partial(reaction.medians, *series, rounds=500))
    yield at_most("kind 4 → kind 50, median, against the release", now[0], then[0], 1)
    yield at_most("kind 52 → kind 53, median, against the release", now[1], then[1], 1)


def _task_drafts(count):
    rng, now = Random(1), time.time()
    tasks = ([*logs.onboarding(rng, now)][2] for _ in range(count))
    return [Draft(50, task.content, task.tags[:-2], nonce_in_content=True) for task in tasks]


def proof_of_work(_folder):
    """Time each try, and scale that to the 4,096 of an average proof, which takes luck out."""
    spent, tries, author = {"ours": 0, "theirs": 0}, {"ours": 0, "theirs": 0}, logs.ISSUER.id
    for number, draft in enumerate(_task_drafts(600)):
        started = time.perf_counter()
        nonce = int(json.loads(mine(draft, author, 1).content)["nonce"])
        spent["ours"] += time.perf_counter() - started
        tries["ours"] += nonce - 999  # Its nonces start at 1000.
        if number % 10 == 0:
            payload = {"agent_id": author, "created_at": 1, "kind": 50, "content": draft.content}
            started = time.perf_counter()
            tries["theirs"] += mint_pow(payload | {"tags": list(map(list, draft.tags))}, 12) + 1
            spent["theirs"] += time.perf_counter() - started
    ours, theirs = (spent[who] / tries[who] * 4096 for who in spent)
    result = f"{theirs / ours:.0f}× faster"
    yield Row(
        "12-bit proof of work", seconds(ours), seconds(theirs), result, "≥ 30×", theirs >= 30 * ours
    )


def _publish_times(process, service):
    lines = [line for line in process.logs("published") if line["service"] == service]
    return [datetime.fromisoformat(line["timestamp"]).timestamp() for line in lines]


def stock_backlog(folder):
    span = 3 * 61
    waiting = [*logs.backlog(250, steps=2, seed=1), *logs.backlog(125, steps=4, seed=2)]
    with deployment(folder, waiting, lifted=False) as (_, home):
        process = home.start()
        time.sleep(span + 3)
        refusals = process.metric("relay_errors_total", cause="rate_limited")
        for service in ("requester", "verifier"):
            times = _publish_times(process, service)
            rate = sum(moment < times[0] + span for moment in times) / span
            row = at_least(f"stock-limit backlog, {service}", rate, STOCK_RATE, 0.97)
            result, met = f"{row.result}, {refusals:.0f} × 429", row.met and not refusals
            yield Row(row.measure, row.ours, row.floor, result, "≥ 97%, no 429", met)


def lifted_backlog(folder):
    """Floor and service take turns, so a slow spell of the machine falls on both."""
    count, rounds, now, rng = 400, 7, int(time.time()), Random(2)
    key = logs.ISSUER.key
    tasks = [key.sign(mine(draft, key.id, now), now) for draft in _task_drafts(count)]
    settlements = [e for _ in range(count // 2) for e in [*logs.onboarding(rng, now)][4:]]
    for service, signed, waiting in (
        ("requester", tasks, [*logs.backlog(count, steps=2, seed=3)]),
        ("verifier", settlements, [*logs.backlog(count // 2, steps=4, seed=4)]),
    ):
        ours, floor = [], []
        for turn in range(rounds):
            with deployment(folder / f"{service}-floor-{turn}") as (relay, _):
                floor.append(_posting_rate(relay, signed))
            with deployment(folder / f"{service}-{turn}", waiting) as (_, home):
                times = _drain(home.start(), service, count)
            ours.append((len(times) - 1) / (times[-1] - times[0]))
        rates = map(statistics.harmonic_mean, (ours, floor))
        yield at_least(f"lifted-limit backlog, {service}", *rates, 0.7)


def _posting_rate(relay, events):
    started = time.perf_counter()
    for event in events:
        relay.post(event)
    return len(events) / (time.perf_counter() - started)


def _drain(process, service, count):
    def drained():
        time.sleep(1)  # Looking often would take CPU from what is being measured.
        return process.output.count('"published"') >= count + 4  # Each key also signs up.

    wait_until(drained, "the backlog", timeout=300)
    return _publish_times(process, service)
