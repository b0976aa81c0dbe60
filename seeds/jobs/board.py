"""The jobs that the operator wants, joined with what the log says has become of them."""

from collections.abc import Iterable, Iterator, Mapping

from seeds.core.domain.jobs import Job, JobState, Offer
from seeds.core.domain.policy import Policy
from seeds.core.store.mirror import Mirror
from seeds.jobs.rules import is_given_up

_SKIPS_PER_TURN = 500


class JobBoard:
    def __init__(self, mirror: Mirror, jobs: Iterable[Job] = ()) -> None:
        self._index = mirror.jobs
        self._counted: tuple[object, dict[str, int]] = (None, {})
        self.replace({job.id: job for job in jobs})

    def replace(self, jobs: Mapping[str, Job]) -> None:
        self.jobs = jobs
        self.by_capability: dict[str, list[Job]] = {}
        for job in jobs.values():
            self.by_capability.setdefault(job.capability, []).append(job)
        self.rewind()

    def rewind(self) -> None:
        """Look at every job again, as is needed when the file is new or the log may have shrunk."""
        self._cursors = dict.fromkeys(self.by_capability, 0)
        self._index.version += 1

    def skip_offered(self, capability: str) -> bool:
        """Move past some of the jobs that have been offered, and return whether that is done."""
        jobs, start = self.by_capability[capability], self._cursors[capability]
        for job in jobs[start : start + _SKIPS_PER_TURN]:
            if self._index.state_of(job.id) is None:
                return True
            self._cursors[capability] += 1
        return self._cursors[capability] == len(jobs)

    def never_offered(self, capability: str) -> Iterator[Job]:
        """Yield the jobs that have never been offered, among this capability's next few rows."""
        start = self._cursors[capability]
        jobs = self.by_capability[capability][start : start + _SKIPS_PER_TURN]
        return (job for job in jobs if self._index.state_of(job.id) is None)

    def given_up(self, policy: Policy) -> dict[str, list[Offer]]:
        """Return the offers of each job that nobody is left to take."""
        tried = {
            job: tries for job, tries in self._index.earlier_tries().items() if job in self.jobs
        }
        needed = {self.jobs[job].capability for job in tried}
        available = {capability: self._index.available(capability) for capability in needed}
        return {
            job: tries
            for job, tries in tried.items()
            if is_given_up(tries, available[self.jobs[job].capability], policy)
        }

    def counts(self, policy: Policy) -> dict[str, int]:
        """Count the file's jobs by state, and also any removed one that is still under way."""
        if self._counted[0] != (basis := (self._index.version, policy)):
            under_way = {s: self._index.ids_in(s) for s in (JobState.OFFERED, JobState.REVIEW)}
            done = sum(job in self.jobs for job in self._index.ids_in(JobState.DONE))
            given_up = len(self.given_up(policy))
            listed = sum(job in self.jobs for ids in under_way.values() for job in ids)
            counts = {
                JobState.WAITING: len(self.jobs) - listed - done - given_up,
                **{state: len(ids) for state, ids in under_way.items()},
                JobState.DONE: done,
                JobState.GIVEN_UP: given_up,
            }
            self._counted = basis, {state.value: count for state, count in counts.items()}
        return self._counted[1]

    def cost_to_come(self) -> tuple[int, int]:
        """Return how many of the file's jobs are not done, and what they would cost in all."""
        done = set(self._index.ids_in(JobState.DONE))
        rewards = [job.reward for job in self.jobs.values() if job.id not in done]
        return len(rewards), sum(rewards)
