"""Back-off and long waits, on trio's virtual clock with a relay that does as it is told."""

import json
from collections import Counter
from contextlib import asynccontextmanager
from itertools import pairwise

import httpx
import pytest
import trio

from seeds.app.wiring import Environment, open_node
from seeds.core.domain.policy import Service
from seeds.core.publishing.pacer import PublishBackoff
from seeds.core.relay.responses import RelayError
from seeds.protocol import work
from seeds.protocol.events import Cause
from seeds.settings import loading
from tests.simulation.world import UNPOLLED
from tests.support.agents import Actor

EPOCH = 1_800_000_000


class ScriptedRelay:
    """`faults` maps a path, or the kind of a POST, to a status or to an async function."""

    def __init__(self):
        self.log, self.faults, self.requests, self.offset = {}, {}, [], 0

    def now(self):
        return int(EPOCH + self.offset + trio.current_time())

    def post(self, event):
        self.log[event.id] = json.loads(event.to_wire())
        return event

    def join(self):
        actor = Actor(self, bits=0)
        return actor.join(at=self.now())

    def events(self, kind):
        return [event for event in self.log.values() if event["kind"] == kind]

    def times(self, name):
        return [time for time, other, _ in self.requests if other == name]

    def pauses(self, name):
        return [later - earlier for earlier, later in pairwise(self.times(name))]

    async def handle(self, request):
        event = json.loads(request.content) if request.method == "POST" else None
        name = event["kind"] if event else request.url.path
        self.requests.append((trio.current_time(), name, event))
        if trace := request.extensions.get("trace"):
            await trace("http11.receive_response_headers.started", {})
        await trio.lowlevel.checkpoint()
        fault = self.faults.get(name, self.faults.get("POST") if event else None)
        if fault:
            return await fault() if callable(fault) else httpx.Response(fault, json={})
        status, body = self._publish(event) if event else self._get(name, request.url.params)
        return httpx.Response(status, json=body)

    def _publish(self, event):
        if event["created_at"] > self.now() + 300:
            return 400, {"detail": "created_at too far in future"}
        if event["kind"] != 11:
            self.log[event["id"]] = event
        return 200, {"id": event["id"]}

    def _get(self, path, query):
        if path == "/health":
            return 200, {"events": len(self.log), "time": self.now()}
        if path == "/stats":
            return 200, {"by_kind": Counter(str(event["kind"]) for event in self.log.values())}
        if path == "/events":
            dates, kinds = (
                range(int(query["since"]), int(query["as_of"]) + 1),
                query["kinds"].split(","),
            )
            return 200, [
                e for e in self.log.values() if e["created_at"] in dates and str(e["kind"]) in kinds
            ]
        event = self.log.get(path.removeprefix("/events/"))
        return (200, event) if event else (404, {"detail": "not found"})


def stream_lasting(seconds):
    async def body():
        await trio.sleep(seconds)
        yield b": ping\n\n"

    async def respond():
        return httpx.Response(200, headers={"content-type": "text/event-stream"}, content=body())

    return respond


def answer_after(seconds, status):
    async def respond():
        await trio.sleep(seconds)
        return httpx.Response(status, json={})

    return respond


@pytest.fixture
def relay():
    return ScriptedRelay()


@asynccontextmanager
async def running(relay, folder):
    chosen = {"state_dir": str(folder), "requester.keepalive": False}
    loaded = loading.load(None, {}, {name: ("", value) for name, value in chosen.items()})
    environment = Environment(
        httpx.MockTransport(relay.handle), lambda: EPOCH + trio.current_time(), UNPOLLED.cadence
    )
    async with (
        open_node(lambda: loaded, list(Service), environment=environment) as node,
        trio.open_nursery() as nursery,
    ):
        nursery.start_soon(node.run)
        yield node
        nursery.cancel_scope.cancel()


def assert_doubling_with_jitter(pauses, first, longest):
    shares = [pause / min(first * 2**n, longest) for n, pause in enumerate(pauses)]
    assert first * 2 ** len(pauses) > 4 * longest
    assert all(0.699 <= share <= 1.02 for share in shares), pauses
    assert len({round(share, 6) for share in shares}) > len(shares) / 2


async def test_back_off_keeps_growing_while_streams_open_and_close(relay, tmp_path, autojump_clock):
    relay.faults["/stream"] = stream_lasting(0)
    async with running(relay, tmp_path):
        await trio.sleep(200)
        assert_doubling_with_jitter(relay.pauses("/stream"), 0.25, 30)

        relay.faults["/stream"] = stream_lasting(100)
        await trio.sleep(140)
    assert relay.pauses("/stream")[-1] == pytest.approx(100)


async def test_a_failing_relay_is_asked_less_and_less_often(relay, tmp_path, autojump_clock):
    relay.faults["/health"] = 502
    async with running(relay, tmp_path):
        await trio.sleep(100)
    assert_doubling_with_jitter(relay.pauses("/health"), 0.25, 10)
    assert {name for _, name, _ in relay.requests} == {"/health"}


async def test_reads_obey_retry_after_up_to_ten_minutes(relay, tmp_path, autojump_clock):
    asked = iter(["40", "86400", "nan", "1"])

    async def too_many():
        return httpx.Response(429, headers={"retry-after": next(asked, "600")})

    relay.faults["/health"] = too_many
    async with running(relay, tmp_path):
        await trio.sleep(700)
    assert relay.pauses("/health")[:3] == pytest.approx([40, 600, 0.85], abs=0.151)


async def test_429s_slow_the_key_to_a_request_a_minute(relay, tmp_path, autojump_clock):
    async with running(relay, tmp_path) as node:
        await trio.sleep(5)
        relay.faults["POST"], relay.requests = answer_after(0.01, 429), []
        for _ in range(10):
            relay.join()
        await trio.sleep(400)
        issuer = node.publishers[Service.REQUESTER].signer.id
        times = [time for time, _, event in relay.requests if event and event["agent_id"] == issuer]
        assert_doubling_with_jitter([b - a - 0.01 for a, b in pairwise(times)], 2, 61)
        assert "the requester cannot publish: rate_limited" in node.problems()

        relay.faults.clear()
        await trio.sleep(80)
        assert (len(relay.events(50)), node.problems()) == (10, [])


async def test_a_slow_success_does_not_hide_a_later_failure(autojump_clock):
    backoff = PublishBackoff(lambda: None)
    backoff.failed("a task", RelayError(Cause.UNAVAILABLE, "the network is frozen"))
    backoff.succeeded()
    assert backoff.problem() == "cannot publish: unavailable"
    await trio.sleep_until(backoff.resume_at)
    backoff.succeeded()
    assert backoff.problem() is None


async def test_a_post_with_no_answer_is_resent_until_it_is_stale(relay, tmp_path, autojump_clock):
    relay.faults[50] = trio.sleep_forever
    relay.join()
    async with running(relay, tmp_path):
        await trio.sleep(700)
        relay.faults.clear()
        await trio.sleep(30)
    sent = [(time, event["id"]) for time, kind, event in relay.requests if kind == 50]
    first = [time for time, event_id in sent if event_id == sent[0][1]]
    assert 10 < first[1] - first[0] < 10.5
    assert 570 < first[-1] < 600
    assert sent[len(first)][0] >= first[-1] + 10 + 30  # the last try was given time to land
    assert [task["id"] for task in relay.events(50)] == [sent[len(first)][1]]


async def test_we_are_ready_again_soon_after_a_freeze_with_nothing_left_to_send(
    relay, tmp_path, autojump_clock
):
    async with running(relay, tmp_path) as node:
        await trio.sleep(5)
        relay.faults["POST"] = 503
        newcomer = relay.join()
        await trio.sleep(5)
        assert node.problems() == ["the requester cannot publish: unavailable"]
        newcomer.declare("something.else", at=relay.now())
        await trio.sleep(20)
        relay.faults.clear()
        await trio.sleep(45)
        assert (node.problems(), relay.events(50)) == ([], [])


@pytest.mark.parametrize("step", [-3600, 3600])
async def test_a_step_in_the_relays_clock_stalls_nothing(relay, tmp_path, autojump_clock, step):
    relay.faults[50] = 500
    relay.join()
    async with running(relay, tmp_path) as node:
        await trio.sleep(5)
        relay.faults.clear()
        relay.offset = step
        await trio.sleep(2)
        relay.join()
        await trio.sleep(180)
        assert (len(relay.events(50)), node.problems()) == (2, [])


async def test_hard_proof_of_work_stalls_neither_the_verifier_nor_the_exit(
    relay, tmp_path, monkeypatch
):
    async def demand_more():
        detail = "PoW: pow_below_minimum (declared 12, min 24)"
        return httpx.Response(400, json={"detail": detail})

    def search_without_luck(draft, agent_id, created_at, bits):
        if bits == 24:
            mining.set()
        return search(draft, agent_id, created_at, 200 if bits == 24 else bits)

    search, mining = work.search, trio.Event()
    monkeypatch.setattr(work, "search", search_without_luck)
    relay.faults[50] = demand_more
    relay.join()
    with trio.fail_after(60):
        async with running(relay, tmp_path):
            await mining.wait()
            task = Actor(relay, bits=0).request(at=relay.now())
            Actor(relay).result(task.id, "hello everyone", at=relay.now())
            while not relay.events(54):
                await trio.sleep(0.01)
    assert len(relay.times(50)) == 1
