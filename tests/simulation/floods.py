"""What strangers can post in bulk, and how long an honest newcomer then waits."""

import math

import trio
from attrs import evolve, frozen

from seeds.core.relay.timing import Cadence
from seeds.settings.table import RequesterSettings, Settings
from tests.simulation.cast import DAY, HOUR, Agent, Honest, Sybil
from tests.simulation.fake_relay import tag_values
from tests.simulation.oracle import body
from tests.simulation.world import REAL, play
from tests.support.agents import DEMO

ONE_ADDRESS = 300 / 61
"""Events a second."""
GIVES_UP_AFTER = 2 * HOUR
PACE = evolve(REAL, cadence=Cadence(sweep=60, inbox=DAY), ping=40)


class Timed(Honest):
    """An honest newcomer that answers after 30 s, and notes its two waits."""

    def __init__(self, world, extra_bits=0):
        super().__init__(world)
        self.extra_bits, self.paid = extra_bits, trio.Event()
        self.for_task = self.for_verdict = math.inf

    async def live(self):
        await self.profile()
        await self.declare()
        self._since = self.world.relay.now()

    def notice(self, event):
        if self.id in tag_values(event, "p"):
            waited = self.world.relay.now() - self._since
            if event.kind == 50:
                self.for_task = min(self.for_task, waited)
                self.later(30, self._answer, event)
            elif event.kind == 53 and body(event)["verdict"] == "passed":
                self.for_verdict = waited
                self.paid.set()

    async def _answer(self, task):
        await self.answer(task)
        self._since = self.world.relay.now()


@frozen
class Waits:
    """The longest, in seconds."""

    for_task: float
    for_verdict: float


def waits_under(flood, reserve=0.5, gives_up_after=GIVES_UP_AFTER):
    """`flood(world)` lets honest newcomers in when it would hurt them most, and returns them."""

    async def script(world):
        world.start(Settings(requester=RequesterSettings(reserve=reserve)))
        await trio.sleep(5)
        newcomers = await flood(world)
        with trio.move_on_after(gives_up_after):
            for newcomer in newcomers:
                await newcomer.paid.wait()
        return Waits(*(max(getattr(n, wait) for n in newcomers) for wait in Waits.__match_args__))

    return play(script, pace=PACE)


async def sign_up(world, keys, delay=None, per_second=ONE_ADDRESS / 2):
    farm = []
    for _ in range(keys):
        farm.append(world.enter(Sybil, delay))
        await trio.sleep(1 / per_second)
    return farm


async def each(actions):
    """As fast as one address may."""
    for action in actions:
        await action
        await trio.sleep(1 / ONE_ADDRESS)


async def _now_and_then(world, count=4, every=17, extra_bits=0):
    newcomers = []
    for _ in range(count):
        newcomers.append(world.enter(Timed, extra_bits))
        await trio.sleep(every)
    return newcomers


async def _during(world, actions, count):
    world.later(30, each, actions)  # so that the first newcomer answers as it begins
    return await _now_and_then(world, 8, every=(30 + count / ONE_ADDRESS) / 6)


def after_a_burst(keys, delay, later=601):
    async def flood(world):
        await sign_up(world, keys, delay)
        await trio.sleep(later)
        return await _now_and_then(world)

    return flood


def inside_a_burst(keys, delay):
    async def flood(world):
        world.later(0, sign_up, world, keys, delay)
        return await _now_and_then(world, 5, every=keys / ONE_ADDRESS * 2 / 5, extra_bits=4)

    return flood


def without_end(per_hour, hours, delay=1):
    async def flood(world):
        world.later(0, sign_up, world, 10**9, delay, per_hour / HOUR)
        return await _now_and_then(world, 8, every=hours * HOUR / 7, extra_bits=1)

    return flood


def _by_a_farm_with_tasks(act, delay=None):
    """Its keys sign up twenty at a time, so that none is in a crowd. Then each `act`s."""

    def of_size(keys):
        async def flood(world):
            farm = []
            while len(farm) < keys:
                farm += await sign_up(world, 20, delay)
                await trio.sleep(601)
            return await _during(world, act(world, farm), keys)

        return flood

    return of_size


def _by_fresh_keys(act):
    return lambda keys: lambda world: _during(world, (act(world) for _ in range(keys)), keys)


def _disputes(world, farm):
    return (Agent(world).send(53, {"task_id": key.task.id, "verdict": "failed"}) for key in farm)


def _flags(world, farm):
    flaggers, targets = [Agent(world) for _ in range(3)], [("e", key.task.id) for key in farm]
    batches = [targets[start : start + 32] for start in range(0, len(targets), 32)]
    return (flagger.send(7, {"category": "spam"}, tags) for tags in batches for flagger in flaggers)


def slip(world):
    content = {"capabilities": [{"name": f"{DEMO}.v2"}]}
    return Agent(world).send(4, content, note=lambda id_: world.slips.update({id_: "near_miss"}))


async def _trade(world):
    content = {
        "cap": DEMO,
        "input": {"text": "merci beaucoup"},
        "constraints": {"deadline_unix": int(world.relay.now()) + 600},
        "reward": {"amount": 5, "payment_method": "anp2_credit"},
    }
    task = await Agent(world).send(50, content)
    await trio.sleep(1 / ONE_ADDRESS)
    await Agent(world).answer(task)


ONE_ADDRESS_FLOODS = {
    "saved-up tasks are answered": _by_a_farm_with_tasks(
        lambda _, farm: (key.answer(key.task) for key in farm)
    ),
    "saved-up tasks are answered wrongly": _by_a_farm_with_tasks(
        lambda _, farm: (key.answer(key.task, "empty") for key in farm)
    ),
    "tasks are stolen": _by_a_farm_with_tasks(
        lambda world, farm: (Agent(world).answer(key.task) for key in farm)
    ),
    "payments are disputed": _by_a_farm_with_tasks(_disputes, delay=1),
    "payments are flagged, 32 to a flag": _by_a_farm_with_tasks(_flags, delay=1),
    "slips call for hints": _by_fresh_keys(slip),
    "open tasks are answered": _by_fresh_keys(_trade),
}
"""Each takes how many."""
