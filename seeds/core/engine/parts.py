"""Defines `Engine`, which bundles the objects that nearly every trio task of a process needs."""

from attrs import frozen

from seeds.core.domain.ledger import Settlement
from seeds.core.engine.activity import ActivityLog, Leadership
from seeds.core.engine.config import LiveConfig
from seeds.core.engine.ingester import Ingester
from seeds.core.engine.loop import ReconcileLoop
from seeds.core.engine.retries import FaultIsolation, RetryBackoff
from seeds.core.engine.settlements import Settlements
from seeds.core.metrics import Metrics
from seeds.core.relay.client import RelayClient
from seeds.core.relay.timing import Cadence, Clock, Signals
from seeds.core.store.checks import Contents
from seeds.core.store.mirror import Mirror


@frozen(eq=False)
class Engine:
    """Holds the objects shared by the code that follows the log, runs checks and publishes."""

    mirror: Mirror
    contents: Contents
    client: RelayClient
    metrics: Metrics
    cadence: Cadence
    clock: Clock
    signals: Signals
    retries: RetryBackoff
    isolation: FaultIsolation
    config: LiveConfig
    activity: ActivityLog
    loop: ReconcileLoop
    ingester: Ingester
    term: Leadership

    def settlement(self, task_id: str) -> Settlement | None:
        """Return a task with its events and payment state, or None if the mirror lacks the task."""
        return Settlements(self.mirror).settlement(task_id, self.config.policy)
