"""Other agents on the network: free to send anything, with any date."""

import json
import secrets
import time

from seeds.capabilities.answers import right_answer
from seeds.protocol import work
from seeds.protocol.events import Draft, Key
from tests.support.waiting import wait_until

DEMO = "transform.text.demo"


def mine(draft, agent_id, created_at, bits=work.STOCK_BITS):
    """The services' own search, run to its end without yielding."""
    return next(filter(None, work.search(draft, agent_id, created_at, bits)))


class Actor:
    """Each method signs an event, posts it if there is a relay, and returns it."""

    def __init__(self, relay=None, *, seed=None, skew=0, bits=work.STOCK_BITS):
        self.seed = seed or secrets.token_bytes(32)
        self.key = Key(self.seed)
        self.id = self.key.id
        self.relay, self.skew, self.bits = relay, skew, bits

    def sign(self, kind, content, tags=(), at=None):
        text = content if isinstance(content, str) else json.dumps(content)
        draft = Draft(kind, text, tuple(map(tuple, tags)))
        at = int(time.time() + self.skew if at is None else at)
        if kind in work.KINDS_NEEDING_WORK and self.bits:
            draft = mine(draft, self.id, at, self.bits)
        return self.key.sign(draft, at)

    def publish(self, kind, content, tags=(), at=None):
        event = self.sign(kind, content, tags, at)
        return self.relay.post(event) if self.relay else event

    def profile(self, name="newcomer", at=None):
        return self.publish(0, {"name": name}, at=at)

    def declare(self, capability=DEMO, at=None):
        return self.publish(4, {"capabilities": [{"id": capability}]}, at=at)

    def join(self, capability=DEMO, at=None, name="newcomer"):
        self.profile(name, at=at)
        self.declare(capability, at=at)
        return self

    def tasks(self):
        """Return its bootstraps. A task with a `job` tag is none."""
        reserved = self.relay.events(50, tag=("bootstrap_for", self.id))
        return [task for task in reserved if all(tag[0] != "job" for tag in task["tags"])]

    def await_task(self, number=1, timeout=30):
        wait_until(lambda: len(self.tasks()) >= number, f"task {number} of {self.id}", timeout)
        return self.tasks()[number - 1]

    def result(self, task_id, output, at=None):
        content = {"task_id": task_id, "output": output}
        return self.publish(52, content, [("e", task_id, "root")], at)

    def answer(self, task, at=None):
        """The right answer to one of our tasks, as `Relay.events` gives it."""
        body, now = task["body"], int(time.time() + self.skew if at is None else at)
        capability = body.get("capability") or body["cap"]
        return self.result(task["id"], right_answer(capability, body["input"], now), at)

    def earn(self, capability=DEMO):
        """Join, answer and wait for the verdict. Returns the task."""
        task = self.join(capability).await_task()
        self.answer(task)
        wait_until(lambda: self.relay.verdicts(task["id"]), "the verdict")
        return task

    def request(self, amount=10, *, capability=DEMO, method="anp2_credit", tags=(), at=None):
        now = int(time.time() if at is None else at)
        content = {
            "cap": capability,
            "input": {"text": "bonjour tout le monde", "lang": "fr"},
            "constraints": {"deadline_unix": now + 3600},
            "reward": {"currency": "credit", "amount": amount, "payment_method": method},
            "salt": secrets.token_hex(4),
        }
        return self.publish(50, content, [("t", capability), *tags], at)

    def verdict(self, task_id, verdict, at=None):
        content = {"task_id": task_id, "verdict": verdict}
        return self.publish(53, content, [("e", task_id, "root")], at)

    def revoke(self, event_id, at=None):
        return self.publish(9, {}, [("e", event_id)], at)

    def flag(self, event_id, at=None):
        return self.publish(7, {"category": "spam"}, [("e", event_id)], at)
