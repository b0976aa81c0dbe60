"""One simulated relay with the real services beside it. A script says what happens there.

The seed picks trio's scheduling too, so a run replays exactly.
"""

import hashlib
import random
import tempfile
from collections import Counter
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import patch

import trio
from attrs import evolve, frozen
from structlog.testing import capture_logs
from trio._core import _run as scheduler
from trio.testing import MockClock

from seeds.app import lease
from seeds.cli import orders
from seeds.core.checks import model_worker as worker
from seeds.core.domain.policy import Service
from seeds.core.relay.timing import Cadence
from seeds.protocol import work
from seeds.protocol.events import Key
from tests.simulation.audit import audit, audit_convergence
from tests.simulation.cast import DAY, HOUR
from tests.simulation.fake_relay import FakeRelay, tag_values
from tests.simulation.hosts import Cluster, Host
from tests.simulation.model import FakeModel
from tests.simulation.oracle import Oracle, body, job_of, reserved_for
from tests.simulation.promises import Broken, Promise, check_event, require
from tests.simulation.terms import Terms

EPOCH = 1_800_000_000
CHEAP_BITS = 3
ONE_PROCESS, SPLIT, REPLICAS = LAYOUTS = ("one process", "split", "replicas")
_RECOVERY = 400  # longer than any back-off or hold
_SILENCE = 10
_MEMORY = Path("/dev/shm")


@frozen
class Pace:
    name: str
    span: int
    cadence: Cadence
    ping: int
    deadline: int
    grace: int
    lease: int


STRETCHED = Pace(
    "stretched",
    span=2 * DAY,
    cadence=Cadence(sweep=2400, sweep_without_stream=30, beat=8 * HOUR, inbox=DAY, trust=DAY),
    ping=6 * HOUR,
    deadline=4 * HOUR,
    grace=2700,
    lease=3 * HOUR,
)
REAL = Pace("real", 900, Cadence(), ping=15, deadline=400, grace=60, lease=lease.DURATION)
# Polling for orders is most of an idle scene's cost, and `Host.order` delivers them without it.
UNPOLLED = evolve(REAL, cadence=Cadence(inbox=DAY))


class Failure(AssertionError):
    """`promise` is None if something crashed."""

    def __init__(self, seed, cause):
        super().__init__(f"seed {seed}: {cause!r}")
        self.promise = cause.promise if isinstance(cause, Broken) else None


@frozen
class Summary:
    digest: str
    """Of the whole log, in order."""
    seen: Counter
    """How often each role, fault and kind of decision came up."""


def play(script, seed=0, pace=UNPOLLED, trace=lambda line: None):
    """Returns what `await script(world)` does. Every event of ours is checked as it lands."""
    with ExitStack() as stack:
        in_memory = _MEMORY if _MEMORY.is_dir() else None
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=in_memory)))
        stack.enter_context(patch.object(work, "STOCK_BITS", CHEAP_BITS))
        stack.enter_context(patch.object(scheduler, "_ALLOW_DETERMINISTIC_SCHEDULING", True))
        stack.enter_context(patch.object(scheduler, "_r", random.Random(seed)))
        order_ids = (
            f"{number:024x}" for number in count()
        )  # Real ones come from the host's clock.
        stack.enter_context(patch.object(orders, "_new_id", order_ids.__next__))
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)  # the services' back-off jitter
        logs = stack.enter_context(capture_logs())

        async def main():
            world = World(seed, pace, folder, logs, trace)
            with patch.object(worker, "ModelProcess", partial(FakeModel, world)):
                return await world.run(script)

        try:
            return trio.run(main, clock=MockClock(autojump_threshold=0))
        except Exception as error:
            cause = error
            while isinstance(cause, ExceptionGroup):
                cause = cause.exceptions[0]
            raise Failure(seed, cause) from cause


class World:
    def __init__(self, seed, pace, folder, logs, trace):
        self.rng, self.pace, self.logs = random.Random(seed), pace, logs
        self.patience = pace.cadence.sweep + _RECOVERY
        """How long the services may take to hear of something and act on it."""
        self.secrets = {service: self.rng.randbytes(32) for service in Service}
        self.issuers, self.verifiers = ({self.id_of(service)} for service in Service)
        """The keys that the services treat as theirs."""
        self.relay = FakeRelay(EPOCH, bits=CHEAP_BITS, ping_every=pace.ping, latency=self.latency)
        self.relay.listeners.append(self._stored)
        self.oracle = Oracle(self.relay, self.issuers, self.verifiers, self.patience)
        self.terms = Terms(self.oracle, self.relay)
        self.settings, self.hosts = None, []
        self.retired, self.leaks = set(), set()
        """The keys that a rotation has replaced, and the services whose keys have leaked."""
        self.jobs_file = folder / "jobs.jsonl"
        self.slips = {}
        """By event id: the slip that its author made."""
        self.agents, self.careless = {}, set()
        self.healed_at = 0
        self.seen = Counter()
        self._failover = 0
        self._last_stored = 0
        self._folder, self._trace = folder, trace
        self._broken = None

    def id_of(self, service):
        return Key(self.secrets[service]).id

    def latency(self):
        return self.rng.random() / 20

    def start(self, settings, layout=ONE_PROCESS):
        self.configure(settings)
        parts = {ONE_PROCESS: [[*Service]], SPLIT: [[s] for s in Service]}
        cluster = Cluster() if layout == REPLICAS else None
        self._failover = self.pace.lease * 1.1 if cluster else 0
        for number, services in enumerate(parts.get(layout, [[*Service]] * 2)):
            self.hosts.append(Host(self, services, self._folder / str(number), cluster))
            self._services.start_soon(self.hosts[-1].run)
        self.seen[f"layout:{layout}"] += 1
        self.note(f"{layout}: {settings}")

    def configure(self, settings):
        self.settings = settings
        self.terms.adopt(settings)

    def enter(self, role, *args, **options):
        agent = role(self, *args, **options)
        self.agents[agent.id] = agent
        self.seen[f"role:{role.__name__}"] += 1
        self.note(f"{role.__name__} {agent.id[:8]} arrives")
        self.later(0, agent.live)
        return agent

    def later(self, delay, action, *args):
        async def act():
            await trio.sleep(max(delay, 0))
            await action(*args)

        if not self._outside.cancel_scope.cancel_called:
            self._outside.start_soon(act)

    def disturb(self, seconds):
        self.healed_at = max(self.healed_at, self.relay.now() + seconds + self._failover)
        self.terms.note_trouble_until(self.healed_at + _RECOVERY)

    def is_calm(self):
        now = self.relay.now()
        return now > self.healed_at + _RECOVERY and now > self._last_stored + _SILENCE

    async def run(self, script):
        async with trio.open_nursery() as self._services, trio.open_nursery() as self._outside:
            result = await script(self)
            self._services.cancel_scope.cancel()
        if self._broken:
            raise self._broken
        return result

    async def settle(self):
        """Everyone else stops, the faults heal, and all must come right."""
        self._outside.cancel_scope.cancel()
        with trio.CancelScope(shield=True):
            await trio.sleep(0.001)
            self.relay.troubles.clear()
            self.relay.on_post.clear()
            await trio.sleep(self.patience)
            for _ in range(DAY // 60):
                if self.is_calm() or self._broken:
                    break
                await trio.sleep(60)
        if self._broken:
            raise self._broken
        require(self.is_calm(), Promise.CONVERGENCE, "they never stop publishing", "")
        audit(self)
        audit_convergence(self)
        alarms = [line for line in self.logs if "another process" in line["event"]]
        require(not alarms, Promise.CONVERGENCE, "a false alarm of a second instance", "")
        return Summary(hashlib.sha256("".join(self.relay.log).encode()).hexdigest(), self.seen)

    def note(self, line):
        self._trace(f"{self.relay.now() - EPOCH:10.2f} {line}")

    def _stored(self, event):
        self._last_stored = self.relay.now()
        listening = sum(not feed.deaf for feed in self.relay.feeds)
        self.oracle.add(event, heard=listening >= sum(bool(host.node) for host in self.hosts))
        is_disowned = event.id in self.oracle.disowned
        is_ours = event.agent_id in self.issuers | self.verifiers and not is_disowned
        thread, label = self.oracle.thread_of(event), _label(event)
        self.note(
            f"{'we' if is_ours else event.agent_id[:8]} {label} {event.id[:8]}"
            f" dated {event.created_at - EPOCH} task {thread and thread.task.id[:8]}"
            f" {[value[:8] for name in 'ep' for value in tag_values(event, name)[:1]]}"
            f" {self.terms.qualities.get(event.id, '')}"
        )
        if is_ours:
            self.seen[label] += 1
            try:
                check_event(self, event)
            except Broken as broken:  # raised here, it would pass through the services' code
                self._broken = self._broken or broken
                self._services.cancel_scope.cancel()
        self.terms.follow(thread)
        for agent in self.agents.values():
            agent.notice(event)


def _label(event):
    if event.kind == 2 and tag_values(event, "hint"):
        return f"hint:{tag_values(event, 'hint')[0]}"
    if event.kind == 50 and job_of(event):
        return "task:job"
    if event.kind == 50:
        shape = "quiet" if "replaces" in body(event) else "bulk" if "budget" in body(event) else ""
        return f"task:{shape or ('reserved' if reserved_for(event) else 'open')}"
    if event.kind == 53:
        return f"verdict:{body(event).get('reason') or body(event)['verdict']}"
    if event.kind == 54:
        return f"announcement:{body(event)['disposition']}"
    return f"kind:{event.kind}"
