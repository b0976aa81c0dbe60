"""A page is read in pieces, which changes nothing about what it holds."""

import json
from contextlib import aclosing
from random import Random

import httpx
import pytest

from seeds.core.metrics import Metrics
from seeds.core.relay.client import Query, RelayClient
from seeds.core.relay.large_events import MAX_KEPT_BYTES
from seeds.core.relay.pages import PageReader
from seeds.settings.table import RelaySettings

pytestmark = pytest.mark.slow

LIKE_A_BOUNDARY = ['},{"id":', "},{", '"},{"kind":1', "}, {\n", "\\", "é\u2028"]


def event(date, content):
    return {"id": f"{date:064x}", "created_at": date, "tags": [["},{", "id"]], "content": content}


def chunks(body, rng):
    start = 0
    while start < len(body):
        end = start + rng.choice([1, 7, 4096, 65536, 300_000])
        yield body[start:end]
        start = end


def read(body, rng):
    reader = PageReader(1000)
    events = [found for chunk in chunks(body, rng) for found in reader.feed(chunk)]
    return events + reader.finish(), reader.dates


@pytest.mark.parametrize("seed", range(12))
def test_a_page_gives_the_same_events_however_it_is_spaced_and_cut(seed):
    rng = Random(seed)
    page = [event(n, "".join(rng.choices(LIKE_A_BOUNDARY, k=n % 300))) for n in range(1000)]
    style = [{"separators": (",", ":")}, {"ensure_ascii": False}, {"indent": 2}][seed % 3]
    assert read(json.dumps(page, **style).encode(), rng) == (page, list(range(1000)))


@pytest.mark.parametrize("before", [0, 1, 30, 200])
@pytest.mark.parametrize("after", [0, 200])
@pytest.mark.parametrize("excess", [-2000, 400_000])
def test_only_an_event_past_the_limit_is_skipped(before, after, excess):
    page = [event(n, "x" * 700) for n in range(before + 1 + after)]
    page[before] = event(before, "x" * (MAX_KEPT_BYTES + excess))
    events, dates = read(json.dumps(page).encode(), Random(before))
    assert dates == list(range(len(page)))
    assert [e["created_at"] for e in events] == [n for n in dates if excess < 0 or n != before]


async def test_events_are_sifted_as_they_arrive_and_still_count_toward_the_page():
    body = json.dumps([event(n, "x" * 700) for n in range(1000, 0, -1)]).encode()
    seen_at_once = []

    async def arriving():
        for start in range(0, len(body), 65536):
            yield body[start : start + 65536]

    def keep(events):
        seen_at_once.append(len(events))
        return [e for e in events if e["created_at"] % 500 == 0]

    transport = httpx.MockTransport(lambda _: httpx.Response(200, content=arriving()))
    client = RelayClient(RelaySettings(url="http://127.0.0.1:1"), Metrics(), transport)
    async with aclosing(client):
        page = await client.page(Query((0,), 0, 1000), 1000, keep=keep)
    assert ([e["created_at"] for e in page.rest], page.length, page.oldest) == (
        [1000, 500],
        1000,
        1,
    )
    assert max(seen_at_once) < 200
