"""Keeps the content of recent tasks and results, which only a check needs.

It is a cache in memory, so no stranger's content is kept for good. A miss is fetched by id.
"""

import sys
from collections import OrderedDict

MAX_BYTES = 4 << 20
_ENTRY_BYTES = 200  # This is what an entry's id and slot take.


class Contents:
    def __init__(self) -> None:
        self._contents: OrderedDict[str, str] = OrderedDict()
        self._bytes = 0

    @property
    def is_full(self) -> bool:
        return self._bytes > MAX_BYTES * 0.9

    def get(self, event_id: str) -> str | None:
        return self._contents.get(event_id)

    def put(self, event_id: str, content: str) -> None:
        if event_id not in self._contents:
            self._contents[event_id] = content
            self._bytes += sys.getsizeof(content) + _ENTRY_BYTES
        while self._bytes > MAX_BYTES:
            self._bytes -= sys.getsizeof(self._contents.popitem(last=False)[1]) + _ENTRY_BYTES
