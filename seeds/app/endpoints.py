"""Serve the read-only HTTP endpoints.

They run on the services' event loop, so an answer proves that the loop is not stuck. Three rules
keep any client from slowing the payments:

- A failure ends its own connection and no other.
- Connections are capped. At the cap, the one that has kept us waiting longest is closed.
- Requests are served one at a time, with pauses that leave the loop most of its time.
"""

import json
import math
import re
import resource
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import formatdate
from http import HTTPStatus
from urllib.parse import unquote

import h11
import trio
from attrs import Factory, asdict, define, frozen
from prometheus_client import Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from seeds.app.status import Status
from seeds.core.logs import described, log
from seeds.core.metrics import NAMESPACE
from seeds.errors import Fatal, SetupError

MAX_CONNECTIONS = 32
MAX_HEAD_BYTES = 16 << 10
PATIENCE = 5.0
"""A client has this many seconds to send a request, and as many again to read the answer."""
LOOP_SHARE = 0.2
_PATIENCE_WHEN_FULL = 0.05
_ACCEPTS_PER_SECOND = 250
_BURST = 0.5  # A few requests after a quiet spell need no pause.
_LONGEST_REST = 5.0  # A process that was suspended during a request has not worked all along.
_SOCKET_COST = 0.0002  # This stands for a request's reads and writes, which are not timed.
_LAST_READS = 16
_LARGEST_NUMBER = 10**300  # A stranger's reward can be too large for a float, or for JSON.


def listen(address: str) -> socket.socket:
    """Bind the address. An empty host and `[::]` accept both IPv4 and IPv6, where both exist."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]")
    is_dual = host in ("", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if is_dual or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, int(port)), family=family, dualstack_ipv6=is_dual)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        # A busy port may be freed, and an address or a name may appear once the network is up.
        failure = SetupError if isinstance(error, PermissionError) else Fatal
    except TypeError:  # This is how `bind` refuses a name that it cannot encode.
        cause, failure = "not a host name", SetupError
    raise failure(f"cannot listen on {address}: {cause}; choose another --listen")


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _bounded(_owner: object, _field: object, value: object) -> object:
    return max(-_LARGEST_NUMBER, min(value, _LARGEST_NUMBER)) if type(value) is int else value


async def serve(listener: socket.socket, pages: "Pages") -> None:
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    room = MAX_CONNECTIONS if descriptors < 0 else min(MAX_CONNECTIONS, descriptors // 8)
    await _Server(pages, room).run(trio.SocketListener(trio.socket.from_stdlib_socket(listener)))


@frozen
class _Reply:
    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


def _refusal(status: int) -> _Reply:
    return _Reply(status, HTTPStatus(status).phrase.encode())


def _json(fields: Mapping[str, object]) -> _Reply:
    body = json.dumps(dict(fields), allow_nan=False, separators=(",", ":"))
    return _Reply(200, body.encode(), "application/json")


@frozen
class Pages(Collector):
    """Builds the HTTP response for each endpoint, such as `/metrics` or `/status`."""

    counters: Collector
    status: Callable[[], Status]
    problems: Callable[[], list[str]]
    explain: Callable[[str], Mapping[str, object] | None]

    def collect(self) -> Iterator[Metric]:
        """Yield what `/metrics` shows: the counters, and then the gauges of the present status."""
        yield from self.counters.collect()
        families: dict[str, Metric] = {}
        for gauge, labels, value in self.status().gauges():
            name = f"{NAMESPACE}_{gauge.name}"
            number = math.inf * (1 if value > 0 else -1) if abs(value) > _LARGEST_NUMBER else value
            family = families.setdefault(name, Metric(name, gauge.text, "gauge"))
            family.add_sample(name, dict(labels), number)
        yield from families.values()

    def answer(self, request: h11.Request) -> _Reply:
        path = unquote(request.target.partition(b"?")[0]).rstrip("/")
        if not re.fullmatch(r"/(metrics|healthz|readyz|status|explain/[0-9a-fA-F]{64})", path):
            return _refusal(404)
        if request.method not in (b"GET", b"HEAD"):
            return _refusal(405)
        accept = b",".join(value for name, value in request.headers if name == b"accept")
        try:
            return self._page(path, accept.decode("latin-1"))
        except Exception as error:
            log.error("a page failed", path=path, **described(error))
            return _refusal(500)

    def _page(self, path: str, accept: str) -> _Reply:
        match path:
            case "/metrics":
                encode, content_type = choose_encoder(accept)
                return _Reply(200, encode(self), content_type)
            case "/healthz":
                return _Reply(200, b"ok\n")
            case "/readyz":
                found = self.problems()
                text = "\n".join(found or ["ready"]) + "\n"
                return _Reply(503 if found else 200, text.encode(errors="backslashreplace"))
            case "/status":
                return _json(asdict(self.status(), value_serializer=_bounded))
            case _:
                explanation = self.explain(path.removeprefix("/explain/").lower())
                return _refusal(404) if explanation is None else _json(explanation)


class _Throttle:
    """Limit the work on requests to `LOOP_SHARE` of the time, in order of arrival."""

    def __init__(self) -> None:
        self._line = trio.Lock()
        self._rested_at = -math.inf

    async def wait(self) -> None:
        async with self._line:
            await trio.sleep_until(self._rested_at)

    @contextmanager
    def working(self) -> Iterator[None]:
        started = trio.current_time()
        try:
            yield
        finally:
            now = trio.current_time()
            earned = (now - started + _SOCKET_COST) / LOOP_SHARE
            rested_at = max(self._rested_at, started - _BURST) + earned
            self._rested_at = min(rested_at, now + _LONGEST_REST)


@define(eq=False)
class _Client:
    stream: trio.SocketStream
    awaited_since: float
    """Says when we began to wait for the client. It is infinite while the client waits for us."""
    scope: trio.CancelScope = Factory(trio.CancelScope)

    def start_waiting(self) -> None:
        self.awaited_since = trio.current_time()
        self.scope.deadline = self.awaited_since + PATIENCE

    def stop_waiting(self) -> None:
        self.awaited_since = self.scope.deadline = math.inf


@frozen
class _Server:
    """Serves HTTP/1.1 requests that have no body, on at most `room` connections."""

    _pages: Pages
    _room: int
    _throttle: _Throttle = Factory(_Throttle)
    _clients: set[_Client] = Factory(set)

    async def run(self, listener: trio.SocketListener) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                try:
                    stream = await listener.accept()
                except OSError as error:
                    log.warning("cannot accept a connection", error=error.strerror)
                    await trio.sleep(1)
                    continue
                try:
                    await self._make_room()
                except BaseException:
                    stream.socket.close()
                    raise
                client = _Client(stream, trio.current_time())
                self._clients.add(client)
                nursery.start_soon(self._attend, client)
                # Accepting bypasses the throttle, or busy clients would keep new ones out.
                await trio.sleep(1 / _ACCEPTS_PER_SECOND)

    async def _make_room(self) -> None:
        while len(self._clients) >= self._room:
            slowest = min(self._clients, key=lambda client: client.awaited_since)
            if trio.current_time() - slowest.awaited_since >= _PATIENCE_WHEN_FULL:
                self._clients.remove(slowest)
                slowest.scope.cancel()
            else:
                await trio.sleep(_PATIENCE_WHEN_FULL / 5)

    async def _attend(self, client: _Client) -> None:
        http = h11.Connection(h11.SERVER, MAX_HEAD_BYTES)
        try:
            with client.scope, suppress(trio.BrokenResourceError):
                while await self._exchange(client, http):
                    http.start_next_cycle()
                # Closing on unread bytes resets the connection, and the answer may be lost.
                await client.stream.send_eof()
                for _ in range(_LAST_READS):
                    if not await client.stream.receive_some():
                        break
        except Exception as error:
            log.warning("a connection to the endpoints failed", **described(error))
        finally:
            self._clients.discard(client)
            client.stream.socket.close()

    async def _exchange(self, client: _Client, http: h11.Connection) -> bool:
        """Answer one request, and return whether another may follow on this connection."""
        client.start_waiting()
        request = await self._read(client, http)
        if request is None:
            return False
        client.stop_waiting()
        await self._throttle.wait()
        with self._throttle.working():
            if isinstance(request, h11.RemoteProtocolError):
                data = _encode(http, _refusal(request.error_status_hint), with_body=True, last=True)
            else:
                # We read neither a body nor a pipelined request, so either ends the connection.
                has_more = http.their_state is h11.SEND_BODY or bool(http.trailing_data[0])
                last = has_more or len(self._clients) >= self._room
                reply = self._pages.answer(request)
                data = _encode(http, reply, with_body=request.method != b"HEAD", last=last)
        client.start_waiting()
        await client.stream.send_all(data)
        return http.our_state is http.their_state is h11.DONE

    async def _read(
        self, client: _Client, http: h11.Connection
    ) -> h11.Request | h11.RemoteProtocolError | None:
        while True:
            data = await client.stream.receive_some(MAX_HEAD_BYTES)
            with self._throttle.working():
                http.receive_data(data)
                try:
                    event = http.next_event()
                except h11.RemoteProtocolError as error:
                    return error
                if isinstance(event, h11.Request):
                    with suppress(h11.RemoteProtocolError):
                        http.next_event()  # This reads the end of a request that has no body.
                    return event
            if event is not h11.NEED_DATA:
                return None
            await self._throttle.wait()


def _encode(http: h11.Connection, reply: _Reply, *, with_body: bool, last: bool) -> bytes:
    headers = [
        ("content-type", reply.content_type),
        ("content-length", str(len(reply.body))),
        ("date", formatdate(usegmt=True)),
        *([("allow", "GET, HEAD")] if reply.status == 405 else []),
        *([("connection", "close")] if last else []),
    ]
    reason = HTTPStatus(reply.status).phrase
    head = h11.Response(status_code=reply.status, headers=headers, reason=reason)
    events = [head, *([h11.Data(reply.body)] if with_body else []), h11.EndOfMessage()]
    return b"".join(http.send(event) or b"" for event in events)
