"""The benchmark of the market's commands and metrics on a long log."""

import itertools
import resource
import statistics
import time
from random import Random

from tests.bench import logs
from tests.bench.scale import LARGE, cpu_seconds, memory, start, timed
from tests.bench.speed import deployment
from tests.bench.table import under
from tests.support.agents import DEMO, Actor

_TRADERS = 2000


def purchases(events, days=6):
    """Yield that many events of recent purchases. One in ten has no result, and one fails."""
    rng, count, end = Random(events), events * 10 // 28, time.time() - 3600
    traders = [Actor(seed=rng.randbytes(32), bits=0) for _ in range(_TRADERS)]
    for number in range(count):
        at, (buyer, seller) = end - days * 86400 * (1 - number / count), rng.sample(traders, 2)
        capability = DEMO if number % 10 else f"wanted.{number % 70}"
        yield (task := buyer.request(rng.randrange(1, 30), capability=capability, at=at))
        if number % 10:
            yield seller.result(task.id, "hello everyone", at)
            yield logs.VERIFIER.verdict(task.id, "failed" if number % 10 == 1 else "passed", at)


def _cpu_of_command(home, *words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    home.cli(*words).check_returncode()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def market(folder):
    """Measure a log that is half newcomers, and half purchases of the past week."""
    events = itertools.chain(logs.history(LARGE // 2), purchases(LARGE // 2))
    with deployment(folder, events) as (_, home):
        process = start(home).process
        yield from measure(home, process)


def measure(home, process):
    pid, pauses = process.popen.pid, []
    before = cpu_seconds(pid)
    while "anp2_seeds_debt_credits" not in (page := process.get("/metrics")).text:
        pauses += [page.elapsed.total_seconds(), timed(process.get, "/healthz")]
        time.sleep(0.1)
    yield under("slowest page while the statistics are counted", max(pauses), 0.1, "s")
    yield under("CPU until they are counted", cpu_seconds(pid) - before, 1, "s")
    yield under("peak memory", memory(pid, "VmHWM"), 120, "MB")
    for words in (["market"], ["trades"], ["trades", "--json"], ["trades", "--csv"]):
        took = statistics.median(_cpu_of_command(home, *words) for _ in range(5))
        yield under(f"CPU of `{' '.join(words)}`, {LARGE:,} events", took, 1, "s")
