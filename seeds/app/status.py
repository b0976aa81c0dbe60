"""Describes a process at one moment, for `/status`, the gauges and the `status` command.

A field's name is its key in the JSON. A field made by `_gauge` is also a gauge, which is read
afresh at each scrape and so is right after a restart. To add a figure, declare it here, fill it in
where its class is built, and list it in docs/metrics.md.
"""

import math
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from attrs import field, fields, frozen, has

from seeds.core.domain.policy import Service

Counts = dict[str, int]


class Gauge(NamedTuple):
    name: str
    text: str
    label: str = ""
    """Names the Prometheus label that holds each key, if the field's value is a dictionary."""
    if_none: float = 0


def _gauge(name: str, text: str, label: str = "", if_none: float = 0) -> Any:
    return field(metadata={Gauge: Gauge(name, text, label, if_none)})


def _by(label: str) -> Any:
    """Declare a field that maps names to nested status objects, such as one for each service.

    The gauges of each nested object get the Prometheus label `label`, set to that object's name.
    """
    return _gauge("", "", label)


class ProcessState(StrEnum):
    """Says what a process is doing. The `state` gauge numbers these from 0, in this order."""

    PAYING = "paying"
    PAUSED = "paused"
    OUT_OF_BUDGET = "out_of_budget"
    STANDING_BY = "standing_by"
    CATCHING_UP = "catching_up"
    CANNOT_PUBLISH = "cannot_publish"
    RELAY_UNREACHABLE = "relay_unreachable"

    @property
    def number(self) -> int:
        return list(ProcessState).index(self)


@frozen(kw_only=True)
class RelayStatus:
    url: str
    stream_connected: bool = _gauge("stream_connected", "1 while the stream is open.")
    last_sweep: float = _gauge("last_sweep_timestamp_seconds", "The last complete sweep.")
    mirror_events: int = _gauge("mirror_events", "Events in the mirror.")
    relay_events: int
    """Counts the relay's events of every kind, including the kinds that we do not read."""
    missing_events: int = _gauge("missing_events", "Events that cannot be fetched.")
    clock_skew: float = _gauge("clock_skew_seconds", "Our clock minus the relay's.")


@frozen(kw_only=True)
class ServiceStatus:
    id: str
    reasons: Counts
    """Counts the TaskRequester's agents, or the Verifier's tasks, by the name of their state."""
    oldest_waiting: float = _gauge("oldest_waiting_seconds", "The longest wait in the line.")
    outbox: int = _gauge("outbox_events", "Signed events that the log does not yet have.")
    quota_used: int = _gauge("quota_used_events", "Requests sent in the relay's rate window.")
    quota_limit: int = _gauge("quota_limit_events", "Requests allowed in the relay's rate window.")
    pow_bits: int = _gauge("pow_difficulty", "Leading zero bits of proof of work in use.")
    duplicate_instance: bool = _gauge("duplicate_instance", "1 if another process uses the key.")


@frozen(kw_only=True)
class CreditStatus:
    supply: int = _gauge("supply_credits", "Credit that the issuers have paid out.")
    locked: int = _gauge("locked_credits", "Credit locked in the issuers' open tasks.")
    treasury: int = _gauge("treasury_credits", "The treasury's balance.")
    max_supply: int | None


@frozen(kw_only=True)
class IssuanceStatus:
    paused: bool = _gauge("paused", "1 while issuance is paused.")
    funnel: Counts = _gauge("funnel_agents", "Agents that reached a stage.", "stage")
    budget_used: Counts = _gauge("budget_used_tasks", "Bootstraps in a rolling window.", "window")
    budget_limit: Counts = _gauge("budget_limit_tasks", "Bootstraps allowed in a window.", "window")
    crowd: int = _gauge("crowd_agents", "Members of a crowd who are in line.")
    bits_to_pass: int | None = _gauge("suggested_pow_difficulty", "The work that moves one ahead.")
    """Gives the bits of proof of work that put a new agent first, or None if none would help."""


@frozen
class StandbyStatus:
    lease: str
    holder: str | None
    problem: str | None


@frozen(kw_only=True)
class WindowCounts:
    """Counts what happened in the past hour, day or week."""

    joined: int = _gauge("recent_joined_agents", "Agents that became eligible.")
    paid: int = _gauge("recent_paid_agents", "Newcomers that were paid.")
    lost: int = _gauge("recent_lost_agents", "Agents that became eligible, and get no more tasks.")
    returned: int = _gauge("recent_returned_agents", "Paid newcomers that came back.")
    unpaid: Counts = _gauge("recent_unpaid_agents", "Arrivals that are not paid.", "reason")
    median_time_to_credit: float | None = _gauge(
        "recent_median_time_to_credit_seconds", "The median wait for credit.", if_none=math.nan
    )
    longest_time_to_credit: float | None = _gauge(
        "recent_max_time_to_credit_seconds", "The longest wait for credit.", if_none=math.nan
    )
    stolen: int = _gauge("recent_stolen_tasks", "Reserved tasks that another agent answered first.")
    issued: int = _gauge("recent_issued_credits", "Credit that the issuers paid.")
    trades: int = _gauge("recent_trades", "Tasks that agents bought from each other.")
    volume: int = _gauge("recent_traded_credits", "Credit that buyers paid.")
    buyers: int = _gauge("recent_buyers", "Agents that bought.")
    sellers: int = _gauge("recent_sellers", "Agents that sold.")


@frozen(kw_only=True)
class Statistics:
    """Holds the figures that take a scan of the mirror. Purchases are those of the past week."""

    windows: dict[str, WindowCounts] = _by("window")
    last_payment: int | None = _gauge("last_payment_timestamp_seconds", "The last payment, or 0.")
    oldest_unjudged: float = _gauge("oldest_unjudged_seconds", "The longest wait for any verdict.")
    newcomers_trading: int = _gauge("trading_agents", "Paid newcomers that spent or earned more.")
    debt: int = _gauge("debt_credits", "What agents with a negative balance owe.")
    largest_share: float = _gauge("largest_holder_ratio", "The richest agent's share of credit.")
    failed_purchases: int = _gauge("failed_purchases", "The week's purchases that failed.")
    unjudged_purchases: Counts = _gauge("unjudged_purchases", "Those with no verdict.", "reason")
    unanswered_purchases: Counts = _gauge("unanswered_purchases", "Those still open.", "capability")
    expired_purchases: Counts = _gauge("expired_purchases", "Those never answered.", "capability")
    stalled_jobs: Counts = _gauge("stalled_jobs", "Jobs that wait for the operator.", "reason")


@frozen(kw_only=True)
class Status:
    version: str
    dry_run: bool
    state: ProcessState
    ready: bool = _gauge("ready", "1 when caught up with the relay and not stuck.")
    problems: list[str]
    """Says why the process is not ready."""
    problem_counts: Counts = _gauge("problems", "What doctor would warn of.", "problem")
    """Counts the problems that leave the process ready, by their names in `seeds.app.problems`."""
    relay: RelayStatus
    services: dict[str, ServiceStatus] = _by("service")
    credit: CreditStatus
    issuance: IssuanceStatus | None
    """Is None in a process that runs only the Verifier."""
    jobs: Counts
    """Counts the operator's jobs in each state."""
    statistics: Statistics | None
    """Is None if the TaskRequester does not run here, or a long log has yet to be scanned."""
    leader: bool = _gauge("leader", "1 while this process may publish.")
    """Says whether this process may publish. With no Lease, it always may."""
    standby: StandbyStatus | None

    def gauges(self) -> Iterator[tuple[Gauge, Mapping[str, str], float]]:
        """Yield the gauge, the labels and the value of every series."""
        yield from _series(self, _PART, {})
        for gauge, value in self._derived_gauges():
            yield from _series(value, gauge, {})

    def _derived_gauges(self) -> Iterator[tuple[Gauge, object]]:
        """Yield each gauge that `_gauge` does not declare, with its value.

        Such a gauge is computed from other fields, or is exported by only one of the services.
        """
        standby, ceiling = self.standby, self.credit.max_supply
        yield Gauge("build_info", "The release that is running.", "version"), {self.version: 1}
        yield Gauge("state", "What the process is doing. 0 is paying."), self.state.number
        yield Gauge("standby_enabled", "1 if the process shares a Lease."), bool(standby)
        yield Gauge("lease_failing", "1 while the Lease fails."), bool(standby and standby.problem)
        if verifier := self.services.get(Service.VERIFIER):
            yield Gauge("tasks", "Tasks, by where they stand.", "reason"), verifier.reasons
        if requester := self.services.get(Service.REQUESTER):
            yield Gauge("agents", "Agents, by where they stand.", "reason"), requester.reasons
            yield Gauge("jobs", "The operator's jobs, by state.", "state"), self.jobs
            yield Gauge("max_supply_credits", "The ceiling on credit.", if_none=math.inf), ceiling


_PART = Gauge("", "")
"""Stands for a field that is no gauge itself, though its own fields may be."""


def _series(
    value: Any, gauge: Gauge, labels: Mapping[str, str]
) -> Iterator[tuple[Gauge, Mapping[str, str], float]]:
    if has(type(value)):
        for each in fields(type(value)):
            yield from _series(getattr(value, each.name), each.metadata.get(Gauge, _PART), labels)
    elif isinstance(value, dict) and gauge.label:
        for key, inner in value.items():
            yield from _series(inner, gauge, {**labels, gauge.label: key})
    elif gauge.name:
        yield gauge, labels, gauge.if_none if value is None else value
