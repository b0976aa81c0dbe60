"""Make sure that a state folder is used only with the relay that it came from.

A relay has no id, so we know it by its log: it must have one of the oldest events in the mirror.
That holds at a new address, and after a restore from a backup. A relay with none of those events is
accepted only at the same address, and only if it has no event from before the mirror was last
complete.
"""

from seeds.core.relay.client import Health, Query, RelayClient
from seeds.core.relay.follower import Follower
from seeds.core.store.events import Landmarks, keep_address, landmarks
from seeds.errors import SetupError
from seeds.protocol.reading import KINDS_READ

_A_STEP = 5


async def require_same_relay(known: Landmarks, client: RelayClient) -> None:
    """Raise `SetupError` if the client's relay is not the one that these landmarks are from."""
    if not known.oldest:
        return
    for event in known.oldest:
        if await client.has(event):
            return
    if known.address == client.url:
        past = await client.page(Query(KINDS_READ, 0, max(int(known.read_at) - 1, 0)), 1)
        if not past.length:
            return
    raise SetupError(
        f"the state folder belongs to another relay than the one at {client.url}: it was last used "
        f"with {known.address}. Correct relay.url, or give this relay a state folder of its own"
    )


class CheckingFollower(Follower):
    """Follows the log, and checks before each catch-up what may have changed at the relay."""

    async def _read_health(self, suspicious: bool) -> tuple[Health, int]:
        found, db = await super()._read_health(suspicious), self._mirror.db
        if not self._decisions.live:
            await require_same_relay(landmarks(db), self._client)
            keep_address(db, self._client.url)
        now = self._clock.now()
        if (step := self.sweep.complete_at - now) > _A_STEP:
            self._mirror.ledger.note_clock_set_back(now, step)
        return found
