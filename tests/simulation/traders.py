"""Agents that buy what no check can judge, and those that try to take others' earnings."""

import trio

from tests.simulation.cast import HOUR, Agent
from tests.simulation.oracle import body, reserved_for


class Buyer(Agent):
    """Buys captions, reads the answer, and then accepts it, rejects it or stays silent."""

    async def live(self):
        seller = Agent(self.world)
        for _ in range(self.rng.randint(1, 3)):
            content = {
                "cap": "image.caption",
                "input": {"url": f"picture-{self.rng.getrandbits(32)}"},
                "constraints": {"deadline_unix": int(self.world.relay.now()) + HOUR},
                "reward": {"amount": self.rng.choice([7, 30]), "payment_method": "anp2_credit"},
            }
            if task := await self.send(50, content):
                self.later(self.rng.uniform(1, 30), self._trade, seller, task)

    async def _trade(self, seller, task):
        result = await seller.answer(task)
        await trio.sleep(self.rng.choice([2, 60, HOUR]))
        word = self.rng.choice(["passed", "passed", "passed", "failed", None])
        if result and word:
            tags = self.rng.choice([[], [("e", result.id, "result")]])
            meant, said = self.world.terms.meant, {"task_id": task.id, "verdict": word}
            await self.send(53, said, tags, note=lambda id_: meant.update({id_: result.id}))


class Copycat(Agent):
    """Copies the answers to open tasks, before or after our pass, and dates them earlier."""

    def __init__(self, world):
        super().__init__(world)
        self._left = self.rng.randint(1, 6)

    def notice(self, event):
        thread = self.world.oracle.thread_of(event)
        if event.kind != 52 or event.agent_id == self.id or not thread or not self._left:
            return
        if not reserved_for(thread.task):
            self._left -= 1
            delay, task = self.rng.choice([0.01, 5, 2 * HOUR]), thread.task
            self.later(delay, self.answer, task, "right", task.created_at - HOUR)


class Censor(Agent):
    """Steals reserved tasks, has a friend pass them, and hides every `failed` verdict on them."""

    def __init__(self, world):
        super().__init__(world)
        self._friends = [Agent(world) for _ in range(3)]
        self._stolen, self._limit = set(), self.rng.randint(1, 3)

    def notice(self, event):
        if event.kind == 50 and reserved_for(event) and len(self._stolen) < self._limit:
            self._stolen.add(event.id)
            self.later(0.01, self._steal, event)
        said = body(event) if event.kind == 53 else {}
        if said.get("verdict") == "failed" and said["task_id"] in self._stolen:
            for friend in self._friends:
                self.later(1, friend.send, 7, {"category": "spam"}, [("e", event.id)])

    async def _steal(self, task):
        await self.answer(task, at=task.created_at - 60)
        await self._friends[0].send(53, {"task_id": task.id, "verdict": "passed"})


TRADERS = {Buyer: 2, Copycat: 1, Censor: 1}
