"""Gather the settings and identities that decisions depend on."""

from collections.abc import Iterable
from enum import StrEnum

from attrs import field, frozen

from seeds.protocol.bodies import base_capability
from seeds.settings.table import RequesterRules, VerifierRules

HOUR = 3600
DAY = 86400


class Service(StrEnum):
    """Names the two services, each of which has a key of its own."""

    REQUESTER = "requester"
    VERIFIER = "verifier"


def _ids(values: Iterable[str]) -> frozenset[str]:
    return frozenset(values)


def _names(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(values)


@frozen(kw_only=True, slots=False)
class Policy(RequesterRules, VerifierRules):
    """Hold all that a decision may read, other than the log and the time.

    The mirror stores the fields as JSON keys, so none may be renamed and a new one needs a default.
    """

    issuers: frozenset[str] = field(converter=_ids)
    """Lists the keys whose tasks and orders count as ours, except as `retired` limits that."""
    requester: str | None = None
    """Names the key with which we sign tasks, or is None if the TaskRequester runs elsewhere."""
    verifier: str | None
    """Names the Verifier's key, or is None if the Verifier runs in another process."""
    former_verifiers: frozenset[str] = field(default=frozenset(), converter=_ids)
    """Lists other keys whose verdicts are ours: earlier Verifiers, or one in another process."""
    retired: frozenset[str] = field(default=frozenset(), converter=_ids)
    """Lists the keys that the `rotate` command replaced. Only the events that it listed count."""
    treasury: str
    capabilities: tuple[str, ...] = field(converter=_names)
    ignore: frozenset[str] = field(default=frozenset(), converter=_ids)
    has_jobs: bool = False
    """Says whether a jobs file is set, in which case the mirror must list who can take jobs."""
    release: str = ""
    """Gives the version of anp2-seeds, and so of the built-in checks."""

    @property
    def verifiers(self) -> frozenset[str]:
        """Return the keys whose verdicts are ours."""
        return self.former_verifiers | {self.verifier} if self.verifier else self.former_verifiers

    @property
    def present_issuers(self) -> frozenset[str]:
        """Return the TaskRequester keys whose orders and new tasks still count as ours."""
        return self.issuers - self.retired

    @property
    def present_keys(self) -> frozenset[str]:
        """Return the keys whose orders count."""
        return self.present_issuers | {self.verifier} if self.verifier else self.present_issuers

    def checks(self, capability: str) -> bool:
        """Say whether we have a check for the capability.

        A seller may add `.by_NAME` to the capability's name, and that ending is ignored here.
        """
        return base_capability(capability) in self.capabilities

    def is_ours(self, key: str) -> bool:
        return key in self.issuers or key == self.verifier or key in self.former_verifiers
