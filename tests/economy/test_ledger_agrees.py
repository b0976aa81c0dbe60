"""Generated logs go to our ledger and to the relay package's, and every figure must agree.

Left out: what makes the relay's ledger raise, such as a deadline of NaN or an amount of 1e999.
"""

import json
from collections import Counter
from contextlib import closing
from random import Random

import pytest
from anp2_relay.events import Event as RelayEvent
from anp2_relay.storage import Storage

from seeds.economy.outcomes import Service
from seeds.monitoring.metrics import Metrics
from seeds.relay.timing import Clock, Signal
from seeds.services.inquiry import Inquiry
from seeds.services.intake import Intake
from seeds.services.reviewer import Reviewer
from seeds.store.mirror import Mirror
from tests.economy.builders import NOW, policy
from tests.support.agents import DEMO, Actor

ACTORS = [Actor(seed=bytes([number]) * 32, bits=0) for number in range(6)]
ISSUER, VERIFIER, TREASURY, *_ = ACTORS
ODD_AMOUNTS = [0, 1, 9, 19, 10**30, -1, -0.5, 1.9, True, False, "12", " 1_0 ", "1.5", None, [3]]
ODD_DEADLINES = [None, "5", True, -7, NOW - 0.5, NOW + 0.5, 10**40, 1e300, [NOW]]
ODD_CONTENT = ["", "not JSON", "[]", "7", "null", '"text"', "{}", '{"task_id": ["x"]}']
ODD_VERDICTS = ["disputed", "PASSED", None, True, ["passed"], {"passed": 1}]


class Generator:
    """Few keys and few dates, so that races, ties and conflicts of interest are common."""

    def __init__(self, rng):
        self.rng, self.events = rng, []

    def log(self):
        rng = self.rng
        for _ in range(rng.randint(1, 5)):
            task = self._task()
            for kind in rng.choices([51, 52, 53, 54, 55], [1, 5, 6, 1, 2], k=rng.randint(0, 8)):
                self._about(task, kind)
        for _ in range(rng.randint(0, 5)):
            self._mark()
        return list({event.id: event for event in self.events}.values())

    def _usually(self, usual, oddities, odds=0.1):
        return self.rng.choice(oddities) if self.rng.random() < odds else usual

    def _add(self, author, kind, content, tags):
        at = NOW + self.rng.choice([-6 * 86400, -60, -1, 0, 0, 0, 1, 299])
        self.events.append(author.sign(kind, self._usually(content, ODD_CONTENT, 0.05), tags, at))
        return self.events[-1]

    def _task(self):
        rng = self.rng
        reward = {
            "amount": self._usually(rng.randint(1, 200), ODD_AMOUNTS, 0.3),
            "payment_method": self._usually("anp2_credit", ["mocked", None, ["anp2_credit"]]),
        }
        deadline = self._usually(NOW + rng.choice([-100, -1, 0, 1, 100]), ODD_DEADLINES, 0.3)
        content = {
            "cap": self._usually(DEMO, ["other", None, 7]),
            "reward": self._usually(
                reward, [None, 10, [reward], {"payment_method": "anp2_credit"}]
            ),
            "constraints": self._usually({"deadline_unix": deadline}, [None, [], {}, "soon"]),
        }
        tags = rng.choice([[], [("bootstrap_for", rng.choice(ACTORS).id)]])
        return self._add(rng.choice([ISSUER, rng.choice(ACTORS)]), 50, content, tags)

    def _about(self, task, kind):
        rng, elsewhere = self.rng, self.rng.choice(self.events).id
        odd_ids = [None, "", 7, task.id.upper(), elsewhere, ISSUER.id]
        content = {
            "task_id": self._usually(task.id, odd_ids),
            "verdict": self._usually(rng.choice(["passed"] * 4 + ["failed"]), ODD_VERDICTS),
            "output": rng.choice(["hello everyone", "", None]),
        }
        root = ("e", task.id, "root")
        odd_tags = [[], [(), ("e",), root], [("e", ""), root], [("e", elsewhere), root]]
        author = _author_of(task) if kind == 55 and rng.random() < 0.7 else rng.choice(ACTORS)
        self._add(author, kind, content, self._usually([root], odd_tags, 0.3))

    def _mark(self):
        rng = self.rng
        targets = rng.choices(self.events, k=rng.choice([1, 1, 2]))
        tags = [("e", target.id) for target in targets]
        if rng.random() < 0.5:
            self._add(self._usually(_author_of(targets[0]), ACTORS, 0.2), 9, {}, tags)
        else:
            for flagger in rng.choices(ACTORS, k=rng.randint(2, 5)):
                self._add(flagger, 7, {"category": "spam"}, tags)


def _author_of(event):
    return next(actor for actor in ACTORS if actor.id == event.agent_id)


class RelayLedger(Storage):
    ANP2_TREASURY_AGENT_ID = TREASURY.id  # a key that can sign, so that its verdicts are tried

    def __init__(self, events):
        self._shared = None
        super().__init__(":memory:")
        for event in events:
            self.insert(RelayEvent(**json.loads(event.to_wire())), NOW)

    def _conn(self):
        """It closes a connection after each query, which would lose a database in memory."""
        self._shared = self._shared or _KeptOpen(super()._conn())
        return self._shared


class _KeptOpen:
    def __init__(self, connection):
        self.execute, self.executescript = connection.execute, connection.executescript

    def close(self):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


async def feed(intake, events, rng):
    """In any order and in batches, some repeated, some while decisions are put off."""
    waiting = events + rng.choices(events, k=3)
    if rng.random() < 0.7:
        rng.shuffle(waiting)
    while waiting:
        if rng.random() < 0.2:
            intake.suspend()
        elif rng.random() < 0.6:
            await intake.resume()
        size = rng.choice([1, 1, 1, 4, 30])
        intake.store(waiting[:size], NOW)
        del waiting[:size]
    await intake.resume()


def figures(books, agent):
    account, locked = books.account(agent), books.locked([agent], NOW)
    return {
        "agent_id": agent,
        "balance": account.balance,
        "locked": locked,
        "available": account.balance - locked,
        "verified_provider_tasks": account.verified_tasks,
    }


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
async def test_all_four_figures_agree_for_every_agent(first_seed, tmp_path, mock_clock):
    rules = policy(issuers=[ISSUER.id], verifier=VERIFIER.id, treasury=TREASURY.id)
    metrics, nonzero = Metrics(), Counter()
    with closing(Mirror.open(tmp_path / "mirror.db", rules, list(Service))) as mirror:
        for seed in range(first_seed, first_seed + 100):
            rng = Random(seed)
            events = Generator(rng).log()
            reviewer = Reviewer(Inquiry(mirror), metrics)
            intake = Intake(reviewer, Clock(lambda: NOW), Signal(), metrics)
            intake.forget_everything()
            await feed(intake, events, rng)
            relay = RelayLedger(events)
            for actor in ACTORS:
                expected = relay.credit_for(actor.id, NOW)
                assert figures(mirror.books, actor.id) == expected, f"seed {seed}"
                nonzero.update(name for name, value in expected.items() if value)
    assert len(nonzero) == 5 and min(nonzero.values()) > 20, "the logs are too dull"
