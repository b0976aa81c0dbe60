"""One simulation. The seed picks the settings, the agents, the faults and trio's scheduling."""

import hashlib
import random
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import trio
from attrs import frozen
from structlog.testing import capture_logs
from trio._core import _run as scheduler
from trio.testing import MockClock

from seeds.capabilities.builtin import BUILT_IN
from seeds.economy.outcomes import Service
from seeds.protocol import work
from seeds.protocol.keys import Key
from seeds.relay.timing import Cadence
from seeds.settings import RequesterSettings, Settings, VerifierSettings
from tests.simulation.audit import audit, audit_convergence
from tests.simulation.cast import DAY, HOUR, ROLES, Honest
from tests.simulation.fake_relay import FakeRelay, tag_values
from tests.simulation.faults import FAULTS
from tests.simulation.hosts import Host
from tests.simulation.oracle import Oracle, body, reserved_for
from tests.simulation.promises import Broken, Promise, check_event, require
from tests.support.agents import DEMO

_EPOCH = 1_800_000_000
_CHEAP_BITS = 3
_RECOVERY = 400  # longer than any back-off or hold
_SILENCE = 10
_AUDITS = 24
_MEMORY = Path("/dev/shm")


@frozen
class Pace:
    name: str
    span: int
    cadence: Cadence
    ping: int
    deadline: int
    grace: int


STRETCHED = Pace(
    "stretched",
    span=2 * DAY,
    cadence=Cadence(sweep=2400, sweep_without_stream=30, beat=8 * HOUR, controls=DAY, trust=DAY),
    ping=6 * HOUR,
    deadline=4 * HOUR,
    grace=2700,
)
REAL = Pace("real", span=900, cadence=Cadence(), ping=15, deadline=400, grace=60)


class Failure(AssertionError):
    """Says how to replay the run. `promise` is None if something crashed."""

    def __init__(self, seed, pace, cause):
        replay = f"python -m tests.simulation --first {seed} --seeds 1 --pace {pace.name} --trace"
        super().__init__(f"seed {seed}: {cause!r}\nreplay: {replay}")
        self.promise = cause.promise if isinstance(cause, Broken) else None


@frozen
class Summary:
    digest: str
    """Of the whole log, in order."""
    seen: Counter
    """How often each role, fault and kind of decision came up."""


def simulate(seed, pace=STRETCHED, trace=lambda line: None):
    with ExitStack() as stack:
        in_memory = _MEMORY if _MEMORY.is_dir() else None
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=in_memory)))
        stack.enter_context(patch.object(work, "STOCK_BITS", _CHEAP_BITS))
        stack.enter_context(patch.object(scheduler, "_ALLOW_DETERMINISTIC_SCHEDULING", True))
        stack.enter_context(patch.object(scheduler, "_r", random.Random(seed)))
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)  # the services' back-off jitter
        logs = stack.enter_context(capture_logs())

        async def main():
            return await World(seed, pace, folder, logs, trace).run()

        try:
            return trio.run(main, clock=MockClock(autojump_threshold=0))
        except Exception as error:
            cause = error
            while isinstance(cause, ExceptionGroup):
                cause = cause.exceptions[0]
            raise Failure(seed, pace, cause) from cause


def _settings(rng, pace, issuer):
    others = sorted(set(BUILT_IN) - {DEMO})
    return Settings(
        capabilities=(DEMO, *rng.sample(others, rng.choice([0, 0, 1, 3]))),
        requester=RequesterSettings(
            deadline=pace.deadline,
            grace=pace.grace,
            max_attempts=rng.choice([2, 3]),
            max_tasks=rng.choice([4, 6]),
            tasks_per_hour=rng.choice([2, 5, 300, 300]),
            tasks_per_day=rng.choice([10, 1000, 1000, 1000]),
            max_supply=rng.choice([None] * 5 + [rng.randrange(20, 120)]),
            keepalive=rng.random() < 0.6,
            hints_per_hour=rng.choice([1, 60, 60]),
        ),
        verifier=VerifierSettings(
            issuers=(issuer,),
            strictness=rng.choice(["structural", "known-answer"]),
            trust_votes=rng.random() < 0.2,
        ),
    )


class World:
    def __init__(self, seed, pace, folder, logs, trace):
        self.rng = rng = random.Random(seed)
        self.span, self.cadence = pace.span, pace.cadence
        self.patience = pace.cadence.sweep + _RECOVERY
        """How long the services may take to hear of something and act on it."""
        secrets = {service: rng.randbytes(32) for service in Service}
        self.issuer, self.verifier = (Key(secrets[service]).id for service in Service)
        self.settings = _settings(rng, pace, self.issuer)
        self.relay = FakeRelay(
            _EPOCH, bits=_CHEAP_BITS, ping_every=pace.ping, latency=lambda: rng.random() / 20
        )
        self.relay.listeners.append(self._stored)
        self.oracle = Oracle(self.relay, (self.issuer, self.verifier), self.patience)
        layout = rng.choice([[list(Service)], [[service] for service in Service]])
        self.hosts = [Host(self, part, folder / part[0], secrets) for part in layout]
        self.passes = {}
        """By result id: whether its author meant it to pass the check."""
        self.slips = {}
        """By event id: the slip that its author made."""
        self.healed_at = 0
        self._agents = []
        self._last_stored = 0
        self._logs, self._trace = logs, trace
        self._seen = Counter({f"processes:{len(self.hosts)}": 1})
        self._broken = None
        self._note(self.settings)

    def later(self, delay, action, *args):
        async def act():
            await trio.sleep(max(delay, 0))
            await action(*args)

        if not self._outside.cancel_scope.cancel_called:
            self._outside.start_soon(act)

    def disturb(self, seconds):
        self.healed_at = max(self.healed_at, self.relay.now() + seconds)

    async def run(self):
        async with trio.open_nursery() as self._services:
            async with trio.open_nursery() as self._outside:
                for host in self.hosts:
                    self._services.start_soon(host.run)
                self._plan()
                for _ in range(_AUDITS):
                    await trio.sleep(self.span / _AUDITS)
                    if self._is_calm():
                        self._seen["audit"] += 1
                        audit(self)
                self._outside.cancel_scope.cancel()
            self.relay.troubles.clear()
            self.relay.on_post.clear()
            await trio.sleep(self.patience)
            for _ in range(DAY // 60):
                if self._is_calm():
                    break
                await trio.sleep(60)
            require(self._is_calm(), Promise.CONVERGENCE, "they never stop publishing", "")
            audit(self)
            audit_convergence(self)
            self._services.cancel_scope.cancel()
        if self._broken:
            raise self._broken
        alarms = [line for line in self._logs if "another process" in line["event"]]
        require(not alarms, Promise.CONVERGENCE, "a false alarm of a second instance", "")
        return Summary(hashlib.sha256("".join(self.relay.log).encode()).hexdigest(), self._seen)

    def _plan(self):
        """Agents come in bursts and faults strike during them, when there is most to lose."""
        rng = self.rng
        # Each seed has its favourites, so that rare meetings are common in some runs.
        role_odds = [odds * rng.choice([0.2, 1, 1, 6]) for odds in ROLES.values()]
        fault_odds = [rng.choice([0.2, 1, 1, 6]) for _ in FAULTS]
        starts = [0, *(rng.uniform(0, 0.7 * self.span) for _ in range(2))]
        for start in [*starts, rng.choice(starts) + rng.uniform(30, self.span / 50)]:
            roles = rng.choices(list(ROLES), role_odds, k=rng.randint(1, 4))
            crowd = [Honest] * 70 if rng.random() < 0.004 else []  # more than a minute's quota
            for role in roles + crowd:
                self.later(start + rng.uniform(0, 20), self._enter, role)
            for fault in rng.choices(FAULTS, fault_odds, k=rng.randint(0, 3)):
                self.later(start + rng.uniform(-5, 30), self._strike, fault)

    async def _enter(self, role):
        self._agents.append(agent := role(self))
        self._seen[f"role:{role.__name__}"] += 1
        self._note(f"{role.__name__} {agent.id[:8]} arrives")
        await agent.live()

    async def _strike(self, fault):
        self._seen[f"fault:{fault.__name__}"] += 1
        self._note(f"fault: {fault.__name__}")
        await fault(self)

    def _is_calm(self):
        now = self.relay.now()
        return now > self.healed_at + _RECOVERY and now > self._last_stored + _SILENCE

    def _stored(self, event):
        self._last_stored = self.relay.now()
        listening = sum(not feed.deaf for feed in self.relay.feeds)
        self.oracle.add(event, heard=listening >= sum(bool(host.node) for host in self.hosts))
        is_ours = event.agent_id in (self.issuer, self.verifier)
        thread, label = self.oracle.thread_of(event), _label(event)
        self._note(
            f"{'we' if is_ours else event.agent_id[:8]} {label} {event.id[:8]}"
            f" dated {event.created_at - _EPOCH} task {thread and thread.task.id[:8]}"
            f" {[value[:8] for name in 'ep' for value in tag_values(event, name)[:1]]}"
            f" {self.passes.get(event.id, '')}"
        )
        if is_ours:
            self._seen[label] += 1
            try:
                check_event(self, event)
            except Broken as broken:  # raised here, it would pass through the services' code
                self._broken = self._broken or broken
                self._services.cancel_scope.cancel()
        for agent in self._agents:
            agent.notice(event)

    def _note(self, line):
        self._trace(f"{self.relay.now() - _EPOCH:10.2f} {line}")


def _label(event):
    if event.kind == 2:
        return f"hint:{tag_values(event, 'hint')[0]}"
    if event.kind == 50:
        return "task:reserved" if reserved_for(event) else "task:open"
    if event.kind == 53:
        return f"verdict:{body(event).get('reason') or body(event)['verdict']}"
    if event.kind == 54:
        return f"announcement:{body(event)['disposition']}"
    return f"kind:{event.kind}"
