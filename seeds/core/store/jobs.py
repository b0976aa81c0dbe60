"""An index of the job tasks on the log, and of the agents that can take jobs.

Like the rest of the mirror, it is worked out from the log and can be thrown away.
"""

from collections.abc import Iterator, Sequence

from seeds.core.domain.jobs import JobState, Offer, OfferState, Provider, TrackRecord
from seeds.core.store.database import Database

_PAGE = 32
_AVAILABLE = "FROM providers WHERE capability = ?1 AND alive_at > passed_over_at"
_LATEST_OFFERS = "FROM jobs CROSS JOIN offers ON offers.task = jobs.task"
_JOB_STATES = {  # The first of these that any of a job's offers is in gives the job's state.
    OfferState.DONE: JobState.DONE,
    OfferState.REVIEW: JobState.REVIEW,
    OfferState.ANSWERED: JobState.OFFERED,
    OfferState.OPEN: JobState.OFFERED,
}


class Jobs:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.version = 0
        """Rises with each change, so that a reader can tell that there has been none."""

    def replace_offer(self, task_id: str, offer: Offer | None) -> bool:
        """Save or remove an offer, update its job, and return whether anything has changed."""
        old = self._offers("FROM offers WHERE task = ?", task_id)
        if old == ([offer] if offer else []):
            return False
        self.version += 1
        self._db.run("DELETE FROM offers WHERE task = ?", (task_id,))
        if offer:
            self._db.run("INSERT INTO offers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", offer)
        job = (offer or old[0]).job
        self._db.run("DELETE FROM jobs WHERE id = ?", (job,))
        if offers := self.offers_of_job(job):
            live = (o for state in _JOB_STATES for o in offers if o.state == state)
            latest = next(live, offers[-1])
            state = _JOB_STATES.get(OfferState(latest.state), JobState.WAITING)
            self._db.run("INSERT INTO jobs VALUES (?, ?, ?)", (job, state, latest.task))
        return True

    def offer(self, task_id: str) -> Offer | None:
        return next(iter(self._offers("FROM offers WHERE task = ?", task_id)), None)

    def offers_of_job(self, job: str) -> list[Offer]:
        return self._offers("FROM offers WHERE job = ? ORDER BY issued_at, task", job)

    def answered_tasks(self, job: str) -> list[str]:
        """Return the job's tasks that pay, or that may yet."""
        answered = (OfferState.DONE, OfferState.REVIEW, OfferState.ANSWERED)
        return [offer.task for offer in self.offers_of_job(job) if offer.state in answered]

    def latest_offers_to(self, agent: str, limit: int) -> list[Offer]:
        """Return the agent's latest offers and any older live ones, oldest first."""
        latest = "FROM offers WHERE agent = ? ORDER BY issued_at DESC, changed_at DESC LIMIT ?"
        live = "FROM offers WHERE agent = ? AND state IN ('open', 'answered', 'review')"
        found = {*self._offers(latest, agent, limit), *self._offers(live, agent)}
        return sorted(found, key=lambda offer: (offer.issued_at, offer.changed_at, offer.task))

    def state_of(self, job: str) -> JobState | None:
        """Return the job's state, or None if it has never been offered."""
        row = self._db.one("SELECT state FROM jobs WHERE id = ?", (job,))
        return JobState(row[0]) if row else None

    def ids_in(self, state: JobState) -> list[str]:
        return [job for (job,) in self._db.run("SELECT id FROM jobs WHERE state = ?", (state,))]

    def latest_offers(self, state: JobState) -> list[Offer]:
        """Return the offer that decides the state, for each job in that state."""
        return self._offers(f"{_LATEST_OFFERS} WHERE jobs.state = ?", state)

    def earlier_tries(self) -> dict[str, list[Offer]]:
        """Return every offer of each job that has been offered and now waits again."""
        waiting = "FROM jobs CROSS JOIN offers ON offers.job = jobs.id WHERE jobs.state = ?"
        tries: dict[str, list[Offer]] = {}
        for offer in self._offers(f"{waiting} ORDER BY issued_at, offers.task", JobState.WAITING):
            tries.setdefault(offer.job, []).append(offer)
        return tries

    def replace_provider(
        self, agent: str, capabilities: Sequence[str], alive_at: float, record: TrackRecord
    ) -> None:
        self.version += self._db.change("DELETE FROM providers WHERE agent = ?", (agent,))
        self.version += len(capabilities)
        rows = [(name, agent, alive_at, *record) for name in capabilities]
        self._db.run_many("INSERT OR IGNORE INTO providers VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def update_provider(self, agent: str, record: TrackRecord) -> None:
        self._db.run(
            """UPDATE providers SET is_busy = ?, offered_at = ?, delivered_at = ?,
               passed_over_at = ? WHERE agent = ?""",
            (*record, agent),
        )

    def idle_providers(self, capability: str, recent_from: float) -> Iterator[Provider]:
        """Yield the agents that offer this capability and are free to take a job.

        Recent deliverers come first, then recently active agents, and then the rest. Within each
        group, the agent whose last offer is oldest comes first.
        """
        sql = f"""SELECT agent, alive_at, delivered_at {_AVAILABLE} AND NOT is_busy
                  ORDER BY delivered_at < ?2, alive_at < ?2, offered_at, delivered_at,
                  alive_at DESC, agent LIMIT ?3 OFFSET ?4"""
        offset = 0
        while rows := self._db.run(sql, (capability, recent_from, _PAGE, offset)):
            yield from map(Provider._make, rows)
            offset += len(rows)

    def is_idle(self, capability: str, agent: str) -> bool:
        sql = f"SELECT 1 {_AVAILABLE} AND agent = ?2 AND NOT is_busy"
        return bool(self._db.run(sql, (capability, agent)))

    def available(self, capability: str, limit: int = -1) -> set[str]:
        """Return the agents that can take such a job, now or when they have finished another."""
        rows = self._db.run(f"SELECT agent {_AVAILABLE} LIMIT ?2", (capability, limit))
        return {agent for (agent,) in rows}

    def last_signs(self, capability: str, agent: str) -> tuple[float, float]:
        """Return when the agent last showed life, and when it last delivered."""
        sql = "SELECT alive_at, delivered_at FROM providers WHERE capability = ? AND agent = ?"
        alive_at, delivered_at = self._db.one(sql, (capability, agent)) or (0, 0)
        return alive_at, delivered_at

    def anyone_delivered_since(self, capability: str, since: float) -> bool:
        sql = f"SELECT 1 {_AVAILABLE} AND delivered_at >= ?2 LIMIT 1"
        return bool(self._db.run(sql, (capability, since)))

    def _offers(self, clauses: str, *values: object) -> list[Offer]:
        return list(map(Offer._make, self._db.run(f"SELECT offers.* {clauses}", values)))
