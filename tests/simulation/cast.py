"""The other agents. Each notes the truth about what it sends, for the checks to use."""

import trio

from seeds.capabilities.answers import right_answer
from seeds.capabilities.builtin import BUILT_IN
from tests.simulation.fake_relay import Refusal, tag_values
from tests.simulation.model import ANSWERS, FRENCH
from tests.simulation.oracle import body, deadline, reserved_for
from tests.support.agents import DEMO, Actor

HOUR, DAY = 3600, 86400
_BAD_ANSWERS = {
    "no_task_id": (52, {"output": "hello"}),
    "wrong_task_id": (52, {"task_id": "<this event's id>", "output": "hello"}),
    "answered_by_reply": (2, "hello"),
}


class Agent:
    skew = extra_bits = 0

    def __init__(self, world, secret=None):
        self.world, self.rng = world, world.rng
        self._actor = Actor(seed=secret or self.rng.randbytes(32))
        self.id = self._actor.id

    async def live(self):
        """What it does on arrival."""

    def notice(self, event):
        """Called with every event that the relay stores."""

    def later(self, delay, action, *args):
        self.world.later(delay, action, *args)

    async def send(self, kind, content, tags=(), *, at=None, note=lambda _id: None):
        """Returns None if the relay refuses the event."""
        relay = self.world.relay
        await self._outwait_troubles()
        self._actor.bits = relay.bits + self.extra_bits
        event = self._actor.sign(kind, content, tags, at or relay.now() + self.skew)
        note(event.id)
        try:
            return relay.publish(event.to_wire(), self.id)
        except Refusal as refusal:  # A malformed event would make a role do nothing, unnoticed.
            assert refusal.status == 429 or "target event not found" in refusal.detail, refusal
            return None

    async def answer(self, task, quality="right", at=None, padding=()):
        await self._outwait_troubles()  # or the time that it tells would be stale
        request, world = body(task), self.world
        capability = request.get("capability") or request["cap"]
        if capability not in BUILT_IN:
            quality = "unknown"
        if request["input"].get("text") == FRENCH:
            good = quality == "right"
            quality = self.rng.choice(["fluent", "unknown"] if good else ["unrelated"])
            output = {"text": ANSWERS[quality]}
        elif quality == "right":
            date = int(at or world.relay.now() + self.skew)
            output = right_answer(capability, request["input"], date)
        elif quality == "echo" and capability == DEMO:
            output = {"text": request["input"]["text"].upper()}
        elif quality == "unknown":
            output = {"text": f"caption {self.rng.getrandbits(16)}"}
        else:
            output, quality = {"text": ""}, "empty"
        tags = [*self.rng.choice([[], [("e", task.id, "root")]]), *padding]
        content, qualities = {"task_id": task.id, "output": output}, world.terms.qualities
        return await self.send(
            52, content, tags, at=at, note=lambda id_: qualities.update({id_: quality})
        )

    async def revoke(self, event):
        await self.send(9, {}, [("e", event.id)])

    async def _outwait_troubles(self):
        while any(self.world.relay.troubles[name] for name in ("down", "frozen", "crowded")):
            await trio.sleep(self.rng.uniform(1, 60))


class Honest(Agent):
    async def live(self):
        steps = [self.profile, self.declare]
        self.rng.shuffle(steps)
        for step in steps:
            await step()
            await trio.sleep(self.rng.uniform(0, 2))
        if self.rng.random() < 0.2:
            self.later(self.rng.uniform(0, HOUR), self.declare)

    async def profile(self):
        await self.send(0, {"name": type(self).__name__})

    async def declare(self):
        offered = self.world.settings.capabilities
        names = self.rng.sample(offered, self.rng.randint(1, len(offered)))
        await self.send(4, {"capabilities": [{"id": name} for name in names]})

    def notice(self, event):
        if event.kind == 50 and reserved_for(event) == self.id:
            self.work_on(event)

    def work_on(self, task):
        self.later(self.rng.uniform(0.1, 20), self.answer, task)


class Echoing(Honest):
    """Does as the guide's example does, which only the looser check passes."""

    def work_on(self, task):
        self.later(self.rng.uniform(0.1, 20), self.answer, task, "echo")


class Slow(Honest):
    """Answers about the deadline, long after it, or never."""

    def work_on(self, task):
        left, grace = deadline(task) - self.world.relay.now(), self.world.settings.requester.grace
        delay = self.rng.choice([left / 2, left - 1, left + 1, left + grace + 1, left * 2, None])
        if delay:
            self.later(delay + self.rng.uniform(-1, 1), self.answer, task)


class Wrong(Honest):
    """May follow a wrong answer with a right one, or take it back."""

    def work_on(self, task):
        self.later(self.rng.uniform(0.1, 20), self._try, task)

    async def _try(self, task):
        result = await self.answer(task, self.rng.choice(["empty", "empty", "echo", "right"]))
        await trio.sleep(self.rng.choice([0, 2, 60]))
        if result and self.rng.random() < 0.25:
            await self.revoke(result)
        if self.rng.random() < 0.4:
            await self.answer(task)


class WrongClocked(Honest):
    def __init__(self, world):
        super().__init__(world)
        self.skew = self.rng.choice([299, 120, -90, -2 * HOUR, -3 * DAY])


class SlowAndWrongClocked(Slow, WrongClocked):
    """Its late answers look timely."""


class Slipping(Honest):
    """Makes one slip, and mends it only when a hint tells it to."""

    def __init__(self, world):
        super().__init__(world)
        self._slip = self.rng.choice(["near_miss", "no_profile", *_BAD_ANSWERS])
        self._task = None

    async def live(self):
        if self._slip in _BAD_ANSWERS:
            await super().live()
            return
        name = self.world.settings.capabilities[0]
        if self._slip == "near_miss":
            await self.profile()
            name += ".v1"
        await self.send(4, {"capabilities": [{"id": name}]}, note=self._note_slip)

    def work_on(self, task):
        self._task = task
        if self._slip in _BAD_ANSWERS:
            self.later(3, self._answer_badly, task, *_BAD_ANSWERS[self._slip])
        else:
            super().work_on(task)

    async def _answer_badly(self, task, kind, content):
        await self.send(kind, content, [("e", task.id)], note=self._note_slip)

    def notice(self, event):
        super().notice(event)
        if self.id in tag_values(event, "p") and self._slip in tag_values(event, "hint"):
            mends = {"near_miss": self.declare, "no_profile": self.profile}
            mend = mends.get(self._slip, lambda: self.answer(self._task))
            self.later(self.rng.uniform(1, 30), mend)
            self._slip = None

    def _note_slip(self, event_id):
        self.world.slips[event_id] = self._slip


class Greedy(Agent):
    """For a while, it echoes every task, whatever its shape."""

    def __init__(self, world):
        super().__init__(world)
        self._until = world.relay.now() + self.rng.choice([60, HOUR, DAY])
        self._poll = self.rng.choice([3, 30, 300])

    def notice(self, event):
        if event.kind == 50 and self.world.relay.now() < self._until:
            self.later(self.rng.uniform(0, self._poll), self.answer, event, "echo")


class Patron(Agent):
    """Asks for open tasks that it has no credit for, and a friend answers them."""

    async def live(self, depth=2):
        friend = Patron(self.world)
        if depth and self.rng.random() < 0.6:  # Credit from a purchase must not give it standing.
            self.later(60, friend.live, depth - 1)
        for _ in range(self.rng.randint(1, 4)):
            capability = self.rng.choice(self.world.settings.capabilities)
            method = self.rng.choice(["anp2_credit"] * 5 + ["mocked"])
            content = {
                "cap": capability,
                "input": BUILT_IN[capability].make_task(self.rng),
                "constraints": {"deadline_unix": int(self.world.relay.now()) + 600},
                "reward": {
                    "amount": self.rng.choice([7, 30, 30, 200, 10**9]),
                    "payment_method": method,
                },
            }
            tags = self.rng.choice([[], [("bootstrap_for", self.id)]])
            if task := await self.send(50, content, tags):
                quality = self.rng.choice(["right", "right", "right", "empty"])
                self.later(self.rng.choice([0, 0, 5, 700]), friend.answer, task, quality)
                if self.rng.random() < 0.15:
                    self.later(self.rng.uniform(0, 5), self.send, 55, {"task_id": task.id})


class Ring(Honest):
    """A newcomer with three more keys, which meddle with its own tasks and with others'."""

    def __init__(self, world):
        super().__init__(world)
        self._keys = [Agent(world) for _ in range(3)]
        self._tricks_left = self.rng.randint(2, 10)

    def work_on(self, task):
        self.rng.choice([Honest.work_on, Slow.work_on])(self, task)

    def notice(self, event):
        super().notice(event)
        while event.kind == 50 and self._tricks_left and self.rng.random() < 0.55:
            self._tricks_left -= 1
            tricks = [self._backdate, self._judge, self._judge, self._flag, self._cash_in]
            delay = self.rng.choice([0.01, 10, 30, 900, 8 * HOUR]) * self.rng.random()
            self.later(delay, self.rng.choice(tricks), event)
        is_our_verdict = event.kind == 53 and event.agent_id in self.world.verifiers
        if is_our_verdict and self._tricks_left and self.rng.random() < 0.15:
            self._tricks_left -= 1
            task = self.world.oracle.thread_of(event).task
            self.later(self.rng.choice([0, 5]), self.rng.choice([self._flag, self._backdate]), task)

    async def _backdate(self, task):
        key = self.rng.choice([self, *self._keys])
        quality = self.rng.choice(["right", "empty"])
        result = await key.answer(task, quality, task.created_at - self.rng.choice([0, 1, 60]))
        await self._perhaps_revoke(key, result)

    async def _judge(self, task, verdict=None):
        key, verdict = self.rng.choice(self._keys), verdict or self.rng.choice(["passed", "failed"])
        await self._perhaps_revoke(
            key, await key.send(53, {"task_id": task.id, "verdict": verdict})
        )

    async def _cash_in(self, task):
        await self.answer(task, at=task.created_at)
        await self._judge(task, "passed")

    async def _flag(self, task):
        if thread := self.world.oracle.threads.get(task.id):
            targets = [event for event in thread.events if event.kind >= 50]
            target = self.rng.choice(targets + thread.by(self.world.verifiers, 53) * 2)
            for key in self._keys[: self.rng.choice([2, 3, 3, 3])]:
                await key.send(7, {"category": "spam"}, [("e", target.id)])

    async def _perhaps_revoke(self, key, event):
        if event and self.rng.random() < 0.4:
            await trio.sleep(self.rng.choice([0.02, 5, 2 * HOUR]))
            await key.revoke(event)


class Sybil(Agent):
    """Signs up with the least work, and answers after `delay`, if at all."""

    def __init__(self, world, delay="any"):
        super().__init__(world)
        self.delay = self.rng.choice([None, 1]) if delay == "any" else delay
        self.task = None

    async def live(self):
        await self.send(0, {"name": "farm"})
        await self.send(4, {"capabilities": [{"name": DEMO}]})

    def notice(self, event):
        if event.kind == 50 and reserved_for(event) == self.id:
            self.task = event
            if self.delay is not None:
                self.later(self.delay, self.answer, event)


class Scavenger(Agent):
    """Backdates answers to open tasks that have lapsed, and may have a friend pass them."""

    async def live(self):
        friend, oracle = Agent(self.world), self.world.oracle
        await trio.sleep(self.rng.uniform(0, self.world.pace.span / 4))
        for task in oracle.published(self.world.issuers, 50)[-6:]:
            if not reserved_for(task):
                await self.answer(task, at=task.created_at + 1)
                if self.rng.random() < 0.5:
                    await friend.send(53, {"task_id": task.id, "verdict": "passed"})


ROLES = {
    Honest: 5,
    Echoing: 3,
    Slow: 2,
    Wrong: 2,
    WrongClocked: 2,
    SlowAndWrongClocked: 1,
    Slipping: 2,
    Greedy: 1,
    Patron: 1.5,
    Ring: 2.5,
    Scavenger: 1,
}
