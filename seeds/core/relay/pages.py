"""Splits a page of history, or the stream, into events as it arrives, so that neither fills memory.

A page is cut between two events, and each piece is parsed as a list of its own. That is several
times quicker than parsing token by token, which is kept for an event that is very large.
"""

import math
import re
from typing import Any

from seeds.core.relay.large_events import PARSED_AT_ONCE, EventReader
from seeds.core.relay.responses import not_a_relay
from seeds.protocol.events import Defect, load_json

_PIECE_BYTES = 32 << 10
# This matches only between two events, as no event nests an object and strings escape quotes.
_BETWEEN = re.compile(rb'\}\s{0,32},\s{0,32}(?=\{\s{0,32}"\w{1,20}"\s{0,32}:)')
_LONGEST_BETWEEN = 160

MAX_FRAME_BYTES = 1 << 20
"""Limits what is kept of a frame. The relay allows less."""
_PREFIX = b"data:"


class PageReader:
    """Reads one JSON list of at most `limit` events. Anything else raises a `RelayError`."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._unread = bytearray()
        self._large: EventReader | None = None
        self.size = 0
        self.dates: list[float] = []
        """Lists the date of each event so far, including any that was too large to read."""

    def feed(self, chunk: bytes) -> list[Any]:
        """Take the page's next bytes, and return the unverified events that are now parsed.

        Some complete events may be held until a later call, or until `finish`.
        """
        self.size += len(chunk)
        self._unread += chunk
        events: list[Any] = []
        while cut := self._next_cut():
            events += self._parse(self._unread[: cut.start()] + b"}]")
            self._unread[: cut.end()] = b"["
        if self._large or len(self._unread) > PARSED_AT_ONCE + _LONGEST_BETWEEN:
            self._large = self._large or EventReader()
            self._large.feed(bytes(self._unread[:-_LONGEST_BETWEEN]))
            del self._unread[:-_LONGEST_BETWEEN]
        return events

    def finish(self) -> list[Any]:
        """Return the last events, once the whole page has been fed."""
        return self._parse(self._unread)

    def _next_cut(self) -> re.Match[bytes] | None:
        """Find the boundary between two events at which to cut the unread bytes, or return None.

        A large event must be parsed alone, so the cut then comes right after it.
        """
        if self._large:
            return _BETWEEN.search(self._unread)
        cut = _BETWEEN.search(self._unread, _PIECE_BYTES)
        if cut is None and len(self._unread) > PARSED_AT_ONCE:
            return _BETWEEN.search(self._unread)
        return cut

    def _parse(self, text: bytearray) -> list[Any]:
        if large := self._large:
            self._large = None
            large.feed(bytes(text))
            event = large.finish()
            if type(large.date) is not int:
                raise not_a_relay("events")
            self._count([large.date])
            return [] if isinstance(event, Defect) else [event]
        events = load_json(bytes(text))
        if not isinstance(events, list):
            raise not_a_relay("events")
        self._count([e.get("created_at") if isinstance(e, dict) else None for e in events])
        return events

    def _count(self, dates: list[object]) -> None:
        self.dates += [date if type(date) is int else math.inf for date in dates]
        if len(self.dates) > self._limit:
            raise not_a_relay("events")


class FrameReader:
    """Reads the stream's server-sent events, where each `data:` line is a frame with one event."""

    def __init__(self) -> None:
        self._line_start = b""
        self._event: EventReader | None = None

    def feed(self, chunk: bytes) -> list[Any]:
        """Return the unverified event, or else a `Defect`, for each frame that this chunk ends."""
        *line_ends, rest = chunk.split(b"\n")
        frames = []
        for line_end in line_ends:
            self._continue_line(line_end)
            if self._event:
                frames.append(self._event.finish())
            self._line_start, self._event = b"", None
        self._continue_line(rest)
        return frames

    def _continue_line(self, piece: bytes) -> None:
        if self._event is None:
            lacking = len(_PREFIX) - len(self._line_start)
            self._line_start, piece = self._line_start + piece[:lacking], piece[lacking:]
            if self._line_start != _PREFIX:
                return
            self._event = EventReader(MAX_FRAME_BYTES)
        self._event.feed(piece)
