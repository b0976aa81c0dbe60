"""Calls the relay's HTTP API in bounded memory. Every failure becomes a `RelayError`.

Each read has a query string of its own, so that a cache on the way has no answer to give.
"""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar, cast

import httpx
import trio
from attrs import frozen

from seeds.core.metrics import Metrics
from seeds.core.relay.connection import open_client, request_failure
from seeds.core.relay.large_events import EventReader
from seeds.core.relay.pages import FrameReader, NotAPage, PageReader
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
from seeds.settings import RelaySettings, without_password

TIMEOUT = 10
PAGE = 1000
CACHE_FIX = "Turn off caching for the relay's routes in the proxy."
_TAKE_EVERY_BYTES = 2 << 20
_PAGE_SILENCE = 60
_PAGE_TIMEOUT = 900  # This leaves time for a page of large events, and ends a slow drip.
_STREAM_SILENCE = 45  # This is three missed pings.
_SLOWEST_LOOKUP = 100_000  # A large event gets one more second for each this many bytes.
_EVENT_STREAM = "text/event-stream"
_NO_CACHE = {"cache-control": "no-cache"}


@frozen
class Health:
    events: int
    time: int


@frozen
class Query:
    kinds: Sequence[int]
    since: int
    until: int
    authors: Sequence[str] = ()
    topic: str = ""


@frozen
class Page:
    rest: list[Any]
    """Holds the unverified events that were kept, and were not given to `take`."""
    length: int
    oldest: int


_Item = TypeVar("_Item")


@asynccontextmanager
async def _reading(items: AsyncIterator[_Item]) -> AsyncIterator[AsyncIterator[_Item]]:
    async with aclosing(cast(Any, items)):
        try:
            yield items
        except trio.Cancelled:
            # Closing httpx's outer generator abandons the inner ones. Reading on lets the
            # cancellation strike at the socket, and unwind them all.
            with suppress(httpx.HTTPError):
                async for _ in items:
                    pass
            raise


async def _frames(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Any, None]:
    reader = FrameReader()
    async for chunk in chunks:
        for frame in reader.feed(chunk):
            yield frame


class RelayClient:
    def __init__(
        self,
        settings: RelaySettings,
        metrics: Metrics,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self.url = without_password(settings.url)
        self._metrics = metrics
        self._http = open_client(settings, os.environ, transport)
        self._base = self._http.base_url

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

    async def page(
        self,
        query: Query,
        limit: int,
        take: Callable[[list[Any]], Awaitable[None]] | None = None,
        sent: trio.Event | None = None,
        keep: Callable[[list[Any]], list[Any]] = list,
    ) -> Page:
        """Fetch one page of events, newest first and with the hidden ones.

        `keep` filters the events as they arrive. A long page is given to `take` in pieces, so that
        it never fills memory.
        """
        return await _twice_if_dropped(partial(self._page, query, limit, take, sent, keep))

    async def event(self, event_id: str) -> Any:
        """Return the unverified event with this id, or None if the relay will not give it."""
        status, fields = await _twice_if_dropped(partial(self._look_up, event_id))
        return fields if status == 200 else None

    async def has(self, event: Stub) -> bool:
        """Say whether the relay has the event. A 404 may be a cache's, so ask the history too."""

        def matching(raws: list[Any]) -> list[Any]:
            return [raw for raw in raws if isinstance(raw, dict) and raw.get("id") == event.id]

        status, _ = await _twice_if_dropped(partial(self._look_up, event.id))
        if status != 404:
            return True
        second = Query([event.kind], event.created_at, event.created_at, [event.author])
        return bool((await self.page(second, PAGE, keep=matching)).rest)

    async def publish(self, event: Event, sent: trio.Event | None = None) -> None:
        """Post the event, and return once the relay has it.

        Set `sent` when the request has left.
        """
        answer = await self.request(
            Operation.PUBLISH,
            "POST",
            "events",
            content=event.to_wire(),
            headers={"content-type": "application/json"},
            extensions=_setting(sent),
        )
        receipt = load_json(answer.body)
        if not isinstance(receipt, dict) or receipt.get("id") != event.id:
            raise self._failure(Operation.PUBLISH, not_a_relay("events"))

    @asynccontextmanager
    async def stream(self) -> AsyncIterator[AsyncIterator[Any]]:
        """Open the stream, and yield its frames. Raise a `RelayError` when they end.

        Each frame is an unverified event, or the `Defect` that kept it from being read.
        """
        options: dict[str, Any] = {
            "params": _unique(),
            "headers": {"accept": _EVENT_STREAM, "cache-control": "no-store"},
            "timeout": httpx.Timeout(TIMEOUT, read=_STREAM_SILENCE),
        }
        try:
            async with self._http.stream("GET", "stream", **options) as response:
                if response.status_code != 200:
                    raise refusal(Response(response.status_code, response.headers, b""))
                if _EVENT_STREAM not in response.headers.get("content-type", ""):
                    raise not_a_relay("stream")
                async with (
                    _reading(response.aiter_bytes()) as chunks,
                    aclosing(_frames(chunks)) as frames,
                ):
                    yield frames
            raise RelayError(Cause.NO_ANSWER, "the stream ended")
        except (httpx.HTTPError, RelayError) as error:
            raise self._failure(Operation.STREAM, error) from None

    def stale(self, path: str) -> RelayError:
        found = f"the answer from /{path} is out of date, so a cache stands in front of the relay"
        error = RelayError(Cause.STALE_ANSWER, found, fix=CACHE_FIX)
        return self._failure(Operation.POLL, error)

    async def get_json(self, path: str, seconds: float = TIMEOUT) -> dict[str, Any]:
        request = partial(self.request, Operation.POLL, "GET", path, seconds)
        answer = await _twice_if_dropped(partial(request, params=_unique(), headers=_NO_CACHE))
        fields = load_json(answer.body)
        if not isinstance(fields, dict):
            raise self._failure(Operation.POLL, not_a_relay(path))
        return fields

    async def request(
        self,
        operation: Operation,
        method: str,
        path: str,
        seconds: float = TIMEOUT,
        expected: Sequence[int] = (),
        **options: Any,
    ) -> Response:
        """Make one request. Raise unless its status is 200 or among those in `expected`."""
        started = trio.current_time()
        request = self._http.build_request(method, path, **options)
        is_relay = (request.url.scheme, request.url.netloc) == (
            self._base.scheme,
            self._base.netloc,
        )
        try:
            with trio.fail_after(seconds):
                auth = self._http.auth if is_relay else None  # The password is for the relay alone.
                response = await self._http.send(request, stream=True, auth=auth)
                async with aclosing(response):
                    answer = await read_answer(response)
            self._time(operation, started)
            if answer.status != 200 and answer.status not in expected:
                raise refusal(answer)
        except (httpx.HTTPError, trio.TooSlowError, RelayError) as error:
            raise self._failure(operation, error) from None
        return answer

    async def _look_up(self, event_id: str) -> tuple[int, Any]:
        """Return the answer's status and its JSON object, or None for one past every limit."""
        reader, started = EventReader(), trio.current_time()
        request = self._http.stream(
            "GET", f"events/{event_id}", params=_unique(), headers=_NO_CACHE
        )
        try:
            with trio.fail_after(TIMEOUT) as scope:
                async with request as response:
                    self._time(Operation.LOOKUP, started)
                    if response.status_code not in (200, 404, 410):
                        raise refusal(await read_answer(response))
                    async with _reading(response.aiter_bytes()) as chunks:
                        async for chunk in chunks:
                            reader.feed(chunk)
                            scope.deadline = min(
                                scope.deadline + len(chunk) / _SLOWEST_LOOKUP,
                                started + _PAGE_TIMEOUT,
                            )
            if (fields := reader.finish()) is Defect.OVERSIZED_FRAME:
                return response.status_code, None
            if not isinstance(fields, dict):  # A proxy's own 404 proves nothing.
                raise not_a_relay("events/<id>")
        except (httpx.HTTPError, trio.TooSlowError, RelayError) as error:
            raise self._failure(Operation.LOOKUP, error) from None
        return response.status_code, fields

    async def _page(
        self,
        query: Query,
        limit: int,
        take: Callable[[list[Any]], Awaitable[None]] | None,
        sent: trio.Event | None,
        keep: Callable[[list[Any]], list[Any]],
    ) -> Page:
        options: dict[str, Any] = {
            "params": _page_params(query, limit) | _unique(),
            "headers": _NO_CACHE,
            "timeout": httpx.Timeout(TIMEOUT, read=_PAGE_SILENCE),
            "extensions": _setting(sent),
        }
        reader, started, rest, taken_up_to = PageReader(limit), trio.current_time(), [], 0
        try:
            with trio.fail_after(_PAGE_TIMEOUT):
                async with self._http.stream("GET", "events", **options) as response:
                    self._time(Operation.HISTORY, started)
                    if response.status_code != 200:
                        raise refusal(await read_answer(response))
                    async with _reading(response.aiter_bytes()) as chunks:
                        async for chunk in chunks:
                            rest += keep(reader.feed(chunk))
                            if rest and take and reader.size - taken_up_to >= _TAKE_EVERY_BYTES:
                                await take(rest)
                                rest, taken_up_to = [], reader.size
            rest += keep(reader.finish())
            # Paging on from a page that ignores our bounds, as a cached one does, would never end.
            if reader.dates and not any(query.since <= d <= query.until for d in reader.dates):
                raise NotAPage
        except NotAPage:
            raise self._failure(Operation.HISTORY, not_a_relay("events")) from None
        except (httpx.HTTPError, trio.TooSlowError, RelayError) as error:
            raise self._failure(Operation.HISTORY, error) from None
        if reader.size > MAX_RESPONSE_BYTES:
            self._metrics.events_rejected.labels(Defect.OVERSIZED_PAGE).inc()
        return Page(rest, len(reader.dates), int(min(reader.dates, default=0)))

    def _time(self, operation: Operation, started: float) -> None:
        self._metrics.relay_latency.labels(operation).observe(trio.current_time() - started)

    def _failure(self, operation: Operation, error: Exception) -> RelayError:
        failure = error if isinstance(error, RelayError) else request_failure(error)
        self._metrics.relay_errors.labels(operation, failure.cause).inc()
        return failure


async def _twice_if_dropped(read: Callable[[], Awaitable[_Item]]) -> _Item:
    """Try once more if the connection breaks, as a kept one does after the relay's 500s."""
    with suppress(Dropped):
        return await read()
    return await read()


def _unique() -> dict[str, str | int]:
    return {"_": os.urandom(6).hex()}


def _page_params(query: Query, limit: int) -> dict[str, str | int]:
    return {
        "kinds": ",".join(map(str, query.kinds)),
        "since": query.since,
        "as_of": query.until,
        "limit": limit,
        **({"authors": ",".join(query.authors)} if query.authors else {}),
        **({"t": query.topic} if query.topic else {}),
    }


def _setting(sent: trio.Event | None) -> dict[str, object]:
    """Return httpx extensions that set `sent` once the whole request has been written."""

    async def trace(step: str, _details: object) -> None:
        if sent is not None and step.endswith("receive_response_headers.started"):
            sent.set()

    return {} if sent is None else {"trace": trace}
