"""Names what we ask of a relay, and the ways in which a request fails."""

from enum import StrEnum

RATE_WINDOW = 61.0
"""Covers the 60 whole seconds for which the relay counts a key's events."""


class Operation(StrEnum):
    PUBLISH = "publish"
    STREAM = "stream"
    HISTORY = "history"
    POLL = "poll"
    LOOKUP = "lookup"


class Cause(StrEnum):
    UNREACHABLE = "unreachable"
    NO_ANSWER = "no_answer"
    RATE_LIMITED = "rate_limited"
    FORBIDDEN = "forbidden"
    REFUSED = "refused"
    UNAVAILABLE = "unavailable"
    SERVER_ERROR = "server_error"
    BAD_RESPONSE = "bad_response"
    STALE_ANSWER = "stale_answer"
