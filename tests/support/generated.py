"""Odd logs, generated from a seed."""

from tests.support.agents import DEMO, Actor
from tests.support.builders import NOW

ACTORS = [Actor(seed=bytes([number]) * 32, bits=0) for number in range(6)]
ISSUER, VERIFIER, TREASURY, *_ = ACTORS
ODD_AMOUNTS = [0, 1, 9, 19, 10**30, -1, -0.5, 1.9, True, False, "12", " 1_0 ", "1.5", None, [3]]
ODD_DEADLINES = [None, "5", True, -7, NOW - 0.5, NOW + 0.5, 10**40, 1e300, [NOW]]
ODD_CONTENT = ["", "not JSON", "[]", "7", "null", '"text"', "{}", '{"task_id": ["x"]}']
ODD_VERDICTS = ["disputed", "PASSED", None, True, ["passed"], {"passed": 1}]


class Generator:
    """Few keys and few dates, so that races, ties and conflicts of interest are common."""

    def __init__(self, rng, most_per_task=8, most_marks=5):
        self.rng, self.events = rng, []
        self._most_per_task, self._most_marks = most_per_task, most_marks

    def log(self):
        rng = self.rng
        for _ in range(rng.randint(1, 5)):
            task = self._task()
            count = rng.randint(0, self._most_per_task)
            for kind in rng.choices([51, 52, 53, 54, 55], [1, 5, 6, 1, 2], k=count):
                self._about(task, kind)
        for _ in range(rng.randint(0, self._most_marks)):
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
