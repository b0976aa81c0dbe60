"""Signs with one key, and notices when another process signs with it too."""

import math
from collections import deque
from collections.abc import Iterable

import trio
from attrs import evolve

from seeds.core.engine.parts import Engine
from seeds.core.logs import log
from seeds.core.store.events import Stub
from seeds.protocol import work
from seeds.protocol.events import Draft, Event, Key, Kind

_DUPLICATE_REMEMBERED = 3600


class Signer:
    def __init__(self, key: Key, engine: Engine, signed_before: Iterable[str]) -> None:
        self.id = key.id
        self.bits_demanded = work.STOCK_BITS
        """Holds the proof of work that the relay last asked for."""
        self._key = key
        self._engine = engine
        self._signed: deque[str] = deque(signed_before, maxlen=1000)
        """Lists the ids that we signed last, so that none is taken for another process's event."""
        self._duplicate_seen_at = -math.inf

    @property
    def bits(self) -> int:
        """Return the proof of work to do, which is never more than the settings now allow."""
        return min(self.bits_demanded, self._engine.config.settings.relay.max_pow_bits)

    @property
    def has_duplicate(self) -> bool:
        return trio.current_time() < self._duplicate_seen_at + _DUPLICATE_REMEMBERED

    async def sign(self, draft: Draft) -> Event:
        """Date and sign the draft, with proof of work if its kind needs that."""
        if self._engine.activity.dry_run:  # No event may share its id with a real instance's.
            draft = evolve(draft, tags=(*draft.tags, ("dry-run",)))
        created_at = max(int(self._engine.clock.now()), draft.after + 1)
        if draft.kind in work.KINDS_NEEDING_WORK:
            for proven in work.search(draft, self.id, created_at, self.bits):
                if proven:
                    draft = proven
                else:
                    await trio.lowlevel.checkpoint()
        event = self._key.sign(draft, created_at)
        if event.kind != Kind.BEAT:
            self._signed.append(event.id)
        return event

    def has_signed(self, event_id: str) -> bool:
        return event_id in self._signed

    def saw(self, event: Stub) -> None:
        """Log an error and set `has_duplicate` if another process signed this event as us."""
        if not self.has_signed(event.id):
            self._duplicate_seen_at = trio.current_time()
            message = "another process is signing with our key: stop one of the two instances"
            log.error(message, key=self.id, kind=event.kind, id=event.id)
