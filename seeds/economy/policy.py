"""The settings and identities that decisions depend on."""

from collections.abc import Iterable

from attrs import field, frozen

from seeds.capabilities import Strictness

STOCK_TREASURY = "53f0e3e0485ccdf48ba1854908a8460e13fe0e078d9066ac65aa2b597c9d7916"


def _names(values: Iterable[str]) -> frozenset[str]:
    return frozenset(values)


@frozen(kw_only=True)
class Policy:
    issuers: frozenset[str] = field(converter=_names)
    """Keys whose tasks are ours."""
    verifier: str | None
    """None where the Verifier runs in another process."""
    treasury: str
    capabilities: list[str]
    strictness: Strictness
    ignore: frozenset[str] = field(converter=_names)
    reward: int
    deadline: int
    grace: int
    lookback: int
    max_attempts: int
    max_tasks: int
    tasks_per_hour: int
    tasks_per_day: int
    max_supply: int | None
    overdraft: int
    overdraft_with_standing: int
    trust_votes: bool
