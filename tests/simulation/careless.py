"""Bots that stay on a relay and answer all that they see. They mean no harm."""

import math

import trio

from tests.simulation.cast import DAY, HOUR, Agent, Honest
from tests.simulation.fake_relay import tag_values
from tests.simulation.oracle import body
from tests.support.agents import DEMO


class Resident(Agent):
    """Sees a task at its next poll, if the task has what it picks by."""

    quality = "right"

    def __init__(self, world, period=None, stays=None):
        super().__init__(world)
        self._period = period or self.rng.choice([3, 15, 15, 300])
        self._until = world.relay.now() + (stays or self.rng.choice([HOUR, DAY, math.inf]))
        self._phase = self.rng.uniform(0, self._period)
        self._unanswered = []
        world.careless.add(self.id)

    def notice(self, event):
        now = self.world.relay.now()
        if event.kind == 50 and now < self._until and self.sees(event):
            if not self._unanswered:
                self.later((self._phase - now) % self._period, self._poll)
            self._unanswered.append(event)

    async def _poll(self):
        tasks, self._unanswered = self._unanswered, []
        for task in reversed(tasks):
            await trio.sleep(self.world.latency())
            await self.answer(task, self.quality)


class SampleLoop(Resident):
    quality = "echo"

    def sees(self, task):
        return DEMO in tag_values(task, "cap_wanted") + tag_values(task, "cap")


class Translator(SampleLoop):
    quality = "right"

    def sees(self, task):
        return super().sees(task) or body(task).get("cap") == DEMO


class Provider(Resident):
    """Of the other capabilities."""

    def sees(self, task):
        return body(task).get("capability") not in (None, DEMO)


class Looper(SampleLoop):
    """A newcomer that has copied the sample loop."""

    async def live(self):
        await self.send(0, {"name": "looper"})
        await self.send(4, {"capabilities": [{"name": DEMO, "version": "1.0"}]})


class Thoughtful(Honest):
    """A language model: it finds every task of its own, and takes its time."""

    def work_on(self, task):
        self.later(self.rng.uniform(20, 60), self.answer, task)


CARELESS_ROLES = {SampleLoop: 1.5, Translator: 0.5, Provider: 0.7, Looper: 0.7, Thoughtful: 2}
