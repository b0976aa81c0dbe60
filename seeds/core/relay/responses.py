"""Defines what a request comes back with: an answer of limited size, or a `RelayError`."""

import math
from contextlib import aclosing, suppress
from typing import Any, cast

import httpx
from attrs import frozen

from seeds.protocol.events import Cause, load_json

MAX_RESPONSE_BYTES = 8 << 20
_MAX_RETRY_AFTER = 600
_CAUSES = {
    **dict.fromkeys((400, 413, 422), Cause.REFUSED),
    **dict.fromkeys((401, 403), Cause.FORBIDDEN),
    429: Cause.RATE_LIMITED,
    503: Cause.UNAVAILABLE,
    504: Cause.NO_ANSWER,
}


class RelayError(Exception):
    """Says why a request failed. `found` describes the failure, and `fix` may give a remedy."""

    def __init__(
        self, cause: Cause, detail: str, status: int = 0, retry_after: float = 0, fix: str = ""
    ) -> None:
        self.found = f"HTTP {status}: {detail}" if status else detail
        super().__init__(f"{self.found}. {fix.removesuffix('.')}" if fix else self.found)
        self.fix = fix
        self.cause = cause
        self.status = status
        self.retry_after = retry_after


class Dropped(RelayError):
    """Says that the connection broke, so that a second try is worth making."""


@frozen
class Response:
    status: int
    headers: httpx.Headers
    body: bytes


async def read_answer(response: httpx.Response) -> Response:
    text = bytearray()
    async with aclosing(cast(Any, response.aiter_bytes())) as body:
        async for chunk in body:
            text += chunk
            if len(text) > MAX_RESPONSE_BYTES:
                found = f"an answer is over {MAX_RESPONSE_BYTES} bytes"
                raise RelayError(Cause.BAD_RESPONSE, found)
    return Response(response.status_code, response.headers, bytes(text))


def refusal(answer: Response) -> RelayError:
    """Return the error for an answer whose status we did not expect."""
    fields = load_json(answer.body)
    detail = fields.get("detail") if isinstance(fields, dict) else None
    fallback = Cause.SERVER_ERROR if answer.status >= 500 else Cause.BAD_RESPONSE
    retry_after = 0.0
    with suppress(ValueError):
        asked = float(answer.headers.get("retry-after", ""))
        retry_after = min(asked, _MAX_RETRY_AFTER) if math.isfinite(asked) else 0
    text = detail[:200] if isinstance(detail, str) else httpx.codes.get_reason_phrase(answer.status)
    return RelayError(_CAUSES.get(answer.status, fallback), text, answer.status, retry_after)


def not_a_relay(path: str) -> RelayError:
    return RelayError(Cause.BAD_RESPONSE, f"the answer from /{path} is not a relay's")
