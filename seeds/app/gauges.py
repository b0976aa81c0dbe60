"""The gauges. Each is read from a `Status` at every scrape, so it is right after a restart."""

import math
from collections.abc import Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from seeds.app.status import Statistics, Status
from seeds.core.domain.policy import Service
from seeds.core.metrics import NAMESPACE, Metrics

_LARGEST_GAUGE = 10**300


def with_gauges(metrics: Metrics, status: Callable[[], Status]) -> CollectorRegistry:
    """Return a new registry with these counters and the gauges of `status`.

    The owner of `status` refers to `metrics`, so adding the gauges there would make a cycle.
    """
    whole = CollectorRegistry()
    whole.register(metrics.registry)
    whole.register(_Gauges(status))
    return whole


def _gauge(
    name: str, text: str, value: float | Mapping[str, float], label: str = ""
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"{NAMESPACE}_{name}", text, labels=[label] if label else [])
    for key, number in value.items() if isinstance(value, Mapping) else [("", value)]:
        family.add_metric([key] if label else [], _as_float(number))
    return family


def _as_float(number: float) -> float:
    """Convert to a float, or to infinity if a stranger's reward has made it too large for one."""
    if abs(number) > _LARGEST_GAUGE:
        return math.inf if number > 0 else -math.inf
    return float(number)


class _Gauges(Collector):
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status = self._status()
        relay, credit, standby = status.relay, status.credit, status.standby
        yield _gauge("build_info", "The release that is running.", {status.version: 1}, "version")
        yield _gauge("state", "What the process is doing. 0 is paying.", status.state.number)
        yield _gauge("ready", "1 when caught up with the relay and not stuck.", status.ready)
        yield _gauge("leader", "1 while this process may publish.", status.leader)
        yield _gauge("standby_enabled", "1 if it shares a Lease.", standby is not None)
        is_failing = bool(standby and standby.problem)
        yield _gauge("lease_failing", "1 while it cannot use its Lease.", is_failing)
        yield _gauge("stream_connected", "1 while the stream is open.", relay.stream_connected)
        yield _gauge("last_sweep_timestamp_seconds", "The last complete sweep.", relay.last_sweep)
        yield _gauge("mirror_events", "Events in the mirror.", relay.mirror_events)
        yield _gauge("missing_events", "Events that cannot be fetched.", relay.missing_events)
        yield _gauge("clock_skew_seconds", "Our clock minus the relay's.", relay.clock_skew)
        yield _gauge("supply_credits", "Credit that the issuers have paid out.", credit.supply)
        yield _gauge("locked_credits", "Credit locked in the issuers' open tasks.", credit.locked)
        yield _gauge("treasury_credits", "The treasury's balance.", credit.treasury)

        for name, field, text in (
            ("oldest_waiting_seconds", "oldest_waiting", "The longest wait for a task or verdict."),
            ("outbox_events", "outbox", "Signed events that the log does not yet have."),
            ("quota_used_events", "quota_used", "Requests sent in the relay's rate window."),
            ("quota_limit_events", "quota_limit", "Requests allowed in the relay's rate window."),
            ("pow_difficulty", "pow_bits", "Leading zero bits of proof of work in use."),
            (
                "duplicate_instance",
                "duplicate_instance",
                "1 if another process signs with the key.",
            ),
        ):
            values = {service: getattr(s, field) for service, s in status.services.items()}
            yield _gauge(name, text, values, "service")

        if verifier := status.services.get(Service.VERIFIER):
            yield _gauge("tasks", "Tasks, by where they stand.", verifier.reasons, "reason")
        if issuance := status.issuance:
            agents = status.services[Service.REQUESTER].reasons
            ceiling = math.inf if credit.max_supply is None else credit.max_supply
            used, limit = issuance.budget_used, issuance.budget_limit
            yield _gauge("agents", "Agents, by where they stand.", agents, "reason")
            yield _gauge("funnel_agents", "Agents that reached a stage.", issuance.funnel, "stage")
            yield _gauge("crowd_agents", "Members of a crowd who are in line.", issuance.crowd)
            advice = issuance.bits_to_pass or 0
            yield _gauge("suggested_pow_difficulty", "The work that moves one ahead.", advice)
            yield _gauge("jobs", "The operator's jobs, by state.", status.jobs, "state")
            yield _gauge("paused", "1 while issuance is paused.", issuance.paused)
            yield _gauge("max_supply_credits", "The ceiling on credit paid plus promised.", ceiling)
            yield _gauge("budget_used_tasks", "Reserved tasks in a rolling window.", used, "window")
            yield _gauge("budget_limit_tasks", "Reserved tasks allowed in it.", limit, "window")
        if status.statistics:
            yield from _window_gauges(status.statistics)
            yield from _other_statistics(status.statistics)


def _window_gauges(statistics: Statistics) -> Iterator[GaugeMetricFamily]:
    for name, field, text in (
        ("joined_agents", "joined", "Agents that became eligible."),
        ("paid_agents", "paid", "Newcomers that were paid."),
        ("lost_agents", "lost", "Agents that became eligible, and get no more tasks."),
        ("returned_agents", "returned", "Paid newcomers that came back."),
        ("median_time_to_credit_seconds", "median_time_to_credit", "The median wait for credit."),
        ("max_time_to_credit_seconds", "longest_time_to_credit", "The longest wait for credit."),
        ("stolen_tasks", "stolen", "Reserved tasks that another agent answered first."),
        ("issued_credits", "issued", "Credit that the issuers paid."),
        ("trades", "trades", "Tasks that agents bought from each other."),
        ("traded_credits", "volume", "Credit that buyers paid."),
        ("buyers", "buyers", "Agents that bought."),
        ("sellers", "sellers", "Agents that sold."),
    ):
        values = {window: getattr(counts, field) for window, counts in statistics.windows.items()}
        numbers = {window: math.nan if v is None else v for window, v in values.items()}
        yield _gauge(f"recent_{name}", text, numbers, "window")

    name, text = f"{NAMESPACE}_recent_unpaid_agents", "Agents that arrived and are not paid."
    unpaid = GaugeMetricFamily(name, text, labels=["window", "reason"])
    for window, counts in statistics.windows.items():
        for reason, agents in counts.unpaid.items():
            unpaid.add_metric([window, reason], agents)
    yield unpaid


def _other_statistics(statistics: Statistics) -> Iterator[GaugeMetricFamily]:
    for name, field, label, text in (
        ("last_payment_timestamp_seconds", "last_payment", "", "When an issuer last paid, or 0."),
        ("oldest_unjudged_seconds", "oldest_unjudged", "", "The longest wait for any verdict."),
        ("trading_agents", "newcomers_trading", "", "Paid newcomers that spent or earned more."),
        ("debt_credits", "debt", "", "What agents with a negative balance owe."),
        ("largest_holder_ratio", "largest_share", "", "The richest agent's share of the credit."),
        ("failed_purchases", "failed_purchases", "", "The week's purchases that failed."),
        ("unjudged_purchases", "unjudged_purchases", "reason", "Those that lack a verdict."),
        ("unanswered_purchases", "unanswered_purchases", "capability", "Those still open."),
        ("expired_purchases", "expired_purchases", "capability", "Those that nobody answered."),
    ):
        yield _gauge(name, text, getattr(statistics, field) or 0, label)
