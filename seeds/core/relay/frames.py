"""Cuts the stream into frames as its bytes arrive.

The relay sends each event as one line of server-sent events, which starts with `data:`. Libraries
for that format hold a whole line in memory, and a stranger can make a line of any length.
"""

from typing import Any

from seeds.core.relay.large_events import EventReader

MAX_FRAME_BYTES = 1 << 20
"""Limits what is kept of a frame. The relay allows less."""
_PREFIX = b"data:"


class FrameReader:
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
