"""The reading half with no relay: events go in, and decisions can be read."""

from contextlib import nullcontext
from types import SimpleNamespace

from seeds.core.checks.runner import CheckRunner
from seeds.core.domain.policy import Service
from seeds.core.engine.activity import ActivityLog
from seeds.core.engine.config import LiveConfig
from seeds.core.engine.ingester import Ingester
from seeds.core.engine.loop import ReconcileLoop
from seeds.core.engine.reconciler import Reconciler
from seeds.core.engine.retries import FaultIsolation, RetryBackoff
from seeds.core.engine.settlements import Settlements
from seeds.core.metrics import Metrics
from seeds.core.relay.timing import Signals
from seeds.core.store.checks import Contents
from seeds.core.store.mirror import Mirror, ReadView
from seeds.jobs.indexer import JobIndexer
from seeds.requester.decisions import AgentDecisions
from seeds.requester.facts import AgentReader
from seeds.settings.table import Settings
from seeds.verifier.decisions import TaskDecisions
from seeds.verifier.facts import TaskReader


class NoIsolation(FaultIsolation):
    """Lets a decision's error through, so that it fails the test."""

    def catching(self, key):
        return nullcontext()


class Desk:
    def __init__(self, file, policy, now):
        self.policy, self.clock = policy, SimpleNamespace(now=lambda: now)
        mirror, self.contents, services = Mirror.open(file), Contents(), frozenset(Service)
        self.mirror, self.settlements = mirror, Settlements(mirror)
        self.agents, self.tasks = AgentReader(mirror), TaskReader(mirror)
        self.config = LiveConfig(mirror, services, (), Settings(), policy)
        metrics, retries = Metrics(), RetryBackoff()
        activity = ActivityLog(metrics, services, SimpleNamespace(is_held=True), is_cold=True)
        parts = mirror, CheckRunner(mirror, self.contents, retries), retries
        reconciler = Reconciler(
            mirror,
            AgentDecisions(*parts),
            TaskDecisions(*parts),
            JobIndexer(*parts[:2]),
            NoIsolation(retries, metrics),
        )
        self.loop = ReconcileLoop(mirror, reconciler, self.config, activity, self.clock, Signals())
        self.ingester = Ingester(
            mirror, self.contents, self.loop, self.config, activity, self.clock
        )
        self.loop.live = True

    def close(self):
        self.mirror.close()

    def take(self, events):
        """One by one, as from the stream, with all that each leaves to be done."""
        for event in events:
            self.ingester.store([event], self.clock.now())
        while keys := self.mirror.items.take_deferred(10):
            self.loop.reconcile(keys)

    def view(self):
        config = self.config
        return ReadView(self.mirror, config.services, config.snapshot(), self.clock.now(), 60)
