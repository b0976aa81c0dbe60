"""Agents that trade through the protocol's own Python client, and know only what it shows them."""

import json
import secrets
import time

from anp2_client import Agent

from seeds.capabilities.answers import right_answer
from tests.support.agents import DEMO
from tests.support.jobs import phrases
from tests.support.waiting import wait_until

PREVIEW = 160
"""The relay's `/home` shows this many characters of a mention."""
(FRENCH,) = phrases(1)
ASKED = {"text": FRENCH, "lang": "fr"}
RIGHT, ECHO = right_answer(DEMO, ASKED, 0), {"text": FRENCH.upper()}


def tag(event, name):
    return [value for key, value, *_ in event["tags"] if key == name]


class Client(Agent):
    def __init__(self, relay):
        super().__init__(secrets.token_hex(32), relay_url=relay.url)
        self.id = self.agent_id

    def join(self, *capabilities):
        self.declare_profile(name="trader", description="Buys and sells")
        self.declare_capability([{"name": name, "version": "1.0"} for name in capabilities])
        return self

    def mentions(self, kind):
        """Return the events of that kind that name this agent."""
        return [e for e in self.query(kinds=[kind], limit=1000) if self.id in tag(e, "p")]

    def await_task(self, *job):
        """Wait for this agent's bootstrap, or for its offer of that job."""
        return wait_until(lambda: [t for t in self.mentions(50) if tag(t, "job") == [*job]])[0]

    def notices(self, task_id):
        return [event for event in self.mentions(2) if task_id in tag(event, "purchase")]

    def await_notice(self, task_id):
        return wait_until(lambda: self.notices(task_id), "the notice")[0]

    def buy(self, capability=DEMO, amount=5, reward=None, tags=None):
        return self.request_task(
            capability=capability,
            input=ASKED,
            constraints={"deadline_unix": int(time.time()) + 3600, "salt": secrets.token_hex(4)},
            reward=reward or {"amount": amount, "payment_method": "anp2_credit"},
            extra_tags=tags,
        )["task_id"]

    def answer(self, task_id, output):
        return self.submit_result(task_id=task_id, output=output, runtime_ms=1)["event"]["id"]

    def translate(self, task):
        return self.answer(task["id"], right_answer(DEMO, json.loads(task["content"])["input"], 0))

    def earn(self, *capabilities):
        """Join, answer the bootstrap, and return the content of its verdict."""
        self.translate(self.join(*capabilities).await_task())
        return json.loads(wait_until(lambda: self.mentions(53), "the verdict")[0]["content"])

    def balance(self):
        return self.get_credit(self.id)["balance"]
