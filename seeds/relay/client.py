"""The relay's HTTP API. Every failure becomes a `RelayError`, and every answer has a size limit."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Any, cast

import httpx
import trio
from attrs import frozen
from httpx_sse import SSEError, aconnect_sse
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt

from seeds.monitoring.metrics import Metrics
from seeds.protocol.events import Defect, Event, load_json
from seeds.protocol.requests import Cause, Operation
from seeds.relay.connection import Broken, diagnose, open_client
from seeds.relay.frames import FrameLimit, LimitedStream
from seeds.settings import RelaySettings, without_password

MAX_RESPONSE_BYTES = 8 << 20
MAX_FRAME_BYTES = 1 << 20
TIMEOUT = 10
_HISTORY_TIMEOUT = 60
_STREAM_SILENCE = 45  # three missed pings
_MAX_RETRY_AFTER = 600
_CAUSES = {
    **dict.fromkeys((400, 413, 422), Cause.REFUSED),
    **dict.fromkeys((401, 403), Cause.FORBIDDEN),
    429: Cause.RATE_LIMITED,
    503: Cause.UNAVAILABLE,
    504: Cause.NO_ANSWER,
}


class RelayError(Exception):
    def __init__(
        self, cause: Cause, detail: str, status: int = 0, retry_after: float = 0, fix: str = ""
    ) -> None:
        self.found = f"HTTP {status}: {detail}" if status else detail
        super().__init__(f"{self.found}. {fix.removesuffix('.')}" if fix else self.found)
        self.fix = fix
        self.cause = cause
        self.status = status
        self.retry_after = retry_after


class TooLarge(RelayError):
    def __init__(self) -> None:
        super().__init__(Cause.BAD_RESPONSE, f"an answer is over {MAX_RESPONSE_BYTES} bytes")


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
class Answer:
    status: int
    headers: httpx.Headers
    body: bytes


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
            raise self._failure(Operation.POLL, _not_a_relay("health"))
        return Health(fields["events"], fields["time"])

    async def counts(self) -> Mapping[str, int]:
        counts = (await self.get_json("stats")).get("by_kind")
        if not isinstance(counts, dict) or any(type(n) is not int for n in counts.values()):
            raise self._failure(Operation.POLL, _not_a_relay("stats"))
        return counts

    async def trust_scores(self) -> Mapping[str, float]:
        try:
            agents = (await self.get_json("trust_graph"))["agents"]
            return {entry["agent_id"]: float(entry["weighted_score"]) for entry in agents}
        except (KeyError, TypeError, ValueError):
            raise self._failure(Operation.POLL, _not_a_relay("trust_graph")) from None

    async def page(
        self, query: Query, limit: int, on_sent: Callable[[], None] = lambda: None
    ) -> tuple[list[Any], int]:
        """Unverified events, newest first, and their size. `as_of` includes the hidden ones."""
        params = {
            "kinds": ",".join(map(str, query.kinds)),
            "since": query.since,
            "as_of": query.until,
            "limit": limit,
            **({"authors": ",".join(query.authors)} if query.authors else {}),
            **({"t": query.topic} if query.topic else {}),
        }
        answer = await self._get(
            Operation.HISTORY, "events", _HISTORY_TIMEOUT, params=params, extensions=_when(on_sent)
        )
        page = load_json(answer.body)
        if not isinstance(page, list) or len(page) > limit or not _reaches_into(page, query):
            raise self._failure(Operation.HISTORY, _not_a_relay("events"))
        return page, len(answer.body)

    async def has(self, event_id: str) -> bool:
        try:
            answer = await self._get(Operation.LOOKUP, f"events/{event_id}", expected=(404, 410))
        except TooLarge:
            return True
        if not isinstance(load_json(answer.body), dict):  # a proxy's own 404 proves nothing
            raise self._failure(Operation.LOOKUP, _not_a_relay("events/<id>"))
        return answer.status != 404

    async def publish(self, event: Event, on_sent: Callable[[], None] = lambda: None) -> None:
        """Returns once the relay has it."""
        answer = await self.request(
            Operation.PUBLISH,
            "POST",
            "events",
            content=event.to_wire(),
            headers={"content-type": "application/json"},
            extensions=_when(on_sent),
        )
        receipt = load_json(answer.body)
        if not isinstance(receipt, dict) or receipt.get("id") != event.id:
            raise self._failure(Operation.PUBLISH, _not_a_relay("events"))

    async def stream(self, on_open: Callable[[], None], on_frame: Callable[[str], None]) -> None:
        """Runs until cancelled, or raises. Both callbacks are synchronous, so it closes cleanly."""
        timeout = httpx.Timeout(TIMEOUT, read=_STREAM_SILENCE)
        try:
            async with aconnect_sse(self._http, "GET", "stream", timeout=timeout) as source:
                response = source.response
                if response.status_code != 200:
                    raise _refusal(Answer(response.status_code, response.headers, b""))
                oversized = self._metrics.events_rejected.labels(Defect.OVERSIZED_FRAME)
                limit = FrameLimit(MAX_FRAME_BYTES, oversized.inc)
                response.stream = LimitedStream(cast(httpx.AsyncByteStream, response.stream), limit)
                on_open()
                async with aclosing(source.aiter_sse()) as frames:
                    async for frame in frames:
                        on_frame(frame.data)
            raise RelayError(Cause.NO_ANSWER, "the stream ended")
        except (httpx.HTTPError, SSEError, RelayError) as error:
            raise self._failure(Operation.STREAM, error) from None

    async def get_json(self, path: str, seconds: float = TIMEOUT) -> dict[str, Any]:
        fields = load_json((await self._get(Operation.POLL, path, seconds)).body)
        if not isinstance(fields, dict):
            raise self._failure(Operation.POLL, _not_a_relay(path))
        return fields

    async def request(
        self,
        operation: Operation,
        method: str,
        path: str,
        seconds: float = TIMEOUT,
        expected: Sequence[int] = (),
        **options: Any,
    ) -> Answer:
        """`expected` lists the statuses, beside 200, that are answers and not failures."""
        started = trio.current_time()
        request = self._http.build_request(method, path, **options)
        is_relay = (request.url.scheme, request.url.netloc) == (
            self._base.scheme,
            self._base.netloc,
        )
        try:
            with trio.fail_after(seconds):
                auth = self._http.auth if is_relay else None  # the password is for the relay alone
                response = await self._http.send(request, stream=True, auth=auth)
                async with aclosing(response):
                    answer = Answer(response.status_code, response.headers, await _read(response))
            self._metrics.relay_latency.labels(operation).observe(trio.current_time() - started)
            if answer.status != 200 and answer.status not in expected:
                raise _refusal(answer)
        except (httpx.HTTPError, trio.TooSlowError, RelayError) as error:
            raise self._failure(operation, error) from None
        return answer

    async def _get(
        self, operation: Operation, path: str, seconds: float = TIMEOUT, **options: Any
    ) -> Answer:
        # A kept connection may be dead, as it is after the relay's 500s: one more try costs little.
        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, _Dropped)),
            stop=stop_after_attempt(2),
            sleep=trio.sleep,
            reraise=True,
        )
        return await retrying(self.request, operation, "GET", path, seconds, **options)

    def _failure(self, operation: Operation, error: Exception) -> RelayError:
        if isinstance(error, RelayError):
            failure = error
        elif isinstance(error, SSEError):
            failure = _not_a_relay("stream")
        else:
            found = diagnose(error)
            kind = _Dropped if isinstance(found, Broken) else RelayError
            failure = kind(found.cause, found.detail, found.status, fix=found.fix)
        self._metrics.relay_errors.labels(operation, failure.cause).inc()
        return failure


class _Dropped(RelayError):
    pass


def _when(on_sent: Callable[[], None]) -> dict[str, object]:
    """Request extensions that call `on_sent` when only the answer is awaited."""

    async def trace(step: str, _details: object) -> None:
        if step.endswith("receive_response_headers.started"):
            on_sent()

    return {"trace": trace}


async def _read(response: httpx.Response) -> bytes:
    chunks, size = [], 0
    async with aclosing(cast(Any, response.aiter_bytes())) as body:
        async for chunk in body:
            size += len(chunk)
            if size > MAX_RESPONSE_BYTES:
                raise TooLarge
            chunks.append(chunk)
    return b"".join(chunks)


def _reaches_into(page: list[Any], query: Query) -> bool:
    """Paging on from a page that ignores our bounds, as a cached one does, would never end."""
    dates = (raw.get("created_at") for raw in page if isinstance(raw, dict))
    return not page or any(type(d) is int and query.since <= d <= query.until for d in dates)


def _refusal(answer: Answer) -> RelayError:
    fields = load_json(answer.body)
    detail = fields.get("detail") if isinstance(fields, dict) else None
    fallback = Cause.SERVER_ERROR if answer.status >= 500 else Cause.BAD_RESPONSE
    retry_after = 0.0
    with suppress(ValueError):
        asked = float(answer.headers.get("retry-after", ""))
        retry_after = min(asked, _MAX_RETRY_AFTER) if math.isfinite(asked) else 0
    text = detail[:200] if isinstance(detail, str) else httpx.codes.get_reason_phrase(answer.status)
    return RelayError(_CAUSES.get(answer.status, fallback), text, answer.status, retry_after)


def _not_a_relay(path: str) -> RelayError:
    return RelayError(Cause.BAD_RESPONSE, f"the answer from /{path} is not a relay's")
