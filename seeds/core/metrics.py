"""Define the counters. Labels come from closed sets, and each series exists from the start.

Counters and histograms say what this process has done. The gauges are in `seeds.app.status`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from seeds.core.domain.decisions import EventType
from seeds.core.domain.policy import Service
from seeds.core.domain.reasons import ISSUE_REASONS, VERDICT_REASONS, HintCause, Notice, verdict_of
from seeds.core.logs import lines_dropped
from seeds.protocol.events import Cause, Defect, Operation
from seeds.protocol.reading import KINDS_READ

NAMESPACE = "anp2_seeds"
_REQUEST_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)
_WAIT_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 15, 60, 300, 1800, 3600, 21600, 86400)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(namespace=NAMESPACE, registry=self.registry)
        self.registry.register(_DroppedLines())
        counter, histogram = self._counter, self._histogram

        self.signups = counter("signups", "Agents that became eligible for a first task.")
        self.crowd_signups = counter("crowd_signups", "Those of them that came in a crowd.")
        self.thefts = counter("tasks_stolen", "Reserved tasks that another agent answered first.")
        self.orders = counter("orders", "The operator's orders that took effect.")
        self.reloads = _Reloads(self.registry)
        occasions = [*ISSUE_REASONS, EventType.KEEPALIVE, EventType.JOB]
        self.tasks_issued = counter("tasks_issued", "Tasks that we issued.", reason=occasions)
        # Each reason goes with only one verdict, so these series are started here.
        text = "Verdicts that we gave, on issuers' tasks and on open ones."
        self.verdicts = counter("verdicts", text, origin=(), verdict=(), reason=())
        for origin, reason in product(("issuer", "open"), VERDICT_REASONS):
            self.verdicts.labels(origin, verdict_of(reason), reason)
        self.announcements = counter(
            "announcements", "Kind 54s that we published.", disposition=["release", "refund"]
        )
        self.hints = counter("hints", "Our hints and notices.", reason=[*HintCause, *Notice])
        self.trust_votes = counter("trust_votes", "Trust votes that we cast.")
        self.time_to_task = histogram(
            "time_to_task", "From a newcomer's eligibility to its first task.", _WAIT_BUCKETS
        )
        self.time_to_verdict = histogram(
            "time_to_verdict", "From a result for an issuer's task to our verdict.", _WAIT_BUCKETS
        )
        self.time_to_first_credit = histogram(
            "time_to_first_credit", "From a newcomer's eligibility to its payment.", _WAIT_BUCKETS
        )

        events = counter("events", "Events added to the mirror.", kind=map(str, KINDS_READ))
        self.events_by_kind = {kind: events.labels(kind) for kind in KINDS_READ}
        self.events_rejected = counter(
            "events_rejected", "Events, frames and pages that were unusable.", reason=Defect
        )
        self.events_missed = counter("events_swept", "Events that only the sweep found.")
        self.reconnects = counter("stream_reconnects", "Times that the stream was opened again.")
        self.rebuilds = counter("mirror_rebuilds", "Times that the relay had lost events.")
        self.relay_errors = counter(
            "relay_errors", "Requests to the relay that failed.", operation=Operation, cause=Cause
        )
        self.relay_latency = histogram(
            "relay_request_duration",
            "How long the relay took to answer.",
            _REQUEST_BUCKETS,
            operation=[op for op in Operation if op is not Operation.STREAM],
        )
        self.outbox_dropped = counter(
            "outbox_dropped", "Signed events given up as stale or refused.", service=Service
        )
        self.plugin_failures = counter("plugin_failures", "Plug-in calls that raised or hung.")
        self.decision_failures = counter("decision_failures", "Decisions that a bug cut short.")
        self.heartbeat_changes = counter("heartbeat_changes", "Changes of heartbeat.md.")

    def _counter(self, name: str, text: str, **labels: Iterable[str]) -> Counter:
        counter = Counter(f"{NAMESPACE}_{name}", text, list(labels), registry=self.registry)
        _start_at_zero(counter, labels)
        return counter

    def _histogram(
        self, name: str, text: str, buckets: Sequence[float], **labels: Iterable[str]
    ) -> Histogram:
        name = f"{NAMESPACE}_{name}_seconds"
        histogram = Histogram(name, text, list(labels), buckets=buckets, registry=self.registry)
        _start_at_zero(histogram, labels)
        return histogram


def _start_at_zero(metric: Counter | Histogram, labels: Mapping[str, Iterable[str]]) -> None:
    for values in product(*labels.values()) if labels else ():
        metric.labels(*values)


class _Reloads:
    """Counts reloads of the settings, and sets a gauge that says whether the last one failed."""

    def __init__(self, registry: CollectorRegistry) -> None:
        name, text = f"{NAMESPACE}_reloads", "Reloads of the settings."
        self._counter = Counter(name, text, ["result"], registry=registry)
        _start_at_zero(self._counter, {"result": ["applied", "failed"]})
        name, text = f"{NAMESPACE}_last_reload_failed", "1 if the last reload was refused."
        self._last_failed = Gauge(name, text, registry=registry)

    def labels(self, result: str) -> Counter:
        self._last_failed.set(result == "failed")
        return self._counter.labels(result)


class _DroppedLines(Collector):
    def collect(self) -> Iterator[CounterMetricFamily]:
        text = "Log lines that standard error did not take."
        yield CounterMetricFamily(f"{NAMESPACE}_log_lines_dropped", text, lines_dropped())
