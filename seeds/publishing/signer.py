"""One key's signing: the date, the proof of work, and telling our events from another's."""

import math
from collections import deque
from collections.abc import Iterable

import trio

from seeds.monitoring.logs import log
from seeds.protocol import work
from seeds.protocol.events import Draft, Event, Kind
from seeds.protocol.keys import Key
from seeds.relay.timing import Clock
from seeds.store.events import Stub

_DUPLICATE_REMEMBERED = 3600


class Signer:
    def __init__(self, key: Key, clock: Clock, bits: int, signed_before: Iterable[str]) -> None:
        self.id = key.id
        self.bits = bits
        self._key = key
        self._clock = clock
        self._signed: deque[str] = deque(signed_before, maxlen=1000)
        """Our latest ids, to tell a late echo from another process's event."""
        self._duplicate_seen_at = -math.inf

    @property
    def has_duplicate(self) -> bool:
        return trio.current_time() < self._duplicate_seen_at + _DUPLICATE_REMEMBERED

    async def sign(self, draft: Draft) -> Event:
        created_at = max(int(self._clock.now()), draft.after + 1)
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

    def saw(self, event: Stub) -> None:
        """A new event by this key has reached the log while we were the one to sign with it."""
        if event.id not in self._signed:
            self._duplicate_seen_at = trio.current_time()
            log.error(
                "another process is signing with our key: stop one of the two instances",
                key=self.id,
                kind=event.kind,
                id=event.id,
            )
