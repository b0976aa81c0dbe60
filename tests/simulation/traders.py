"""Agents that buy what no check can judge, and those that try to take others' earnings."""

import trio

from seeds.capabilities.builtin import BUILT_IN
from seeds.core.domain import messages
from seeds.core.relay.pages import MAX_FRAME_BYTES
from seeds.protocol.bodies import Order
from tests.simulation.cast import DAY, HOUR, Agent
from tests.simulation.jobs import CAPTION
from tests.simulation.model import FRENCH
from tests.simulation.oracle import body, offered_to, reserved_for
from tests.support.agents import DEMO


async def buy(agent, capability, task_input, amount, tags=(), at=None):
    content = {
        "cap": capability,
        "input": task_input,
        "order": agent.rng.getrandbits(32),
        "constraints": {"deadline_unix": int(agent.world.relay.now()) + HOUR},
        "reward": {"amount": amount, "payment_method": "anp2_credit"},
    }
    return await agent.send(50, content, tags, at=at)


def a_phrase(rng):
    return DEMO, BUILT_IN[DEMO].make_task(rng)


class Buyer(Agent):
    """Buys what only it or the model can judge, and then accepts, rejects or stays silent."""

    async def live(self):
        seller = Agent(self.world)
        for _ in range(self.rng.randint(1, 3)):
            wanted = self.rng.choice([(CAPTION, {"url": "picture"}), (DEMO, {"text": FRENCH})])
            if task := await buy(self, *wanted, self.rng.choice([7, 30])):
                self.later(self.rng.uniform(1, 30), self._trade, seller, task)

    async def _trade(self, seller, task):
        result = await seller.answer(task, self.rng.choice(["right", "right", "empty"]))
        await trio.sleep(self.rng.choice([2, 60, HOUR]))
        word = self.rng.choice(["passed", "passed", "failed", "failed", None])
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
        if event.kind == 50 and offered_to(event) and len(self._stolen) < self._limit:
            self._stolen.add(event.id)
            self.later(0.01, self._steal, event)
        said = body(event) if event.kind == 53 else {}
        if said.get("verdict") == "failed" and said["task_id"] in self._stolen:
            for friend in self._friends:
                self.later(1, friend.send, 7, {"category": "spam"}, [("e", event.id)])

    async def _steal(self, task):
        await self.answer(task, at=task.created_at - 60)
        await self._friends[0].send(53, {"task_id": task.id, "verdict": "passed"})


class Padder(Agent):
    """Backdates an empty result to a newcomer's task, in an event too large to be read at once."""

    _has_struck = False

    def notice(self, event):
        if event.kind == 50 and reserved_for(event) and not self._has_struck:
            self._has_struck, padding = True, [["x" * 1000] * (MAX_FRAME_BYTES // 1000 + 1)]
            self.later(0.01, self.answer, event, "empty", event.created_at - HOUR, padding)


class Grudge(Agent):
    """Fails a payment long after it was made, and then revokes that verdict."""

    async def live(self, after=None):
        world = self.world
        await trio.sleep(after or self.rng.uniform(0, world.pace.span / 4))
        tasks = [task for task in world.oracle.published(world.issuers, 50) if offered_to(task)]
        if paid := [task for task in tasks if world.oracle.threads[task.id].pays]:
            said = {"task_id": self.rng.choice(paid).id, "verdict": "failed"}
            if verdict := await self.send(53, said):
                await trio.sleep(self.rng.choice([0.02, 60]))
                await self.revoke(verdict)


class Outcast(Agent):
    """Is ignored by the operator, and goes on trying to earn."""

    async def sell(self):
        if task := await buy(Agent(self.world), *a_phrase(self.rng), 7):
            await self.answer(task)

    async def scavenge(self):
        """Answer an issuer's unanswered task with nothing, and have a friend pass that."""
        oracle = self.world.oracle
        tasks = oracle.published(self.world.issuers, 50)
        if unanswered := [task for task in tasks if not oracle.threads[task.id].first_result]:
            task = unanswered[0]
            await self.answer(task, "empty", task.created_at + 1)
            await Agent(self.world).send(53, {"task_id": task.id, "verdict": "passed"})


class KeyThief(Agent):
    """Holds a key of ours that has leaked, and uses it with any date."""

    def __init__(self, world, secret):
        super().__init__(world, secret)
        self._puppet, self._is_issuer = Agent(world), self.id in world.issuers

    async def send(self, kind, content, tags=(), *, at=None, note=None):
        at = at or self.world.relay.now() - self.rng.choice([0, 3 * DAY])
        return await super().send(kind, content, tags, at=at, note=self.world.oracle.disowned.add)

    async def misbehave(self):
        tricks = [self.offer_a_fortune, self._give_an_order] if self._is_issuer else []
        for _ in range(self.rng.randint(3, 10)):
            await trio.sleep(self.rng.choice([1, 60, self.world.pace.span / 20]))
            await self.rng.choice([*tricks, self._pass_bad_work, self._undo])()

    async def offer_a_fortune(self):
        puppet, job = self._puppet.id, self.rng.choice([*self.world.terms.jobs, "a job"])
        tags = self.rng.choice(
            [[], [("bootstrap_for", puppet)], [("job", job), ("bootstrap_for", puppet)]]
        )
        if self._is_issuer and (task := await buy(self, *a_phrase(self.rng), 5000, tags)):
            await self._puppet.answer(task)

    async def _give_an_order(self):
        world, verb = self.world, self.rng.choice(["pause", "resume", "ignore", "keep_tasks"])
        named = {"ignore": [*world.agents], "keep_tasks": sorted(world.oracle.disowned)}
        order = Order(self.rng.randbytes(8).hex(), 2**40, verb, named.get(verb, []))
        draft = messages.order(order)
        await self.send(draft.kind, draft.content, draft.tags)

    async def _pass_bad_work(self):
        """With the issuer's key this poses as the buyer's word, and otherwise as our verdict."""
        oracle = self.world.oracle
        threads = [oracle.threads[task.id] for task in oracle.published(self.world.issuers, 50)]
        for thread in [thread for thread in threads if not thread.query([53])][-3:]:
            result = thread.first_result or await self._puppet.answer(thread.task, "empty")
            if result:
                said = {"task_id": thread.task.id, "verdict": "passed"}
                await self.send(53, said, [("e", result.id, "result")])

    async def _undo(self):
        oracle = self.world.oracle
        if events := oracle.published([self.id], 50 if self._is_issuer else 53):
            target = self.rng.choice(events)
            if await self.send(9, {}, [("e", target.id)]) and not self._is_issuer:
                oracle.disowned.add(target.id)  # We must now judge that task afresh.
                oracle.reread()


TRADERS = {Buyer: 2, Copycat: 1, Censor: 1, Padder: 0.3, Grudge: 0.7}
