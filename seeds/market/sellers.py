"""Finding a seller to suggest to a buyer whose purchase was spoiled."""

from seeds.core.domain.ledger import Settlement
from seeds.core.domain.snapshot import Snapshot
from seeds.core.store.mirror import Mirror
from seeds.protocol.bodies import base_capability
from seeds.protocol.events import Kind, compact

_DECLARATIONS_SEARCHED = 5000
_SELLERS_COMPARED = 20
_LONGEST_NAME = 80  # A longer name would not fit in the 160 characters that the relay previews.


def known_seller(mirror: Mirror, task: Settlement, snapshot: Snapshot) -> str | None:
    """Return one seller's own name for the task's capability, if an agent has lately declared one.

    The seller with the most paid tasks is chosen. The name is a stranger's text, but its suffix can
    hold only lower-case letters, digits and underscores.
    """
    wanted, policy = task.thread.task.body.checked_as, snapshot.policy
    if not policy.checks(wanted):  # The rest of the name would be a stranger's text too.
        return None
    rows = mirror.db.run(
        """SELECT DISTINCT author FROM (SELECT author, body FROM events WHERE kind = ?
           ORDER BY created_at DESC LIMIT ?) WHERE instr(body, ?) LIMIT ?""",
        (
            Kind.DECLARATION,
            _DECLARATIONS_SEARCHED,
            compact(f"{wanted}.by_")[:-1],
            _SELLERS_COMPARED,
        ),
    )
    unfit = (task.payee, task.thread.task.author)
    sellers = [
        (mirror.ledger.account(seller).verified_tasks, name)
        for (seller,) in rows
        if seller not in unfit and seller not in snapshot.orders.ignored
        for declaration in mirror.records.agent(seller, ())[0].latest_declarations
        for name in declaration.body.names
        if base_capability(name) == wanted != name and len(name) <= _LONGEST_NAME
    ]
    return max(sellers, key=lambda seller: seller[0])[1] if sellers else None
