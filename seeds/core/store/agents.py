"""Stores each agent's name, progress and position in line."""

from typing import NamedTuple

from seeds.core.domain.decisions import Stage
from seeds.core.domain.lanes import CROWD_SIZE, CROWD_SPAN
from seeds.core.domain.records import QueuePosition
from seeds.core.store.database import Database, Tallies
from seeds.protocol.work import MAX_BITS

_RIVALS = "FROM agents INDEXED BY agents_by_work WHERE is_rival"
_TICKS = 10**5  # Ranks have this many steps in a second.


class Listing(NamedTuple):
    """Holds one agent's row in the mirror."""

    name: str
    first_seen: float | None
    """Is None for a key with no profile, declaration or bootstrap."""
    declared_at: float | None
    """Says when the agent's newest profile or declaration arrived."""
    active_at: int | None
    stage: int | None
    signed_up_at: float | None
    rank: float | None
    bits: int
    in_crowd: bool
    is_rival: bool

    @property
    def position(self) -> QueuePosition | None:
        if self.signed_up_at is None or self.rank is None:
            return None
        return QueuePosition(self.signed_up_at, self.rank, self.bits, bool(self.in_crowd))


class Agents:
    def __init__(self, db: Database, tallies: Tallies) -> None:
        self._db = db
        self._tallies = tallies

    def get(self, agent_id: str) -> Listing | None:
        row = self._db.one("SELECT * FROM agents WHERE id = ?", (agent_id,))
        return Listing(*row[1:]) if row else None

    def replace(self, agent_id: str, old: Listing | None, new: Listing) -> None:
        if new == old:
            return
        sql = "INSERT OR REPLACE INTO agents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._db.run(sql, (agent_id, *new))
        for listing, change in ((old, -1), (new, 1)):
            if listing and listing.stage:
                self._tallies.add(f"stage:{listing.stage:d}", change)

    def reached(self, stage: Stage) -> int:
        return sum(self._tallies[f"stage:{later:d}"] for later in Stage if later >= stage)

    def rank_of(self, moment: float) -> float:
        """Convert a time on the relay's clock to a rank, by which agents are ordered in line.

        The rank adds any time by which the clock has been set back, so ranks never go backwards.
        """
        return moment + self._tallies["rank:lost"]

    def next_rank(self, now: float) -> float:
        """Return a rank for the present that is later than any given before.

        The rank is recorded as given, so each call returns a new one.
        """
        top = self._tallies["rank:top"] / _TICKS
        if top > self.rank_of(now) + 1:
            self._tallies.add("rank:lost", int(top - self.rank_of(now)))
        ticks = max(int(self.rank_of(now) * _TICKS) - self._tallies["rank:top"], 1)
        self._tallies.add("rank:top", ticks)
        return self._tallies["rank:top"] / _TICKS

    def rivals(self, agent_id: str, rank: float, bits: int) -> int:
        """Count the agents that signed up just before this one with at least `bits` of work.

        The work is their proof of work. Only agents marked `is_rival` count, and only those within
        `CROWD_SPAN` seconds before `rank`. The count stops at `CROWD_SIZE + 1`, which is enough to
        recognise a flood of sign-ups.
        """
        levels = ",".join(map(str, range(bits, MAX_BITS + 1)))
        sql = f"""SELECT count(*) FROM (SELECT 1 {_RIVALS} AND bits IN ({levels})
                  AND rank >= ? AND (rank, id) < (?, ?) LIMIT {CROWD_SIZE + 1})"""
        return self._db.number(sql, (rank - CROWD_SPAN, rank, agent_id))

    def ids_starting(self, prefix: str, limit: int) -> list[str]:
        sql = "SELECT id FROM agents WHERE id >= ? AND id < ? LIMIT ?"
        return self._db.column(sql, (prefix, prefix + "g", limit))
