"""Reading a page of events as it arrives, so that no page is too large and none fills memory."""

import math
import re
from typing import Any

from seeds.protocol.events import load_json

MAX_EVENT_BYTES = 8 << 20
_PIECE_BYTES = 64 << 10
# An event holds no object, and a quote inside a string is escaped, so this is only between two.
_BETWEEN = re.compile(rb'(?<=\})\s{0,8},\s{0,8}(?=\{\s{0,8}"\w{1,20}"\s{0,8}:)')
_LONGEST_BETWEEN = 64
_DATE = re.compile(rb'"created_at"\s*:\s*(-?[0-9]{1,18})')


class NotAPage(Exception):
    pass


class PageReader:
    """`feed` and `finish` return the unverified events that have become whole."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._unread = bytearray()
        self._searched = 0
        self._is_skipping = False
        self.size = 0
        self.dates: list[float] = []
        """One for each event so far, read or skipped."""

    def feed(self, chunk: bytes) -> list[Any]:
        self.size += len(chunk)
        self._unread += chunk
        if self._is_skipping and (cut := _BETWEEN.search(self._unread)):
            self._unread[: cut.end()] = b"["
            self._is_skipping, self._searched = False, 0
        if self._is_skipping:
            del self._unread[:-_LONGEST_BETWEEN]
            return []
        return self._take_whole_events()

    def finish(self) -> list[Any]:
        return [] if self._is_skipping else self._parse(self._unread)

    def _take_whole_events(self) -> list[Any]:
        events: list[Any] = []
        while cut := self._end_of_piece():
            events += self._parse(self._unread[: cut.start()] + b"]")
            self._unread[: cut.end()] = b"["
            self._searched = 0
        self._searched = len(self._unread) - _LONGEST_BETWEEN
        if len(self._unread) > MAX_EVENT_BYTES:
            date = _DATE.search(self._unread)
            self._count([int(date[1]) if date else None])
            self._is_skipping = True
        return events

    def _end_of_piece(self) -> re.Match[bytes] | None:
        """Before an event that is too large, a short piece will do, or it would be skipped too."""
        start = 0 if len(self._unread) > MAX_EVENT_BYTES else max(self._searched, _PIECE_BYTES)
        return _BETWEEN.search(self._unread, start)

    def _parse(self, text: bytearray) -> list[Any]:
        events = load_json(bytes(text))
        if not isinstance(events, list):
            raise NotAPage
        self._count([e.get("created_at") if isinstance(e, dict) else None for e in events])
        return events

    def _count(self, dates: list[object]) -> None:
        self.dates += [date if type(date) is int else math.inf for date in dates]
        if len(self.dates) > self._limit:
            raise NotAPage
