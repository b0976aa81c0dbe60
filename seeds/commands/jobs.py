"""`jobs`, `accept` and `reject`: the operator's jobs with their answers, and its word on them."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Any, NamedTuple

import trio

from seeds.commands.orders import Receipt, give
from seeds.commands.view import open_view
from seeds.domain.jobs import JobState, Offer
from seeds.domain.orders import Verb
from seeds.domain.outcomes import Service
from seeds.errors import Fatal, SetupError
from seeds.monitoring.metrics import Metrics
from seeds.protocol.events import MAX_BACKDATING, InvalidEvent, Kind, check_id
from seeds.protocol.reading import result_output, task_input
from seeds.relay.client import PAGE, Query, RelayClient
from seeds.relay.responses import RelayError
from seeds.reports.jobs import JobStanding, plain_answer, standings
from seeds.requester.job_board import JobBoard
from seeds.requester.jobs_file import read_jobs
from seeds.settings import Settings
from seeds.store import listings

_WORTH_PAGING = 200
_AUTHORS_PER_QUERY = 50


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


def gather(settings: Settings) -> tuple[list[JobRow], tuple[str, ...]]:
    """Return the rows, and notes on how far to trust them."""
    jobs = list(read_jobs(settings))
    with open_view(settings) as view:
        state = view.of(Service.REQUESTER)
        found = list(standings(state, JobBoard(state.mirror, jobs)))
        names, issuers = listings.names_and_activity(state.mirror.db), state.snapshot.policy.issuers
    notes = view.notes
    if settings.requester.jobs is None:
        notes += ("No jobs file is set. Give its path in requester.jobs.",)
    offers = [standing.offer for standing in found if standing.offer]
    contents = trio.run(_fetch, settings, offers, issuers) if offers else {}
    return [_row(standing, names, contents) for standing in found], notes


def review(settings: Settings, verb: Verb, job_ids: Sequence[str]) -> tuple[list[Offer], Receipt]:
    """Order the Verifier to pass or fail these jobs' present answers, or else order nothing."""
    with open_view(settings) as view:
        index = view.of(Service.REQUESTER).mirror.jobs
        in_review = {offer.job: offer for offer in index.latest_offers(JobState.REVIEW)}
        for job in job_ids:
            if job not in in_review:
                state = index.state_of(job)
                stands = f"is {state}" if state else "has never been offered"
                error = Fatal if state else SetupError
                raise error(f"the job {job[:100]!r} {stands}, not in review, so nothing was done")
    offers = [in_review[job] for job in dict.fromkeys(job_ids)]
    return offers, give(settings, verb, [offer.result for offer in offers if offer.result])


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
