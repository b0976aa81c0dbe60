"""The mirror's tables of jobs, of their offers, and of the agents that can take them.

They can be thrown away with the mirror, since the log and the jobs file give them again.
"""

from collections.abc import Iterable, Sequence

from attrs import frozen

from seeds.core.store.database import Database
from seeds.jobs.assignment import MAX_IN_REVIEW, OFFERS_REMEMBERED, RECENT, JobReason, Provider
from seeds.jobs.states import Job, JobState, Offer, progress

_PROVIDERS_CONSIDERED = 2000
_CAPABILITIES_PUBLISHED = 20  # The profile that lists them must stay short.
_JOB = "SELECT id, capability, input, reward FROM jobs"
_DUE = "INDEXED BY jobs_due WHERE is_due AND position IS NOT NULL"


@frozen
class JobIndex:
    _db: Database

    def replace_offer(self, task_id: str, offer: Offer | None) -> Offer | None:
        """Save a task's offer, or remove it if `offer` is None, and update the state of its job.

        Return the offer that was saved or removed, or None if nothing has changed.
        """
        old = self._offers("task = ?", task_id)
        if old == ([offer] if offer else []):
            return None
        self._db.run("DELETE FROM offers WHERE task = ?", (task_id,))
        if offer:
            self._db.run(f"INSERT INTO offers VALUES ({', '.join('?' * len(offer))})", offer)
        offer = offer or old[0]
        state, latest, is_due = progress(self.offers_of_job(offer.job))
        agent, is_accepted = (latest.agent, latest.is_accepted) if latest else (None, False)
        sql = """INSERT INTO jobs (id, state, agent, is_accepted, is_due)
                 VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (id) DO UPDATE
                 SET state = ?2, agent = ?3, is_accepted = ?4, is_due = ?5"""
        self._db.run(sql, (offer.job, state, agent, is_accepted, is_due))
        return offer

    def offer(self, task_id: str) -> Offer | None:
        return next(iter(self._offers("task = ?", task_id)), None)

    def offers_of_job(self, job: str) -> list[Offer]:
        """Return all the job's offers, oldest first."""
        return self._offers("job = ? ORDER BY issued_at, changed_at, task", job)

    def offers_to(self, agent: str, limit: int = OFFERS_REMEMBERED) -> list[Offer]:
        """Return the agent's latest offers, oldest first. A limit of -1 gives them all."""
        latest = "agent = ? ORDER BY issued_at DESC, changed_at DESC LIMIT ?"
        return self._offers(latest, agent, limit)[::-1]

    def job(self, job_id: str) -> Job | None:
        """Return a job as last loaded from the jobs file, or None if the file lacked it."""
        row = self._db.one(f"{_JOB} WHERE id = ? AND position IS NOT NULL", (job_id,))
        return Job(*row) if row else None

    def count_states(self) -> dict[str, int]:
        """Count the file's jobs by state, and also any removed one that is still under way."""
        sql = """SELECT state, count(*) FROM jobs
                 WHERE position IS NOT NULL OR state IN ('offered', 'review') GROUP BY state"""
        return dict(self._db.run(sql))

    def under_way(self) -> list[tuple[str, str, str]]:
        """Return the id, state and agent of each job that is on offer or in review."""
        return self._db.run(
            "SELECT id, state, agent FROM jobs WHERE state IN ('offered', 'review')"
        )

    def cost_to_come(self) -> tuple[int, int]:
        """Return how many of the file's jobs are not `done` or `unread`, and their total reward."""
        sql = """SELECT count(*), coalesce(sum(reward), 0) FROM jobs
                 WHERE position IS NOT NULL AND state NOT IN ('unread', 'done')"""
        jobs, cost = self._db.one(sql)
        return jobs, cost

    def capabilities_due(self) -> Iterable[str]:
        """Yield each capability that has a job to offer, at the cost of one index lookup each."""
        sql, last = f"SELECT capability FROM jobs {_DUE} AND capability > ? LIMIT 1", ""
        while row := self._db.one(sql, (last,)):
            yield (last := row[0])

    def due_again(self, capability: str) -> list[tuple[str, int]]:
        """Return the id and reward of each job that has been offered and needs another offer."""
        sql = f"""SELECT id, reward FROM jobs {_DUE} AND capability = ? AND agent > ''
                  ORDER BY position"""
        return self._db.run(sql, (capability,))

    def first_new(self, capability: str, room: float) -> list[tuple[str, int]]:
        """Find the first job that has never been offered and whose reward is at most `room`.

        Return a list with that job's id and reward, or an empty list if there is no such job.
        """
        sql = f"""SELECT id, reward FROM jobs {_DUE} AND capability = ? AND agent IS NULL
                  AND reward <= ? ORDER BY position LIMIT 1"""
        return self._db.run(sql, (capability, room))

    def count_new(self, capability: str, room: float) -> tuple[int, int]:
        """Return how many jobs were never offered, and how many of those pay at most `room`."""
        sql = f"""SELECT count(*), total(reward <= ?) FROM jobs {_DUE}
                  AND capability = ? AND agent IS NULL"""
        jobs, fitting = self._db.one(sql, (room, capability))
        return jobs, int(fitting)

    def demand(self) -> list[tuple[str, int, int]]:
        """Return each capability for which jobs wait, with their least and greatest reward.

        At most `_CAPABILITIES_PUBLISHED` are returned, because our profile lists them.
        """
        sql = f"""SELECT capability, min(reward), max(reward) FROM jobs {_DUE}
                  AND (agent IS NULL OR state = 'waiting') GROUP BY capability LIMIT ?"""
        return self._db.run(sql, (_CAPABILITIES_PUBLISHED,))

    def is_review_full(self, agent: str) -> bool:
        """Say whether the agent has reached its limit of answers that await the operator's review.

        The limit is `MAX_IN_REVIEW`, plus one for each of its answers that the operator has
        accepted.
        """
        sql = """SELECT count(*) FROM (SELECT 1 FROM jobs
                 WHERE agent = ? AND state = ? AND is_accepted = ? LIMIT ?)"""
        excess: int = self._db.one(sql, (agent, JobState.REVIEW, False, -1))[0] - MAX_IN_REVIEW
        accepted: int = self._db.one(sql, (agent, JobState.DONE, True, max(excess + 1, 0)))[0]
        return excess >= accepted

    def replace_provider(
        self, provider: Provider, capabilities: Sequence[str], notice_about: str | None = None
    ) -> None:
        """Record that an agent can take jobs of these capabilities, and of no others.

        If the agent must still be told that it is passed over, `notice_about` is the id of its last
        task.
        """
        self._db.run("DELETE FROM providers WHERE agent = ?", (provider.agent,))
        rows = [(name, *provider, notice_about) for name in capabilities]
        self._db.run_many("INSERT OR IGNORE INTO providers VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def providers(self, capability: str, only_paid: bool, now: float) -> list[Provider]:
        """Return the agents that declare `capability`, in the order in which they get jobs.

        Free agents take turns, and those that are active and have been paid go first. Busy agents
        lead the list, so that they are counted however many others there are.

        With `only_paid`, agents that we have never paid are left out. The list ends after
        `_PROVIDERS_CONSIDERED` agents.
        """
        busy, missed = JobReason.AGENTS_BUSY, JobReason.AGENTS_PASSED_OVER
        rows = self._db.run(
            """SELECT agent, is_paid, alive_at, offered_at, hold_up, free_at FROM providers
               WHERE capability = ? AND is_paid >= ? ORDER BY hold_up != ?, free_at > ?,
               alive_at < ?, hold_up = ?, NOT is_paid, offered_at, alive_at DESC, agent LIMIT ?""",
            (capability, only_paid, busy, now, now - RECENT, missed, _PROVIDERS_CONSIDERED),
        )
        return list(map(Provider._make, rows))

    def notices_owed(self, now: float) -> list[tuple[str, str, float]]:
        """List the agents that we have yet to tell that they get no jobs for a while.

        Each tuple has the agent's id, the id of its last task, and when it may have jobs again.
        """
        sql = """SELECT DISTINCT agent, notice_about, free_at FROM providers
                 WHERE notice_about IS NOT NULL AND free_at > ?"""
        return self._db.run(sql, (now,))

    def _offers(self, condition: str, *values: object) -> list[Offer]:
        rows = self._db.run(f"SELECT * FROM offers WHERE {condition}", values)
        return list(map(Offer._make, rows))
