"""SIGKILL, at chosen steps and at random. `KILLS=200` makes the random test a long one."""

import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agents import Actor
from tests.support.fault_checks import answer_all, assert_paid_once, join
from tests.support.launcher import STEPS, program
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("KILLS", "15"))


@pytest.mark.parametrize("step", STEPS)
def test_a_kill_at_any_step_of_a_task_verdict_or_announcement_repeats_nothing(relay, home, step):
    def start_doomed(kind):
        return home.start(ready=False, program=program("kill", step, kind))

    def assert_killed(services):
        assert services.popen.wait(60) == -signal.SIGKILL, services.output

    newcomer = Actor(relay).join()
    assert_killed(start_doomed(50))
    services = start_doomed(53)
    answer_all([newcomer])
    assert_killed(services)
    assert_killed(start_doomed(54))

    services = home.start()
    assert_paid_once(relay, home, [newcomer])
    assert relay.balance(newcomer.id) == 9
    assert not services.logs("another process")


def keep_arriving(relay, stop):
    """Newcomers join and answer, whether or not the services are up."""
    newcomers, waiting = [], []
    while not stop.is_set():
        if len(waiting) < 10:
            waiting += join(relay, 1)
            newcomers.append(waiting[-1])
        else:
            stop.wait(0.02)
        for newcomer in [newcomer for newcomer in waiting if newcomer.tasks()]:
            answer_all([newcomer])
            waiting.remove(newcomer)
    return newcomers, waiting


@pytest.mark.timeout(200 + 10 * KILLS)
def test_kills_at_random_moments_under_load_lose_and_repeat_nothing(relay, home):
    home.configure({"requester.tasks_per_hour": 10**6, "requester.tasks_per_day": 10**6})
    rng, stop, at_work = random.Random(KILLS), threading.Event(), 0
    with ThreadPoolExecutor() as pool:
        load = pool.submit(keep_arriving, relay, stop)
        try:
            for _ in range(KILLS):
                services = home.start(ready=False)
                # Most kills land among the publishing; the rest in the start and the catch-up.
                moment = rng.choice(["started", "published", "published", "published"])
                wait_until(lambda s=services, m=moment: s.logs(m), moment, timeout=60)
                time.sleep(rng.uniform(0, 0.15))
                assert services.popen.poll() is None, services.output
                services.kill()
                assert not services.logs("another process") + services.logs("lost events")
                at_work += bool(services.logs("published"))
        finally:
            stop.set()
    newcomers, waiting = load.result()

    home.start()
    answer_all(waiting)
    assert_paid_once(relay, home, newcomers)
    assert relay.balance(home.issuer) == -10 * (len(newcomers) + 1)
    print(f"{KILLS} kills, {at_work} while publishing; {len(newcomers)} newcomers paid once each")
