"""Calls the relay's HTTP API in bounded memory. Every failure becomes a `RelayError`.

Each read has a query string of its own, so that a cache on the way has no answer to give.
"""

import math
import os
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from typing import Any, ParamSpec, Self, TypeVar, cast

import httpx
import trio
from attrs import frozen

from seeds.core.metrics import Metrics
from seeds.core.relay.connection import open_client, request_failure
from seeds.core.relay.large_events import EventReader
from seeds.core.relay.pages import FrameReader, PageReader
from seeds.core.relay.responses import (
    MAX_RESPONSE_BYTES,
    Dropped,
    RelayError,
    Response,
    not_a_relay,
    read_answer,
    refusal,
)
from seeds.core.store.events import Stub
from seeds.protocol.events import Cause, Defect, Event, Operation, load_json
from seeds.settings.table import RelaySettings
from seeds.settings.values import without_password

TIMEOUT = 10
PAGE = 1000
TIME_TO_LEAVE = 0.002
"""Gives the seconds to pause after starting a request, so that it is sent before other work.

Sending takes many turns of the event loop, and busy work between them would hold the request back.
"""
CACHE_FIX = "Turn off caching for the relay's routes in the proxy."
_TAKE_EVERY_BYTES = 2 << 20
_PAGE_SILENCE = httpx.Timeout(TIMEOUT, read=60)
_PAGE_TIMEOUT = 900  # This leaves time for a page of large events, and ends a slow drip.
_STREAM_SILENCE = httpx.Timeout(TIMEOUT, read=45)  # This is three missed pings.
_SLOWEST_LOOKUP = 100_000  # A large event gets one more second for each this many bytes.
_EVENT_STREAM = "text/event-stream"

P = ParamSpec("P")
T = TypeVar("T")


@frozen
class Health:
    events: int
    time: int


@frozen
class Query:
    """Selects events from the history. Both bounds are inclusive, and in whole seconds."""

    kinds: Sequence[int]
    since: int
    until: int
    authors: Sequence[str] = ()
    topic: str = ""

    def as_params(self) -> dict[str, object]:
        params = {"kinds": ",".join(map(str, self.kinds)), "since": self.since, "as_of": self.until}
        params |= {"authors": ",".join(self.authors), "t": self.topic}
        return {name: value for name, value in params.items() if value != ""}


@frozen
class Page:
    rest: list[Any]
    """Holds the unverified events that were kept, and were not given to `take`."""
    length: int
    oldest: int


def _twice_if_dropped(read: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    """Wrap `read` so that it tries once more if its connection breaks.

    A kept-alive connection breaks after the relay has answered with a 500.
    """

    async def retrying(*args: P.args, **kwargs: P.kwargs) -> T:
        with suppress(Dropped):
            return await read(*args, **kwargs)
        return await read(*args, **kwargs)

    return retrying


class RelayClient:
    def __init__(
        self,
        settings: RelaySettings,
        metrics: Metrics,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self.url = without_password(settings.url)
        self.metrics = metrics
        self._http = open_client(settings, os.environ, transport)

    async def aclose(self) -> None:
        with trio.CancelScope(shield=True):
            await self._http.aclose()

    async def health(self) -> Health:
        fields = await self.get_json("health")
        if type(fields.get("events")) is not int or type(fields.get("time")) is not int:
            raise self._failure(Operation.POLL, not_a_relay("health"))
        return Health(fields["events"], fields["time"])

    async def counts(self) -> Mapping[str, int]:
        counts = (await self.get_json("stats")).get("by_kind")
        if not isinstance(counts, dict) or any(type(n) is not int for n in counts.values()):
            raise self._failure(Operation.POLL, not_a_relay("stats"))
        return counts

    async def trust_scores(self) -> Mapping[str, float]:
        try:
            agents = (await self.get_json("trust_graph"))["agents"]
            return {entry["agent_id"]: float(entry["weighted_score"]) for entry in agents}
        except (KeyError, TypeError, ValueError):
            raise self._failure(Operation.POLL, not_a_relay("trust_graph")) from None

    @_twice_if_dropped
    async def page(
        self,
        query: Query,
        limit: int,
        take: Callable[[list[Any]], Awaitable[None]] | None = None,
        keep: Callable[[list[Any]], list[Any]] = list,
    ) -> Page:
        """Fetch one page of events, newest first and with the hidden ones.

        `keep` filters the events as they arrive. A long page is given to `take` in pieces, so that
        it never fills memory.

        Events that were given to `take` are not in the returned page's `rest`.
        """
        reader, rest, taken_up_to = PageReader(limit), [], 0
        options = _uncached(**query.as_params(), limit=limit)
        request = self._open(Operation.HISTORY, "GET", "events", timeout=_PAGE_SILENCE, **options)
        with self._trying(Operation.HISTORY, _PAGE_TIMEOUT):
            async with request as response, _body(response) as chunks:
                async for chunk in chunks:
                    rest += keep(reader.feed(chunk))
                    if rest and take and reader.size - taken_up_to >= _TAKE_EVERY_BYTES:
                        await take(rest)
                        rest, taken_up_to = [], reader.size
            rest += keep(reader.finish())
            # Paging on from a page that ignores our bounds, as a cached one does, would never end.
            if reader.dates and not any(query.since <= d <= query.until for d in reader.dates):
                raise not_a_relay("events")
        if reader.size > MAX_RESPONSE_BYTES:
            self.metrics.events_rejected.labels(Defect.OVERSIZED_PAGE).inc()
        return Page(rest, len(reader.dates), int(min(reader.dates, default=0)))

    async def event(self, event_id: str) -> Any:
        """Return the unverified event with this id, or None if the relay will not give it."""
        status, fields = await self._look_up(event_id)
        return fields if status == 200 else None

    async def has(self, event: Stub) -> bool:
        """Say whether the relay has the event.

        A 404 for its id may come from a cache, so the event is then also sought by date and author.
        """

        def matching(raws: list[Any]) -> list[Any]:
            return [raw for raw in raws if isinstance(raw, dict) and raw.get("id") == event.id]

        status, _ = await self._look_up(event.id)
        second = Query([event.kind], event.created_at, event.created_at, [event.author])
        return status != 404 or bool((await self.page(second, PAGE, keep=matching)).rest)

    async def publish(self, event: Event) -> None:
        """Post the event, and return once the relay has it."""
        body, as_json = event.to_wire(), {"content-type": "application/json"}
        sent = self.request(Operation.PUBLISH, "POST", "events", content=body, headers=as_json)
        receipt = load_json((await sent).body)
        if not isinstance(receipt, dict) or receipt.get("id") != event.id:
            raise self._failure(Operation.PUBLISH, not_a_relay("events"))

    @asynccontextmanager
    async def stream(self) -> AsyncIterator[AsyncIterator[Any]]:
        """Open the stream, and yield its frames. Raise a `RelayError` when they end.

        Each frame is an unverified event, or the `Defect` that kept it from being read.
        """
        headers = {"accept": _EVENT_STREAM, "cache-control": "no-store"}
        options: dict[str, Any] = _uncached() | {"headers": headers, "timeout": _STREAM_SILENCE}
        with self._trying(Operation.STREAM, math.inf):
            async with self._http.stream("GET", "stream", **options) as response:
                if response.status_code != 200:
                    raise refusal(Response(response.status_code, response.headers, b""))
                if _EVENT_STREAM not in response.headers.get("content-type", ""):
                    raise not_a_relay("stream")
                async with _body(response) as chunks, aclosing(_frames(chunks)) as frames:
                    yield frames
            raise RelayError(Cause.NO_ANSWER, "the stream ended")

    def stale(self, path: str) -> RelayError:
        """Return the error for an out-of-date answer from `path`, and count it in the metrics.

        Such an answer must have come from a cache in front of the relay.
        """
        found = f"the answer from /{path} is out of date, so a cache stands in front of the relay"
        return self._failure(Operation.POLL, RelayError(Cause.STALE_ANSWER, found, fix=CACHE_FIX))

    @_twice_if_dropped
    async def get_json(self, path: str, seconds: float = TIMEOUT) -> dict[str, Any]:
        answer = await self.request(Operation.POLL, "GET", path, seconds, **_uncached())
        if not isinstance(fields := load_json(answer.body), dict):
            raise self._failure(Operation.POLL, not_a_relay(path))
        return fields

    async def request(
        self, operation: Operation, method: str, path: str, seconds: float = TIMEOUT, **options: Any
    ) -> Response:
        """Make one request, and return its whole answer. The options are those of `_open`."""
        with self._trying(operation, seconds):
            async with self._open(operation, method, path, **options) as response:
                return await read_answer(response)

    @_twice_if_dropped
    async def _look_up(self, event_id: str) -> tuple[int, Any]:
        """Fetch an event by id, and return the HTTP status with the answer's JSON object.

        The object is None if the event is too large to read.

        A 404 or a 410 is returned like a 200. Any other status raises `RelayError`.
        """
        reader, latest = EventReader(), trio.current_time() + _PAGE_TIMEOUT
        path, absent = f"events/{event_id}", (404, 410)
        request = self._open(Operation.LOOKUP, "GET", path, absent, **_uncached())
        with self._trying(Operation.LOOKUP, TIMEOUT) as scope:
            async with request as response, _body(response) as chunks:
                async for chunk in chunks:
                    reader.feed(chunk)
                    scope.deadline = min(scope.deadline + len(chunk) / _SLOWEST_LOOKUP, latest)
            if (fields := reader.finish()) is Defect.OVERSIZED_FRAME:
                return response.status_code, None
            if not isinstance(fields, dict):  # A proxy's own 404 proves nothing.
                raise not_a_relay("events/<id>")
        return response.status_code, fields

    @asynccontextmanager
    async def _open(
        self,
        operation: Operation,
        method: str,
        path: str,
        expected: Sequence[int] = (),
        **options: Any,
    ) -> AsyncIterator[httpx.Response]:
        """Yield a response with its body unread. Raise unless its status is 200 or `expected`."""
        started, base = trio.current_time(), self._http.base_url
        request = self._http.build_request(method, path, **options)
        request.stream = _RequestBody([request.read()])
        is_relay = (request.url.scheme, request.url.netloc) == (base.scheme, base.netloc)
        auth = self._http.auth if is_relay else None  # The password is for the relay alone.
        async with aclosing(await self._http.send(request, stream=True, auth=auth)) as response:
            self.metrics.relay_latency.labels(operation).observe(trio.current_time() - started)
            if response.status_code not in (200, *expected):
                raise refusal(await read_answer(response))
            yield response

    @contextmanager
    def _trying(self, operation: Operation, seconds: float) -> Iterator[trio.CancelScope]:
        """Limit the block's time, and count whatever goes wrong in it as a `RelayError`."""
        try:
            with trio.fail_after(seconds) as scope:
                yield scope
        except (httpx.HTTPError, trio.TooSlowError, RelayError) as error:
            raise self._failure(operation, error) from None

    def _failure(self, operation: Operation, error: Exception) -> RelayError:
        failure = error if isinstance(error, RelayError) else request_failure(error)
        self.metrics.relay_errors.labels(operation, failure.cause).inc()
        return failure


@frozen
class _RequestBody(httpx.AsyncByteStream):
    """Gives a request's body to httpx, once.

    httpx's own stream is a generator. A cancelled request leaves it unclosed, and trio then warns.
    """

    _chunks: list[bytes]

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if not self._chunks:
            raise StopAsyncIteration
        return self._chunks.pop()


def _uncached(**params: object) -> dict[str, Any]:
    """Return httpx's options for a request with the query `params`, made so as to bypass caches."""
    return {"params": params | {"_": os.urandom(6).hex()}, "headers": {"cache-control": "no-cache"}}


@asynccontextmanager
async def _body(response: httpx.Response) -> AsyncIterator[AsyncIterator[bytes]]:
    """Yield the response's chunks, for a reader that may be cancelled between two of them."""
    async with aclosing(cast(Any, response.aiter_bytes())) as chunks:
        try:
            yield chunks
        except trio.Cancelled:
            # Closing httpx's outer generator abandons the inner ones. Reading on lets the
            # cancellation strike at the socket, and unwind them all.
            with suppress(httpx.HTTPError):
                async for _ in chunks:
                    pass
            raise


async def _frames(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Any, None]:
    reader = FrameReader()
    async for chunk in chunks:
        for frame in reader.feed(chunk):
            yield frame
