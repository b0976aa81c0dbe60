"""All that strangers can pile onto one task, agent or requester.

Each pile is an endless run of batches. A batch is what one more on the pile takes.
"""

from itertools import count
from random import Random

from seeds.core.domain import messages
from seeds.protocol.bodies import Order
from tests.bench.logs import ISSUER
from tests.support.agents import DEMO, Actor

GOOD = "hello everyone"


class Scene:
    """A newcomer with an open bootstrap, and as many strangers as are wanted."""

    def __init__(self, now, seed=0, spread=5):
        self.now, self._rng, self._numbers = int(now), Random(seed), count()
        self.newcomer, self._spread, began = self.stranger(), spread, now - spread
        self.opening = [self.newcomer.profile(at=began), self.newcomer.declare(at=began)]
        reserved = [("bootstrap_for", self.newcomer.id)]
        self.opening.append(ISSUER.request(tags=reserved, at=began))
        self.task = self.opening[-1].id

    def stranger(self):
        return Actor(seed=self._rng.randbytes(32), bits=0)

    def some_id(self):
        return self._rng.randbytes(32).hex()

    def say(self, kind, fields=(), tags=(), by=None):
        content = {"task_id": self.task, "category": "spam", "n": next(self._numbers)}
        return (by or self.stranger()).publish(kind, content | dict(fields), tags, self.some_date())

    def some_date(self):
        return self.now - self._rng.randrange(self._spread)

    def result(self, task=None, by=None):
        return self.say(52, {"output": GOOD, "task_id": task or self.task}, by=by)

    def answered(self, requester, amount, provider=None, **constraints):
        reward = {"amount": amount, "payment_method": "anp2_credit"}
        asked = {"cap": DEMO, "input": {"text": "bonjour tout le monde"}, "reward": reward}
        task = self.say(50, asked | {"constraints": constraints}, by=requester)
        return [task, self.result(task.id, provider)]


def _marked(scene, kind, keys):
    result = scene.result(by=(author := scene.stranger()))
    markers = [author] if kind == 9 else [scene.stranger() for _ in range(keys)]
    return [result, *(scene.say(kind, tags=[("e", result.id)], by=key) for key in markers)]


def _flags_on_one_result(scene):
    yield [result := scene.result()]
    while True:
        yield [scene.say(7, tags=[("e", result.id)])]


def _debts(scene):
    """Each batch also pays the requester a little, which is when its debts are looked at."""
    requester = scene.stranger()
    while True:
        earning = scene.answered(scene.stranger(), 1, provider=requester)
        passed = scene.say(53, {"task_id": earning[0].id, "verdict": "passed"})
        yield [*scene.answered(requester, 10**6), *earning, passed]


def _by_one_key(make):
    def pile(scene):
        key = scene.stranger()
        while True:
            yield make(scene, key)

    return pile


def _each(make):
    return _by_one_key(lambda scene, _: make(scene))


def _order(scene):
    draft = messages.order(Order(scene.some_id()[:16], scene.now, "ignore", [scene.newcomer.id]))
    return [scene.stranger().key.sign(draft, scene.some_date())]


def _sign_up(scene):
    key = scene.stranger()
    return [key.profile(at=scene.some_date()), key.declare(at=scene.some_date())]


_DECLARED = {"capabilities": [{"name": DEMO}]}
PILES = {
    "task: results": _each(lambda s: [s.result()]),
    "task: results of one key": _by_one_key(lambda s, key: [s.result(by=key)]),
    "task: revoked results": _each(lambda s: _marked(s, 9, 1)),
    "task: hidden results": _each(lambda s: _marked(s, 7, 3)),
    "task: results that tag it 32 times": _each(
        lambda s: [s.say(52, {"task_id": None}, [("e", s.task)] * 32)]
    ),
    "task: replies": _each(lambda s: [s.say(2, tags=[("e", s.task)])]),
    "task: accepts": _each(lambda s: [s.say(51)]),
    "task: passes that cite unknown results": _each(
        lambda s: [s.say(53, {"verdict": "passed"}, [("e", s.some_id(), "result")])]
    ),
    "task: failed verdicts": _each(lambda s: [s.say(53, {"verdict": "failed"})]),
    "task: announcements": _each(lambda s: [s.say(54, {"disposition": "release"})]),
    "task: cancels": _each(lambda s: [s.say(55)]),
    "task: flags": _each(lambda s: [s.say(7, tags=[("e", s.task)])]),
    "task: flags on one result": _flags_on_one_result,
    "agent: profiles": _each(lambda s: [s.say(0, {"name": "again"}, by=s.newcomer)]),
    "agent: declarations": _each(lambda s: [s.say(4, _DECLARED, by=s.newcomer)]),
    "agent: results for no task": _each(lambda s: [s.result(s.some_id(), s.newcomer)]),
    "agent: answers to open tasks": _each(lambda s: s.answered(s.stranger(), 5, s.newcomer)),
    "agent: strangers' reservations": _each(
        lambda s: [
            s.stranger().request(tags=[("bootstrap_for", s.newcomer.id)], at=s.some_date()),
            s.say(0, {"name": "again"}, by=s.newcomer),
        ]
    ),
    "agent: false hints and votes": _each(
        lambda s: [
            s.say(2, tags=[("p", s.newcomer.id), ("hint", "near_miss")]),
            s.say(6, {"target": s.newcomer.id, "score": 1}, [("p", s.newcomer.id)]),
            s.say(0, {"name": "again"}, by=s.newcomer),
        ]
    ),
    "agent: false orders": _each(_order),
    "agent: rivals in its crowd": _each(_sign_up),
    "requester: answered tasks": _by_one_key(lambda s, key: s.answered(key, 0)),
    "requester: tasks past its overdraft": _debts,
    "requester: tasks that want trust": _by_one_key(
        lambda s, key: s.answered(key, 1, s.newcomer, min_provider_trust=1)
    ),
}
