"""A real relay and the services beside it, with the means to write their past and await quiet."""

import time
from contextlib import ExitStack, contextmanager

from tests.support.agents import Actor
from tests.support.relay import LIMITS_LIFTED, Relay
from tests.support.services import QUIET, Home
from tests.support.waiting import wait_until

HOUR, DAY = 3600, 86400
LIFETIME = HOUR
"""Of a task from `Actor.request`."""
GOOD, BAD = {"text": "hello everyone"}, {"text": ""}
"""Outputs for a task from `Actor.request`. `BAD` fails any task."""


def ago(seconds):
    return int(time.time()) - seconds


def write_key(path, actor):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text(actor.seed.hex())
    return str(path)


class Network:
    """`former` is an earlier issuer, so a test can post an issuer's task of any shape and date."""

    def __init__(self, relay, home):
        self.relay, self.home = relay, home
        self.former = Actor(relay)
        self.services = None
        home.configure({"requester.former_ids": [self.former.id]})

    def start(self, settings=None, command="run", **options):
        self.home.configure(settings or {})
        self.services = self.home.start(command, **options)
        return self

    def lose_state(self):
        self.services.kill()
        databases = list(self.home.state.glob("*.db*"))
        assert databases
        for database in databases:
            database.unlink()

    def actor(self, **options):
        return Actor(self.relay, **options)

    def reserve(self, newcomer, at=None, issuer=None):
        """Returns the id of a bootstrap task from the former issuer."""
        tags = [("bootstrap_for", newcomer.id), ("p", newcomer.id)]
        return (issuer or self.former).request(tags=tags, at=at).id

    def hide(self, event_id):
        for _ in range(3):
            self.actor().flag(event_id)

    def balances(self, *actors):
        return [self.relay.balance(actor.id) for actor in actors]

    def verdicts(self, task_id):
        """Ours, each as its verdict and the reason's name."""
        events = self.relay.events(53, self.home.verifier, ("e", task_id))
        return [f"{event['body']['verdict']}: {event['body']['reason']}" for event in events]

    def await_announcement(self, task_id, disposition, timeout=30):
        def announced():
            return self.relay.announcements(task_id)[-1:] == [disposition]

        wait_until(announced, f"a {disposition} of {task_id}", timeout)

    def complete(self, newcomer, number):
        """Answer the newcomer's nth task rightly, and wait until that is paid."""
        task = newcomer.await_task(number)
        newcomer.answer(task)
        self.await_announcement(task["id"], "release")
        return task

    def hints(self, agent):
        return self.relay.events(2, tag=("p", agent.id))

    def drain_requester(self):
        """A hint is last in its queue, so all that was due before this one has gone out."""
        sentinel = self.actor().join("transform.text.demo.v2")
        wait_until(lambda: self.hints(sentinel), "the sentinel's hint")

    def drain_verifier(self):
        """An open task's announcement follows every verdict and announcement. It moves nothing."""
        task = self.actor().request(0)
        self.actor().result(task.id, GOOD)
        self.await_announcement(task.id, "release")

    def drain(self):
        self.drain_requester()
        self.drain_verifier()

    def standing(self, gauge, reason):
        return self.services.metric(gauge, reason=reason)


@contextmanager
def open_network(folder):
    with ExitStack() as stack:
        relay = stack.enter_context(Relay(folder / "relay", LIMITS_LIFTED))
        settings = QUIET | {"requester.hints_per_hour": 10**6}
        yield Network(relay, stack.enter_context(Home(folder / "home", relay.url, settings)))


class Past:
    """Events of any date, to be loaded into the relay before the services start."""

    def __init__(self):
        self.events = []

    def actor(self, **options):
        return Actor(self, bits=0, **options)

    def post(self, event):
        self.events.append(event)
        return event
