"""Read-only HTTP endpoints. They share the services' loop, so an answer proves that it turns.

Sharing it must cost the payments nothing, whatever a client does:

- A failure ends its own connection and no other.
- Connections are few. When all are taken, the one that has kept us waiting longest gives way.
- Work is done in turns, with rests between them that leave the loop most of its time.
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
from typing import Any
from urllib.parse import unquote

import h11
import trio
from attrs import Factory, asdict, define, frozen
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from seeds.errors import SetupError
from seeds.monitoring.logs import described, log
from seeds.monitoring.status import Status

MAX_CONNECTIONS = 32
MAX_HEAD_BYTES = 16 << 10
PATIENCE = 5.0
"""For a whole request to arrive, and again for its answer to be taken."""
LOOP_SHARE = 0.2
_PATIENCE_WHEN_FULL = 0.05
_ACCEPTS_PER_SECOND = 250
_BURST = 0.5  # so that a few requests after a quiet spell need no rest
_LONGEST_REST = 5.0  # a process that was suspended in mid-turn has not worked all that time
_SOCKET_COST = 0.0002  # a turn's reads and writes, which happen outside it
_LAST_READS = 16
_LARGEST_JSON_NUMBER = 10**300


def listen(address: str) -> socket.socket:
    """Bound before anything else starts, so that a busy port is one clear line."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, int(port)), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
    except TypeError:  # how `bind` refuses a name that it cannot encode
        cause = "not a host name"
    raise SetupError(f"cannot listen on {address}: {cause}; choose another --listen")


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def as_json(status: Status) -> dict[str, Any]:
    def bounded(_owner: object, _field: object, value: object) -> object:
        if type(value) is not int:
            return value
        return max(-_LARGEST_JSON_NUMBER, min(value, _LARGEST_JSON_NUMBER))

    return asdict(status, value_serializer=bounded)


async def serve(
    listener: socket.socket,
    registry: CollectorRegistry,
    status: Callable[[], Status],
    problems: Callable[[], list[str]],
    explain: Callable[[str], Mapping[str, object] | None],
) -> None:
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    room = MAX_CONNECTIONS if descriptors < 0 else min(MAX_CONNECTIONS, descriptors // 8)
    server = _Server(_Pages(registry, status, problems, explain), room)
    await server.run(trio.SocketListener(trio.socket.from_stdlib_socket(listener)))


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
class _Pages:
    """What each path answers."""

    registry: CollectorRegistry
    status: Callable[[], Status]
    problems: Callable[[], list[str]]
    explain: Callable[[str], Mapping[str, object] | None]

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
                return _Reply(200, encode(self.registry), content_type)
            case "/healthz":
                return _Reply(200, b"ok\n")
            case "/readyz":
                found = self.problems()
                text = "\n".join(found or ["ready"]) + "\n"
                return _Reply(503 if found else 200, text.encode(errors="backslashreplace"))
            case "/status":
                return _json(as_json(self.status()))
            case _:
                story = self.explain(path.removeprefix("/explain/").lower())
                return _refusal(404) if story is None else _json(story)


class _Turns:
    """Holds the work that it is told of to `LOOP_SHARE` of the time, first come, first served."""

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
    """Infinite while it is the client who waits for us."""
    scope: trio.CancelScope = Factory(trio.CancelScope)

    def start_waiting(self) -> None:
        self.awaited_since = trio.current_time()
        self.scope.deadline = self.awaited_since + PATIENCE

    def stop_waiting(self) -> None:
        self.awaited_since = self.scope.deadline = math.inf


class _Server:
    """HTTP/1.1 for requests without a body, on at most `room` connections."""

    def __init__(self, pages: _Pages, room: int) -> None:
        self._pages = pages
        self._room = room
        self._turns = _Turns()
        self._clients: set[_Client] = set()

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
                # Not a turn: busy clients would then keep new ones from ever joining the line.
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
        """Answers one request, and says whether another may follow."""
        client.start_waiting()
        request = await self._read(client, http)
        if request is None:
            return False
        client.stop_waiting()
        await self._turns.wait()
        with self._turns.working():
            if isinstance(request, h11.RemoteProtocolError):
                data = _encode(http, _refusal(request.error_status_hint), with_body=True, last=True)
            else:
                # A busy client must queue again when others may be waiting for its place.
                last = http.their_state is h11.SEND_BODY or len(self._clients) >= self._room
                reply = self._pages.answer(request)
                data = _encode(http, reply, with_body=request.method != b"HEAD", last=last)
        client.start_waiting()
        await client.stream.send_all(data)
        return http.our_state is http.their_state is h11.DONE

    async def _read(
        self, client: _Client, http: h11.Connection
    ) -> h11.Request | h11.RemoteProtocolError | None:
        # A pipelined request may be here already.
        data = None if http.trailing_data[0] else await client.stream.receive_some(MAX_HEAD_BYTES)
        while True:
            with self._turns.working():
                if data is not None:
                    http.receive_data(data)
                try:
                    event = http.next_event()
                except h11.RemoteProtocolError as error:
                    return error
                if isinstance(event, h11.Request):
                    with suppress(h11.RemoteProtocolError):
                        http.next_event()  # its end, unless it has a body, which we leave unread
                    return event
            if event is not h11.NEED_DATA:
                return None
            await self._turns.wait()
            data = await client.stream.receive_some(MAX_HEAD_BYTES)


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
