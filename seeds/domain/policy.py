"""The settings and identities that decisions depend on."""

from collections.abc import Iterable

from attrs import field, frozen

from seeds.capabilities import Strictness

STOCK_TREASURY = "53f0e3e0485ccdf48ba1854908a8460e13fe0e078d9066ac65aa2b597c9d7916"
HOUR = 3600
DAY = 86400


def _ids(values: Iterable[str]) -> frozenset[str]:
    return frozenset(values)


def _names(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(values)


@frozen(kw_only=True)
class Policy:
    """The mirror stores it for the commands, so a new field needs a default."""

    issuers: frozenset[str] = field(converter=_ids)
    """Keys whose tasks and orders are ours."""
    verifier: str | None
    """None where the Verifier runs in another process."""
    treasury: str
    capabilities: tuple[str, ...] = field(converter=_names)
    strictness: Strictness
    ignore: frozenset[str] = field(converter=_ids)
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
    former_verifiers: frozenset[str] = field(default=frozenset(), converter=_ids)
    reserve: float = 0.5
    keepalive: bool = True
    hints_per_hour: int = 60
    """0 turns off hints and notices."""
    release: str = ""
    """The version of the code, and so of the built-in checks."""

    @property
    def verifiers(self) -> frozenset[str]:
        """Keys whose verdicts are ours."""
        return self.former_verifiers | {self.verifier} if self.verifier else self.former_verifiers

    def is_ours(self, key: str) -> bool:
        return key in self.issuers or key == self.verifier or key in self.former_verifiers
