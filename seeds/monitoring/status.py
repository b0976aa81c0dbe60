"""One moment's state of a process: the source of every gauge, of `/status` and of `status`."""

from attrs import frozen


@frozen(kw_only=True)
class RelayStatus:
    url: str
    stream_connected: bool
    last_sweep: float
    mirror_events: int
    relay_events: int
    """Of all kinds, also those that we do not read."""
    missing_events: int
    clock_skew: float


@frozen(kw_only=True)
class ServiceStatus:
    id: str
    reasons: dict[str, int]
    """How many agents (the requester's) or tasks (the verifier's) stand at each reason."""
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
    """Members of a crowd who are in line."""
    bits_to_pass: int | None
    """While the line is held up: the proof of work that puts a new sign-up first in it."""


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
    """Why it is not ready."""
    relay: RelayStatus
    services: dict[str, ServiceStatus]
    credit: CreditStatus
    issuance: IssuanceStatus | None
    """None in a process that runs only the Verifier."""
    leader: bool
    """Whether this process may publish. With no Lease, it always may."""
    standby: StandbyStatus | None
