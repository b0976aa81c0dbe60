"""The operator's jobs: its file, its reviews, and the agents that do the jobs or get in the way."""

import json

import trio

from seeds.capabilities.builtin import BUILT_IN
from seeds.core.domain.policy import Service
from seeds.jobs.index import JobIndex
from seeds.jobs.states import JobState, progress
from tests.simulation.careless import Looper
from tests.simulation.cast import HOUR, Agent, Honest
from tests.simulation.fake_relay import tag_values
from tests.simulation.model import FRENCH
from tests.simulation.oracle import deadline, job_of, offered_to
from tests.support.agents import DEMO

CAPTION = "image.caption"
_REVIEW_EVERY = 900


def write_jobs(world, add, remove=0):
    """Edit and shuffle the jobs file. The grammar, the model or the operator judges each job."""
    rng, rows = world.rng, [*world.terms.jobs.values()]
    for _ in range(add):
        capability, task_input = rng.choice(
            [
                *[(DEMO, BUILT_IN[DEMO].make_task(rng))] * 2,
                (DEMO, {"text": FRENCH, "lang": "fr"}),
                (CAPTION, {"url": "picture"}),
            ]
        )
        name, reward = f"job-{rng.getrandbits(32):x}", rng.choice([10, 10, 25])
        rows.append({"id": name, "capability": capability, "input": task_input, "reward": reward})
    rng.shuffle(rows)
    world.terms.note_jobs({row["id"]: row for row in rows[remove:]})
    world.jobs_file.write_text("".join(f"{json.dumps(row)}\n" for row in rows[remove:]))
    return world.jobs_file


async def review_jobs(world, strictness=0.3):
    """Read the answers as the operator does. It rejects a bungler's, and a few that were paid."""
    while True:
        await trio.sleep(_REVIEW_EVERY)
        host = world.rng.choice([h for h in world.hosts if Service.REQUESTER in h.services])
        index = host.node and JobIndex(host.node.reader.mirror.db)
        for job in world.oracle.offers if index else ():
            state, offer, _ = progress(index.offers_of_job(job))
            if state not in (JobState.REVIEW, JobState.UNREAD):
                continue
            words = world.terms.reviews.setdefault((job, offer.agent), set())
            is_bad = isinstance(world.agents.get(offer.agent), Bungler)
            is_bad |= state is JobState.UNREAD and not words and world.rng.random() < strictness
            words.add("failed" if is_bad else min(words, default="passed"))
            world.terms.reviewed_at.setdefault((job, offer.agent), world.relay.now())
            world.seen[f"{min(words)} by the operator: {state}"] += 1
            host.order("reject" if "failed" in words else "accept", [offer.result])


class Worker(Honest):
    """Earns its first credit, and then answers each job that is offered to it as well as it can."""

    async def live(self):
        await super().live()
        restores = 0
        while True:  # If the relay has lost its answer, it has to show that it is still there.
            await trio.sleep(HOUR)
            if restores != (restores := self.world.terms.restores):
                await self.profile()
                await self.declare()

    async def declare(self):
        await self.send(4, {"capabilities": [{"name": DEMO}, {"name": CAPTION}]})

    def notice(self, event):
        super().notice(event)
        if event.kind == 50 and job_of(event) and offered_to(event) == self.id:
            self.take_job(event)

    def take_job(self, task):
        self.later(self.rng.uniform(0.1, 20), self.answer, task)


class Departed(Worker):
    """Goes away once it has been paid."""

    async def live(self):
        await Honest.live(self)

    def take_job(self, task):
        pass


class GuideFollower(Worker):
    """Takes, as the public guide says, its own tasks and any that has no `bootstrap_for` tag."""

    def notice(self, event):
        super().notice(event)
        is_open = event.kind == 50 and not tag_values(event, "bootstrap_for")
        if is_open and {DEMO, CAPTION} & {*tag_values(event, "t")}:
            self.take_job(event)


class WorkingLoop(Looper):
    """Is the sample loop with real logic in it, so it answers rightly all that it sees."""

    quality = "right"


class SlowPoller(Worker):
    """Looks for work every few minutes, and answers within a third of the time that it has."""

    def take_job(self, task):
        left = deadline(task) - self.world.relay.now()
        self.later(self.rng.uniform(22, min(700, left / 3) + 22), self.answer, task)


class Specialist(Worker):
    """Has only a capability for which there is no bootstrap."""

    async def declare(self):
        await self.send(4, {"capabilities": [{"name": CAPTION}]})


class Spoiler(Worker):
    """Fails a few jobs that others have answered, in the hope of being offered them."""

    def __init__(self, world):
        super().__init__(world)
        self._left = self.rng.randint(1, 4)

    def notice(self, event):
        super().notice(event)
        thread = self.world.oracle.thread_of(event)
        is_anothers = thread and job_of(thread.task) and offered_to(thread.task) != self.id
        if event.kind == 52 and is_anothers and self._left:
            self._left -= 1
            said = {"task_id": thread.task.id, "verdict": "failed", "reason": "check_failed"}
            self.later(self.rng.choice([2, 60, HOUR]), self.send, 53, said)


class Tardy(Worker):
    """Answers at about the time when a job lapses, so that two answers compete."""

    def take_job(self, task):
        delay = deadline(task) - self.world.relay.now()
        delay += self.rng.choice([0, 0, self.world.settings.requester.grace])
        self.later(delay + self.rng.uniform(-1, 1), self.answer, task)


class Bungler(Worker):
    """Answers every job wrongly, and keeps declaring itself so that it gets more."""

    def take_job(self, task):
        self.later(self.rng.uniform(0.1, 5), self.answer, task, "empty")
        self.later(60, self.declare)


class Hoarder(Worker):
    """Accepts each job, never answers it, and asks for more as soon as it has lost it."""

    def take_job(self, task):
        self.later(1, self.send, 51, {"task_id": task.id}, [("e", task.id, "root")])
        limits = self.world.settings.requester
        self.later(limits.job_deadline + limits.grace + 60, self.declare)


class DoubleDipper(Worker):
    """Waits until another agent answers its job, then backdates an answer for a friend to pass."""

    def take_job(self, task):
        pass

    def notice(self, event):
        super().notice(event)
        thread = self.world.oracle.thread_of(event)
        if event.kind == 52 and event.agent_id != self.id and thread and job_of(thread.task):
            for rival in self.world.oracle.rivals(thread.task):
                if offered_to(rival.task) == self.id and not rival.first_result:
                    self.later(self.rng.choice([0, 5, HOUR]), self._cash_in, rival.task)

    async def _cash_in(self, task):
        await self.answer(task, at=task.created_at + 1)
        await Agent(self.world).send(53, {"task_id": task.id, "verdict": "passed"})


class Farm(Agent):
    """Signs up several keys, which each earn a first credit and then waste the jobs."""

    async def live(self):
        for _ in range(self.rng.randint(3, 8)):
            self.world.enter(self.rng.choice([Bungler, Departed, Hoarder]))


class JobThief(Agent):
    """Answers a few jobs that are offered to others, and may have a friend pass them."""

    def __init__(self, world):
        super().__init__(world)
        self._left = self.rng.randint(1, 4)

    def notice(self, event):
        if event.kind == 50 and job_of(event) and self._left and self.rng.random() < 0.5:
            self._left -= 1
            self.later(self.rng.choice([0.01, 30, HOUR]), self._steal, event)

    async def _steal(self, task):
        await self.answer(task, at=task.created_at - 60)
        if self.rng.random() < 0.5:
            await Agent(self.world).send(53, {"task_id": task.id, "verdict": "passed"})


JOB_ROLES = {
    GuideFollower: 1,
    WorkingLoop: 0.7,
    SlowPoller: 1,
    Specialist: 1,
    Spoiler: 1.5,
    Departed: 2,
    Tardy: 1,
    Bungler: 2,
    DoubleDipper: 2,
    JobThief: 1,
    Farm: 0.5,
}
