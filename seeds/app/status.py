"""Describe a process at one moment, for the gauges, `/status` and the `status` command."""

from enum import StrEnum

from attrs import frozen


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
    stream_connected: bool
    last_sweep: float
    mirror_events: int
    relay_events: int
    """Counts the relay's events of every kind, including the kinds that we do not read."""
    missing_events: int
    clock_skew: float


@frozen(kw_only=True)
class ServiceStatus:
    id: str
    reasons: dict[str, int]
    """Counts the requester's agents, or the verifier's tasks, at each reason."""
    oldest_waiting: float
    outbox: int
    quota_used: int
    quota_limit: int
    pow_bits: int
    duplicate_instance: bool


@frozen(kw_only=True)
class CreditStatus:
    supply: int
    locked: int
    treasury: int
    max_supply: int | None


@frozen(kw_only=True)
class IssuanceStatus:
    paused: bool
    funnel: dict[str, int]
    budget_used: dict[str, int]
    budget_limit: dict[str, int]
    crowd: int
    """Counts the members of a crowd who are in line."""
    bits_to_pass: int | None
    """Gives the proof of work that puts a new sign-up first, while the line is held up."""


@frozen(kw_only=True)
class StandbyStatus:
    lease: str
    holder: str | None
    problem: str | None


@frozen(kw_only=True)
class WindowCounts:
    """Counts what happened in the past hour, day or week."""

    joined: int
    paid: int
    lost: int
    """Counts the agents that joined in the window and will get no more tasks."""
    returned: int
    unpaid: dict[str, int]
    """Counts the agents that arrived in the window and are not paid, by reason."""
    median_time_to_credit: float | None
    longest_time_to_credit: float | None
    stolen: int
    issued: int
    """Adds up the credit that the issuers paid."""
    trades: int
    volume: int
    buyers: int
    sellers: int


@frozen(kw_only=True)
class Statistics:
    """Holds the figures that take a scan of the mirror. Purchases are those of the past week."""

    windows: dict[str, WindowCounts]
    last_payment: int | None
    oldest_unjudged: float
    newcomers_trading: int
    debt: int
    largest_share: float
    failed_purchases: int
    unjudged_purchases: dict[str, int]
    unanswered_purchases: dict[str, int]
    expired_purchases: dict[str, int]


@frozen(kw_only=True)
class Status:
    version: str
    dry_run: bool
    state: ProcessState
    ready: bool
    problems: list[str]
    """Says why the process is not ready."""
    relay: RelayStatus
    services: dict[str, ServiceStatus]
    credit: CreditStatus
    issuance: IssuanceStatus | None
    """Is None in a process that runs only the Verifier."""
    jobs: dict[str, int]
    """Counts the operator's jobs in each state."""
    statistics: Statistics | None
    """Is None without a requester, and until a long log has been counted once."""
    leader: bool
    """Says whether this process may publish. With no Lease, it always may."""
    standby: StandbyStatus | None
