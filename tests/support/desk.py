"""The reading half with no relay and no event loop: events go in, and decisions can be read."""

from types import SimpleNamespace

from seeds.economy.outcomes import Service
from seeds.monitoring.metrics import Metrics
from seeds.queries.facts import Facts
from seeds.queries.viewpoint import Viewpoint
from seeds.relay.timing import Signals
from seeds.services.controls import Controls
from seeds.services.holds import Holds
from seeds.services.intake import Intake
from seeds.services.reconciler import Reconciler
from seeds.services.story import Story
from seeds.settings import Settings
from seeds.store.contents import Contents
from seeds.store.mirror import Mirror


class Desk:
    def __init__(self, file, policy, now):
        self.policy, self.clock = policy, SimpleNamespace(now=lambda: now)
        self.mirror, self.contents, services = Mirror.open(file), Contents(), frozenset(Service)
        self.facts = Facts(self.mirror)
        self.controls = Controls(self.mirror, services, (), Settings(), policy)
        story = Story(Metrics(), services, SimpleNamespace(is_held=True), is_cold=True)
        reconciler = Reconciler(self.mirror, self.contents, Holds())
        self.intake = Intake(
            self.mirror, self.contents, reconciler, self.controls, story, self.clock, Signals()
        )
        self.intake.live = True

    def close(self):
        self.mirror.close()

    def take(self, events):
        """One by one, as from the stream, with all that each leaves to be done."""
        for event in events:
            self.intake.store([event], self.clock.now())
        while keys := self.mirror.cases.take_deferred(10):
            self.intake.reconcile(keys)

    def view(self):
        controls = self.controls
        return Viewpoint(self.mirror, controls.services, controls.snapshot(), self.clock.now(), 60)
