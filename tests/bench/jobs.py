"""The benchmark of jobs: the offers that a batch takes, and the costs of a long file."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.scale import timed
from tests.bench.table import under
from tests.simulation import batch
from tests.support.jobs import Worker, write_jobs
from tests.support.network import open_network

ROWS = 100_000


def jobs(folder):
    runs = [batch.offers_per_job(seed) for seed in range(5)]
    yield under("offers a job among stock agents, worst of 5", max(runs)[0], 1.3, "offers")
    yield under("jobs unpaid after a day, likewise", 100 - 100 * min(p for _, p in runs), 1, "%")
    with open_network(folder) as net, ThreadPoolExecutor() as threads:
        Worker(net.start().relay).qualify()
        write_jobs(net.home, ((n, f"Voici la phrase numéro {n} du fichier.") for n in range(ROWS)))

        def command(*words):
            net.home.cli(*words).check_returncode()

        reload, waits = threads.submit(timed, command, "reload"), []
        while not reload.done():
            newcomer = net.actor()
            newcomer.profile()
            declared_at = time.perf_counter()
            newcomer.declare()
            newcomer.await_task()
            waits.append(time.perf_counter() - declared_at)
        yield under(f"`reload` of {ROWS:,} jobs", reload.result(), 5, "s")
        yield under("slowest newcomer's task meanwhile", max(waits), 1, "s")
        for words in (["jobs"], ["jobs", "--json"], ["jobs", "--csv"]):
            yield under(f"`{' '.join(words)}`, {ROWS:,} jobs", timed(command, *words), 5, "s")
