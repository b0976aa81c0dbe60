"""A relay in memory, on trio's clock, as an httpx transport. It opens no socket.

What may be published is decided by the relay package's own validators and rate limiter.
`test_contract.py` holds the rest to the real relay's behaviour.
"""

import json
from collections import Counter

import httpx
import trio
from anp2_relay import pow as proof
from anp2_relay import server
from anp2_relay.events import Event
from pydantic import ValidationError

_BACKLOG = 256


class Refusal(Exception):
    def __init__(self, status, detail):
        super().__init__(status, detail)
        self.status, self.detail = status, detail


def tag_values(event, name):
    return [tag[1] for tag in event.tags if len(tag) > 1 and tag[0] == name]


class Feed(httpx.AsyncByteStream):
    """One reader of /stream. A deaf one gets only pings, as one that has fallen behind does."""

    def __init__(self, relay):
        self._relay = relay
        self._inlet, self._outlet = trio.open_memory_channel(_BACKLOG)
        self.deaf = False
        relay.feeds.append(self)

    def offer(self, event):
        try:
            if not self.deaf:
                self._inlet.send_nowait(f"data: {event.model_dump_json()}\n\n".encode())
        except trio.WouldBlock:
            self.deaf = True

    def hang_up(self):
        self._inlet.close()
        if self in self._relay.feeds:
            self._relay.feeds.remove(self)

    async def __aiter__(self):
        yield b": connected\n\n"
        while True:
            frame = b": ping\n\n"
            try:
                with trio.move_on_after(self._relay.ping_every):
                    frame = await self._outlet.receive()
            except trio.EndOfChannel:
                return
            yield frame

    async def aclose(self):
        self.hang_up()


class FakeRelay(httpx.AsyncBaseTransport):
    def __init__(self, epoch, *, bits=server.PIP_002_MIN_BITS, ping_every=15, latency=lambda: 0):
        self._origin = epoch - trio.current_time()
        self.bits, self.ping_every, self._latency = bits, ping_every, latency
        self.log = {}
        self.in_every_backup = set()
        """Lists the ids of a rotation's orders. Losing them needs an operator, who is not here."""
        self.feeds = []
        self.listeners = []
        self.troubles = Counter()
        """How many faults of each sort are under way: down, frozen, crowded, no_stream."""
        self.on_post = []
        """Each is awaited once, after a request's event is stored and before it is answered."""
        window = server.RATE_LIMIT_WINDOW_SEC
        self._by_key = server._RateLimiter(window, server.RATE_LIMIT_MAX_EVENTS)
        self._by_address = server._RateLimiter(window, server.RATE_LIMIT_MAX_PER_IP)

    def now(self):
        return self._origin + trio.current_time()

    def step(self, seconds):
        self._origin += seconds

    def hang_up(self):
        for feed in list(self.feeds):
            feed.hang_up()

    def publish(self, wire, address):
        try:
            event = Event.model_validate_json(wire)
        except ValidationError:
            raise Refusal(422, "not an event") from None
        if self.troubles["frozen"]:
            raise Refusal(503, "network frozen by sovereign_act")
        if defect := self._defect(event):
            raise Refusal(400, defect)
        now = int(self.now())
        if self.troubles["crowded"] or not self._by_address.allow(address, now):
            raise _too_many(self._by_address, "IP")
        if not self._by_key.allow(event.agent_id, now):
            raise _too_many(self._by_key, "agent_id")
        if event.kind != 11 and event.id not in self.log:
            self.log[event.id] = event
            for feed in self.feeds:
                feed.offer(event)
            for listener in self.listeners:
                listener(event)
        return event

    async def handle_async_request(self, request):
        # Sent before it arrives, so two requests can pass each other on the way.
        if trace := request.extensions.get("trace"):
            await trace("http11.receive_response_headers.started", {})
        await self._travel()
        if self.troubles["down"]:
            raise httpx.ConnectError("the relay is down")
        try:
            if request.url.path == "/stream":
                return self._stream()
            if request.method == "POST":
                event = self.publish(await request.aread(), "the services")
                if event.kind != 11 and self.on_post:
                    await self.on_post.pop()()
                status, body = 200, {"id": event.id, "accepted": True}
            else:
                status, body = 200, self._get(request.url.path, request.url.params)
        except Refusal as refusal:
            status, body = refusal.status, {"detail": refusal.detail}
        await self._travel()
        return httpx.Response(status, content=json.dumps(body))

    async def _travel(self):
        await trio.sleep(self._latency())

    def _defect(self, event):
        if defect := server._validate_event_shape(event, int(self.now())) or event.is_valid()[1]:
            return defect
        if event.kind in proof.PIP_002_MANDATORY_KINDS:
            signed = (event.agent_id, event.created_at, event.kind, event.tags, event.content)
            _, lack = proof.validate_event_pow(
                event.id, *signed, min_bits=self.bits, mandatory=True
            )
            return lack and f"PoW: {lack}"
        if event.kind == 9:
            target = self.log.get(tag_values(event, "e")[0])
            if target is None:
                return "revoke target event not found"
            if target.agent_id != event.agent_id:
                return "kind 9 can only revoke your own events"
        return None

    def _stream(self):
        if self.troubles["no_stream"]:
            raise Refusal(503, "stream subscriber limit reached; retry shortly")
        return httpx.Response(200, headers={"content-type": "text/event-stream"}, stream=Feed(self))

    def _get(self, path, params):
        events = self.log.values()
        if path == "/health":
            return {"status": "ok", "events": len(events), "time": int(self.now())}
        if path == "/stats":
            by_kind = Counter(str(event.kind) for event in events)
            return {"total_events": len(events), "by_kind": by_kind}
        if path == "/trust_graph":
            return {"agents": []}  # no simulated flagger is ever voted for
        if path == "/events":
            return self._page(params)
        event = self.log.get(path.removeprefix("/events/"))
        if event is None:
            raise Refusal(404, "event not found")
        revocations = (e for e in events if e.kind == 9 and e.agent_id == event.agent_id)
        if event.kind != 9 and any(event.id in tag_values(e, "e") for e in revocations):
            raise Refusal(410, "event revoked by author")
        return event.model_dump()

    def _page(self, params):
        """Only the `as_of` view, which is the one that the services read."""
        kinds = {int(kind) for kind in params["kinds"].split(",")}
        since, until = int(params.get("since", 0)), int(params["as_of"])
        authors, topic, limit = params.get("authors"), params.get("t"), int(params["limit"])
        if not 1 <= limit <= 1000:
            raise Refusal(422, "limit is out of range")
        found = [
            event
            for event in self.log.values()
            if event.kind in kinds
            and since <= event.created_at <= until
            and (not authors or event.agent_id in authors.split(","))
            and (not topic or topic in tag_values(event, "t"))
        ]
        found.sort(key=lambda event: -event.created_at)
        return [event.model_dump() for event in found[:limit]]


def _too_many(limiter, per):
    return Refusal(429, f"rate limit exceeded ({limiter.max}/{limiter.window}s per {per})")
