"""Reads one event of any size in bounded memory.

The relay limits an event's content, its number of tags and the length of each value, but not the
number of values in a tag. So a valid event can be of any size, and the ledger counts it. Nothing
reads past a tag's first few values, so the others are hashed for the id as they pass, and dropped.
"""

from itertools import groupby
from operator import itemgetter
from typing import Any

import ijson

from seeds.protocol.events import AbridgedEnvelope, Defect, IdHasher, load_json

PARSED_AT_ONCE = 96 << 10
"""Gives the size up to which an event is parsed by `json`, which is quicker."""
MAX_KEPT_BYTES = 8 << 20
"""Limits what is kept of one event, at many times what the relay allows."""
_PIECE_BYTES = 32 << 10
_VALUES_KEPT = 4
_OVERHEAD = 64  # This is about what one more string or list costs in memory.


class Unreadable(Exception):
    def __init__(self, *, too_large: bool) -> None:
        self.too_large = too_large


class LargeEventParser:
    """Parses the JSON of one event piece by piece. Brackets around the event are ignored."""

    def __init__(self, limit: int = MAX_KEPT_BYTES) -> None:
        self.fields = AbridgedEnvelope()
        self._room = limit
        self._tokens: list[tuple[str, Any]] = ijson.sendable_list()
        # With `use_float`, a number of over 64 bits is an ordinary error.
        self._parser = ijson.basic_parse_coro(self._tokens, use_float=True)
        self._unparsed = 0
        """Counts the bytes since the last token, which the parser must hold."""
        self._hasher = IdHasher(self.fields)
        self._name = ""
        self._depth = 0
        """Is 1 inside the event, 2 inside its list of tags and 3 inside a tag."""

    def feed(self, text: bytes) -> None:
        for start in range(0, len(text), _PIECE_BYTES):
            self._parse(text[start : start + _PIECE_BYTES])

    def finish(self) -> AbridgedEnvelope:
        try:
            self._parser.close()
            self.fields.computed_id = self._hasher.finish()
        except (ijson.JSONError, ValueError):
            raise Unreadable(too_large=False) from None
        return self.fields

    def _parse(self, piece: bytes) -> None:
        try:
            self._parser.send(piece)
            self._unparsed = 0 if self._tokens else self._unparsed + len(piece)
            for token, run in groupby(self._tokens, itemgetter(0)):
                self._take(token, list(map(itemgetter(1), run)))
        except (ijson.JSONError, ValueError):
            raise Unreadable(too_large=False) from None
        self._tokens.clear()
        if self._unparsed > self._room:
            raise Unreadable(too_large=True)

    def _take(self, token: str, values: list[Any]) -> None:
        if token == "string" and self._depth == 3 and self._name == "tags":
            self._hasher.add_values(values)
            tag = self.fields["tags"][-1]
            tag += map(self._kept, values[: _VALUES_KEPT - len(tag)])
        else:
            for value in values:
                self._take_one(token, self._kept(value))

    def _take_one(self, token: str, value: Any) -> None:
        match token, self._depth, self._name:
            case "start_map", 0, "":
                self._depth = 1
            case "start_map", 0, _:
                raise ValueError("a second event follows the first")
            case _, 0, _:
                pass
            case "start_array" | "start_map", 1, "tags":
                self._depth, self.fields["tags"] = 2, []
            case "start_array", 2, "tags":
                self._depth = 3
                self.fields["tags"].append([])
                self._hasher.start_tag()
            case "end_array" | "end_map", _, _:
                self._depth -= 1
            case _, 2 | 3, "tags":
                raise ValueError("a tag is not a list of strings")
            case "start_array" | "start_map", _, _:
                self._depth += 1
            case "map_key", 1, _:
                if value in self.fields:
                    raise ValueError("a field is given twice")
                self._name = value
            case _, 1, name:
                self.fields[name] = value

    def _kept(self, value: Any) -> Any:
        self._room -= _OVERHEAD + (len(value) if isinstance(value, str) else 0)
        if self._room < 0:
            raise Unreadable(too_large=True)
        return value


class EventReader:
    """Collects the JSON of one event, and parses it in the way that suits its size."""

    def __init__(self, limit: int = MAX_KEPT_BYTES) -> None:
        self._limit = limit
        self._text = b""
        self._parser: LargeEventParser | None = None
        self._defect: Defect | None = None

    def feed(self, piece: bytes) -> None:
        if self._defect:
            return
        self._text += piece
        if self._parser or len(self._text) > PARSED_AT_ONCE:
            self._parser = self._parser or LargeEventParser(self._limit)
            text, self._text = self._text, b""
            try:
                self._parser.feed(text)
            except Unreadable as error:
                self._defect = Defect.OVERSIZED_FRAME if error.too_large else Defect.BROKEN_FRAME

    def finish(self) -> Any:
        """Return the unverified event, or the `Defect` that kept it from being read."""
        if self._defect:
            return self._defect
        try:
            value = self._parser.finish() if self._parser else load_json(self._text)
        except Unreadable:
            value = None
        return Defect.BROKEN_FRAME if value is None else value

    @property
    def date(self) -> object:
        """Return a large event's `created_at`, which is known even if the rest is unreadable.

        Return None for an event that is small enough to be parsed at once.
        """
        return self._parser.fields.get("created_at") if self._parser else None
