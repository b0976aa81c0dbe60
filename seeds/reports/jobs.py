"""The list of jobs, each with where it stands."""

from collections.abc import Iterator
from typing import NamedTuple

from seeds.capabilities.reading.answer import Expectation, find_answer, source_text, whole_if_like
from seeds.capabilities.summary.capability import Summary
from seeds.capabilities.translation.capability import Translation
from seeds.domain.jobs import Job, JobState, Offer, OfferState
from seeds.reports.read_view import ReadView
from seeds.requester.job_board import JobBoard

_WHY = {
    OfferState.LAPSED: "went unanswered",
    OfferState.FAILED: "had a wrong answer",
    OfferState.SPOILED: "spoiled by others",
}


class JobStanding(NamedTuple):
    id: str
    job: Job | None
    """Is None for a job that has been removed from the file while under way."""
    state: JobState
    offer: Offer | None = None
    reason: str = ""
    """Says what became of its earlier offers, if it is waiting again or given up."""


def standings(view: ReadView, board: JobBoard) -> Iterator[JobStanding]:
    """Yield the file's jobs in its order, and then any removed one that is still under way."""
    index, live = view.mirror.jobs, (JobState.OFFERED, JobState.REVIEW, JobState.DONE)
    offers = {o.job: (state, o) for state in live for o in index.latest_offers(state)}
    tried, given_up = index.earlier_tries(), board.given_up(view.snapshot.policy)
    for job in board.jobs.values():
        if job.id in offers:
            yield JobStanding(job.id, job, *offers.pop(job.id))
        else:
            state = JobState.GIVEN_UP if job.id in given_up else JobState.WAITING
            yield JobStanding(job.id, job, state, reason=_summary(tried.get(job.id)))
    for job_id, (state, offer) in offers.items():
        if state is not JobState.DONE:
            yield JobStanding(job_id, None, state, offer)


def _summary(tries: list[Offer] | None) -> str:
    if not tries:
        return ""
    states = [offer.state for offer in tries]
    parts = (f"{states.count(state)} {why}" for state, why in _WHY.items() if state in states)
    return f"Of its offers, {', '.join(parts)}."


def plain_answer(capability: str, task_input: object, output: object) -> object:
    """Return the answer without its wrapping: the text that our check read, or a lone field."""
    if capability in (Translation.name, Summary.name):
        source = source_text(task_input) or ""
        expected = Expectation(
            is_source=lambda text: text.strip().casefold() == source.casefold(),
            resembles_answer=lambda _: True,
            is_whole=whole_if_like(source),
        )
        if found := find_answer(output, expected):
            return found.text
    return next(iter(output.values())) if isinstance(output, dict) and len(output) == 1 else output
