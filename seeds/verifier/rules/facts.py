"""Define what the Verifier's rules are told about one task."""

from collections.abc import Collection, Sequence

from attrs import frozen

from seeds.capabilities import Assessment
from seeds.core.domain.ledger import Settlement
from seeds.core.domain.records import QueuePosition


@frozen
class TaskFacts:
    task: Settlement
    siblings: Sequence[Settlement] = ()
    """Lists the tasks of which only one may pay, oldest first and this one included."""
    position: QueuePosition | None = None
    """Gives the newcomer's position in line, if this is a bootstrap."""
    buyer_balance: int = 0
    buyer_has_standing: bool = False
    """Says whether an issuer has paid the buyer."""
    payee_trust: float | None = 0
    """Gives the payee's trust as the relay reports it, or None until the relay has been asked."""
    supply_exceeded: bool = False
    """Says whether credit paid plus promised, this task included, is above `max_supply`."""
    voted: bool = False
    """Says whether we have cast a trust vote for the payee."""
    notices_sent: Collection[str] = ()
    """Lists the causes of the notices that we have sent about this purchase."""
    check: Assessment | None = None
    """Holds the check of the earliest result. Without it, the rules ask with `CHECKING`."""
