"""A size limit for the stream's frames, applied before the SSE parser has to hold them."""

import re
from collections.abc import AsyncIterator, Callable

import httpx

_FRAME_END = re.compile(rb"\n\r?\n")
_LONGEST_PARTIAL_END = 2


class FrameLimit:
    """Passes whole frames on. An oversized one costs no memory, and the next is still read."""

    def __init__(self, limit: int, on_oversized: Callable[[], None]) -> None:
        self._limit = limit
        self._on_oversized = on_oversized
        self._unfinished = bytearray()
        self._skipped = 0

    def feed(self, chunk: bytes) -> bytes:
        unfinished, passed = self._unfinished, bytearray()
        searched = max(len(unfinished) - _LONGEST_PARTIAL_END, 0)
        unfinished += chunk
        while end := _FRAME_END.search(unfinished, searched):
            if self._skipped + end.end() <= self._limit:
                passed += unfinished[: end.end()]
            else:
                self._on_oversized()
            del unfinished[: end.end()]
            searched = self._skipped = 0
        if len(unfinished) > self._limit:
            self._skipped += len(unfinished) - _LONGEST_PARTIAL_END
            del unfinished[:-_LONGEST_PARTIAL_END]
        return bytes(passed)


class LimitedStream(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream, limit: FrameLimit) -> None:
        self._stream = stream
        self._limit = limit

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            yield self._limit.feed(chunk)

    async def aclose(self) -> None:
        await self._stream.aclose()
