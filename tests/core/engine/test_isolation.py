"""A bug in one decision stays with its key, wherever on the way to a payment it strikes."""

from itertools import pairwise

import pytest
import trio

from seeds.capabilities.plugins import CheckRequest
from seeds.core.engine.retries import LONGEST_DELAY
from seeds.core.engine.settlements import Settlements
from seeds.requester.facts import AgentReader
from seeds.requester.tasks import Bootstraps
from seeds.settings.table import RequesterSettings, Settings
from seeds.verifier.facts import TaskReader
from seeds.verifier.verdicts import Verdicts
from tests.simulation import floods
from tests.simulation.world import play

# Each step comes with a function that tells from its arguments whom it is about.
STEPS = {
    "deciding on an agent": (AgentReader, "decide_on", lambda _, facts, *__: facts.agent.id),
    "writing a task": (Bootstraps, "_publication", lambda _, agent, *__: agent),
    "settling a task": (Settlements, "settle", lambda _, entry, __: entry.reserved_for),
    "deciding on a task": (TaskReader, "decide_on", lambda _, task, *__: task.id),
    "a built-in check": (CheckRequest, "run", lambda request, _: request.task_date),
    "writing a verdict": (Verdicts, "_publication", lambda _, task_id, *__: task_id),
}


class Bug:
    """Makes a step raise for the first subject that reaches it once the bug is armed."""

    def __init__(self, monkeypatch, owner, name, subject_of):
        self.is_armed, self._victim, self.tries = False, None, []
        real = getattr(owner, name)

        def step(*args):
            if self.is_armed:
                self._victim = self._victim or subject_of(*args)
                if subject_of(*args) == self._victim:
                    # A check is run on the spot and then by its worker, which is one try.
                    if trio.current_time() > max(self.tries, default=0) + 0.1:
                        self.tries.append(trio.current_time())
                    raise ZeroDivisionError("a bug")
            return real(*args)

        monkeypatch.setattr(owner, name, step)


async def is_paid_at_once(world):
    newcomer = world.enter(floods.Timed)
    await trio.sleep(35)
    return max(newcomer.for_task, newcomer.for_verdict) < 1


@pytest.mark.parametrize("step", STEPS)
def test_a_failing_decision_is_logged_counted_and_retried_while_others_are_paid(monkeypatch, step):
    bug = Bug(monkeypatch, *STEPS[step])

    async def script(world):
        world.start(Settings(requester=RequesterSettings(keepalive=False)))
        (host,) = world.hosts
        await trio.sleep(5)
        bug.is_armed = True
        victim = world.enter(floods.Timed)
        await trio.sleep(40)
        assert await is_paid_at_once(world)
        await trio.sleep(4 * LONGEST_DELAY)
        assert not victim.paid.is_set()

        lines = [line for line in world.logs if "a decision failed" in line["event"]]
        counted = host.node.reader.metrics.decision_failures.collect()[0].samples[0].value
        assert len(lines) == counted == len(bug.tries)
        assert all("ZeroDivisionError" in str(line) for line in lines)
        pauses = [later - earlier for earlier, later in pairwise(bug.tries)]
        assert len(pauses) < 20, "it is retried too often"
        assert pauses[0] <= 1.1 and LONGEST_DELAY / 2 < pauses[-1] <= LONGEST_DELAY + 1

        host.kill(1)  # The events that trigger the bug are still on the log after a restart.
        await trio.sleep(10)
        assert await is_paid_at_once(world)

        bug.is_armed = False
        with trio.fail_after(LONGEST_DELAY + 35):
            await victim.paid.wait()

    play(script, pace=floods.PACE)
