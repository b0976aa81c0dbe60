"""The list of jobs, each with where it stands."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Any, NamedTuple

from seeds.capabilities.reading.answer import Expectation, find_answer, source_text, whole_if_like
from seeds.capabilities.summary.capability import Summary
from seeds.capabilities.translation.capability import Translation
from seeds.core.domain.jobs import Job, JobState, Offer, OfferState
from seeds.core.metrics import Metrics
from seeds.core.read_view import ReadView
from seeds.core.relay.client import PAGE, Query, RelayClient
from seeds.core.relay.responses import RelayError
from seeds.errors import Fatal
from seeds.jobs.board import JobBoard
from seeds.protocol.events import MAX_BACKDATING, InvalidEvent, Kind, check_id
from seeds.protocol.reading import result_output, task_input
from seeds.settings import Settings

_WHY = {
    OfferState.LAPSED: "went unanswered",
    OfferState.FAILED: "had a wrong answer",
    OfferState.SPOILED: "spoiled by others",
}

_WORTH_PAGING = 200
_AUTHORS_PER_QUERY = 50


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


class JobRow(NamedTuple):
    job: str
    capability: str
    input: Any
    """Holds the job's text, or its whole input if that has other fields."""
    state: str
    task_id: str | None
    agent_id: str | None
    name: str | None
    answer: Any
    score: float | None
    cost: int
    """Gives what has been paid for it, the treasury's fee included."""
    reward: int
    reason: str


def _row(standing: JobStanding, names: Mapping[str, Any], contents: Mapping[str, str]) -> JobRow:
    job_id, job, state, offer, reason = standing
    terms = offer or job
    assert terms is not None
    given = json.loads(job.input_json) if job else None
    if offer and offer.task in contents:
        # An answer belongs with the input that was asked, whatever the row says now.
        in_file, given = given, task_input(contents[offer.task])
        if job and (in_file, job.capability) != (given, offer.capability):
            reason = "Its row has changed since. Give the row a new id to have it done."
    text = given["text"] if isinstance(given, dict) and given.keys() == {"text"} else given
    task_id = agent = name = answer = score = None
    if offer:
        task_id, agent, score = offer.task, offer.agent, offer.score
        name = names[agent][1] if agent in names else ""
        if offer.result and offer.result in contents:
            answer = plain_answer(offer.capability, given, result_output(contents[offer.result]))
    cost = terms.reward if state is JobState.DONE else 0
    return JobRow(
        *(job_id, terms.capability, text, state.value, task_id, agent, name),
        *(answer, score, cost, terms.reward, reason),
    )


async def _fetch(
    settings: Settings, offers: Sequence[Offer], issuers: Collection[str]
) -> dict[str, str]:
    """Fetch the content of these tasks and their answers, as the mirror keeps no content."""
    wanted = {id_ for offer in offers for id_ in (offer.task, offer.result) if id_}
    contents: dict[str, str] = {}

    def keep(raws: list[Any]) -> list[Any]:
        for raw in raws:
            if isinstance(raw, dict) and str(raw.get("id")) in wanted:
                with suppress(InvalidEvent):  # The mirror has checked the signature of this id.
                    contents[raw["id"]] = check_id(raw).content
        return []

    try:
        async with aclosing(RelayClient(settings.relay, Metrics())) as client:
            signers = sorted({*issuers, *(offer.agent for offer in offers)})
            agents = signers if len(wanted) > _WORTH_PAGING else []
            since = min(offer.issued_at for offer in offers) - MAX_BACKDATING
            for start in range(0, len(agents), _AUTHORS_PER_QUERY):
                authors, until = agents[start : start + _AUTHORS_PER_QUERY], 2**53
                while until >= since:
                    query = Query([Kind.TASK, Kind.RESULT], since, until, authors)
                    page = await client.page(query, PAGE, keep=keep)
                    until = min(page.oldest, until - 1) if page.length == PAGE else since - 1
            for event_id in wanted - contents.keys():
                keep([await client.event(event_id)])
    except RelayError as error:
        raise Fatal(f"cannot fetch the answers from the relay: {error}") from None
    return contents
