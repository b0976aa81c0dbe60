"""The benchmark of a long jobs file: its reload, its listings, and newcomers who come meanwhile."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.scale import timed
from tests.bench.table import under
from tests.support.jobs import Worker, write_jobs
from tests.support.network import open_network

ROWS = 100_000


def jobs(folder):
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
