"""A batch of jobs among the agents that a real relay has, with default settings."""

import trio

from seeds.settings.table import RequesterSettings, Settings
from tests.simulation import floods, jobs
from tests.simulation.careless import SampleLoop
from tests.simulation.cast import DAY, HOUR
from tests.simulation.oracle import offered_to
from tests.simulation.world import play

JOBS = 100
_PRESENT = [*[jobs.GuideFollower] * 3, *[jobs.SlowPoller] * 2, jobs.Specialist, jobs.Spoiler]


def offers_per_job(seed):
    """Return how many offers each job took, and the share of the jobs that were paid in a day."""

    async def script(world):
        limits = RequesterSettings(keepalive=False, jobs=jobs.write_jobs(world, 0))
        world.start(Settings(requester=limits))
        for _ in range(20):
            world.enter(jobs.Departed)
        await trio.sleep(2 * HOUR)
        for role in [*_PRESENT, jobs.Departed, jobs.Departed]:
            world.enter(role)
        await trio.sleep(60)
        world.enter(jobs.WorkingLoop, 15, DAY)
        await trio.sleep(60)
        world.enter(SampleLoop, 15, DAY)
        jobs.write_jobs(world, JOBS)
        await world.hosts[0].reload()
        world.later(0, jobs.review_jobs, world, 0)
        await trio.sleep(DAY)
        threads = [t for job in world.terms.jobs for t in world.oracle.offers_of(job)]
        return len(threads) / JOBS, sum(t.payee == offered_to(t.task) for t in threads) / JOBS

    return play(script, seed, floods.PACE)
