"""The same scenarios against the fake relay and the real one, so that the fake stays true."""

import json
import time
from contextlib import asynccontextmanager

import httpx
import pytest
import trio
from attrs import evolve

from tests.simulation.fake_relay import FakeRelay
from tests.support.agents import Actor
from tests.support.relay import Relay

DAY = 86400


@pytest.fixture(scope="module")
def real_relay(tmp_path_factory):
    """With stock limits. The scenarios share it, and together stay under the address's limit."""
    with Relay(tmp_path_factory.mktemp("relay")) as relay:
        yield relay


@pytest.fixture(params=["fake", "real"])
def connect(request, real_relay):
    @asynccontextmanager
    async def connect():
        transport = FakeRelay(time.time()) if request.param == "fake" else None
        options = {"base_url": real_relay.url, "trust_env": False, "timeout": 60}
        async with httpx.AsyncClient(transport=transport, **options) as http:
            yield http

    return connect


async def post(http, event):
    headers = {"content-type": "application/json"}
    return await http.post("/events", content=event.to_wire(), headers=headers)


async def get(http, path, **params):
    return (await http.get(path, params=params)).raise_for_status().json()


async def test_what_is_refused_and_why(connect):
    actor, now = Actor(), time.time()
    good, other = actor.sign(2, "hello"), Actor().sign(2, "another's")
    cases = [
        (other, 200, other.id),
        (actor.sign(2, "old", at=now - 7 * DAY + 120), 200, "accepted"),
        (actor.sign(2, "early", at=now + 299), 200, "accepted"),
        (actor.sign(2, "too old", at=now - 7 * DAY - 5), 400, "too far in past"),
        (actor.sign(2, "too early", at=now + 420), 400, "too far in future"),
        (actor.sign(2, "x" * 65537), 400, "content exceeds"),
        (actor.sign(2, "", [("t", "x")] * 33), 400, "too many tags"),
        (evolve(good, content="changed"), 400, "id mismatch"),
        (evolve(good, sig=other.sig), 400, "bad signature"),
        (evolve(good, id="short"), 422, "detail"),
        (actor.revoke(other.id), 400, "only revoke your own"),
        (actor.revoke(good.id), 400, "target event not found"),
        (actor.profile(), 200, "accepted"),
        (Actor(bits=0).profile(), 400, "PoW: "),
        (Actor(bits=4).request(), 400, "PoW: pow_below_minimum (declared 4, min 12)"),
    ]
    async with connect() as http:
        for event, status, words in cases:
            response = await post(http, event)
            assert (response.status_code, words in response.text) == (status, True), response.text


async def test_a_repeat_counts_once_a_beat_never_and_a_revoked_event_still(connect):
    actor = Actor()
    result = actor.sign(52, "{}")
    async with connect() as http:
        health, stats = await get(http, "/health"), await get(http, "/stats")
        for event in (result, result, actor.sign(11, "{}"), actor.revoke(result.id)):
            assert (await post(http, event)).json() == {"id": event.id, "accepted": True}
        later, by_kind = await get(http, "/health"), (await get(http, "/stats"))["by_kind"]
    assert later["events"] == health["events"] + 2
    assert type(later["time"]) is int and later["time"] == pytest.approx(time.time(), abs=60)
    grown = {kind: count - stats["by_kind"].get(kind, 0) for kind, count in by_kind.items()}
    assert {kind: count for kind, count in grown.items() if count} == {"52": 1, "9": 1}


async def test_a_key_has_sixty_slots_and_repeats_and_beats_use_them(connect):
    actor = Actor()
    async with connect() as http:
        for event in [actor.sign(2, "again"), actor.sign(11, "{}")] * 30:
            assert (await post(http, event)).status_code == 200
        refused = await post(http, actor.sign(2, "one more"))
        assert (await post(http, Actor().sign(2, "another key"))).status_code == 200
    assert refused.status_code == 429
    assert refused.json() == {"detail": "rate limit exceeded (60/60s per agent_id)"}
    assert "retry-after" not in refused.headers


async def test_the_fake_frees_a_slot_after_61_whole_seconds(autojump_clock):
    event = Actor().sign(2, "again", at=1000)
    async with httpx.AsyncClient(transport=FakeRelay(1000), base_url="http://127.0.0.1") as http:
        for _ in range(60):
            await post(http, event)
        await trio.sleep(60.9)
        assert (await post(http, event)).status_code == 429
        await trio.sleep(0.2)
        assert (await post(http, event)).status_code == 200


async def test_pages_are_newest_first_with_inclusive_bounds_and_hide_nothing(connect):
    actor, now = Actor(), int(time.time())
    events = [actor.sign(52, str(n), [("t", f"parity{n % 2}")], now - 10 + n) for n in range(5)]
    others = [actor.revoke(events[2].id), Actor().sign(52, "another's", at=now - 8)]
    async with connect() as http:
        for event in [*events[3:], *events[:3], *others]:
            await post(http, event)

        async def page(**params):
            params = {"kinds": "52,53", "authors": actor.id, "as_of": now, "limit": 9} | params
            return [int(event["content"]) for event in await get(http, "/events", **params)]

        assert await page() == [4, 3, 2, 1, 0]
        assert await page(limit=2) == [4, 3]
        assert await page(since=now - 9, as_of=now - 7) == [3, 2, 1]
        assert await page(t="parity1") == [3, 1]
        assert await page(kinds="53") == []
        too_long = await http.get("/events", params={"kinds": 52, "as_of": now, "limit": 1001})
        assert too_long.status_code == 422


async def test_a_lookup_tells_held_from_revoked_and_unknown(connect):
    actor = Actor()
    held, revoked, unknown = (actor.sign(2, text) for text in "abc")
    async with connect() as http:
        for event in (held, revoked, actor.revoke(revoked.id)):
            await post(http, event)
        assert await get(http, f"/events/{held.id}") == json.loads(held.to_wire())
        for event, status in ((revoked, 410), (unknown, 404)):
            response = await http.get(f"/events/{event.id}")
            assert (response.status_code, list(response.json())) == (status, ["detail"])


async def test_the_stream_brings_each_new_event_once_and_no_beat_or_history(connect):
    actor = Actor()
    first, last = actor.sign(2, "line\u2028separator"), actor.sign(2, "last")
    async with connect() as http:
        await post(http, actor.sign(2, "history"))
        async with http.stream("GET", "/stream") as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            for event in (first, first, actor.sign(11, "{}"), last):
                await post(http, event)
            text = ""
            with trio.fail_after(60), trio.CancelScope() as reading:
                async for chunk in response.aiter_text():
                    text += chunk
                    if last.id in text and text.endswith("\n\n"):
                        reading.cancel()
    opening, *frames = (frame for frame in text.split("\n\n") if frame not in ("", ": ping"))
    assert opening == ": connected"
    assert "\u2028" in frames[0]
    received = [json.loads(frame.removeprefix("data: ")) for frame in frames]
    assert received == [json.loads(event.to_wire()) for event in (first, last)]
