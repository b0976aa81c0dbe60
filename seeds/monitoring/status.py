"""The state of a process at one moment. The gauges, `/status` and `status` all show it."""

from attrs import frozen

JOB_STATES = ("waiting", "offered", "review", "done", "given_up")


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
class Status:
    version: str
    dry_run: bool
    ready: bool
    problems: list[str]
    """Says why the process is not ready."""
    relay: RelayStatus
    services: dict[str, ServiceStatus]
    credit: CreditStatus
    issuance: IssuanceStatus | None
    """Is None in a process that runs only the Verifier."""
    jobs: dict[str, int]
    """Counts the operator's jobs in each of `JOB_STATES`."""
    leader: bool
    """Says whether this process may publish. With no Lease, it always may."""
    standby: StandbyStatus | None
