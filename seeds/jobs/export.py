"""The list of jobs, each with where it stands."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Any, NamedTuple

from seeds.capabilities.builtin import read_answer
from seeds.core.metrics import Metrics
from seeds.core.relay.client import PAGE, Query, RelayClient
from seeds.core.relay.responses import RelayError
from seeds.errors import Fatal
from seeds.jobs.board import Standing
from seeds.jobs.states import Offer
from seeds.protocol.bodies import base_capability
from seeds.protocol.events import MAX_BACKDATING, InvalidEvent, Kind, check_id
from seeds.protocol.reading import result_output, task_input
from seeds.settings import Settings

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


def _row(standing: Standing, names: Mapping[str, Any], contents: Mapping[str, str]) -> JobRow:
    job_id, job, state, offer, _, reason, cost, _ = standing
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
            answer = read_answer(
                base_capability(offer.capability), given, result_output(contents[offer.result])
            )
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
