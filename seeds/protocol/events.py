"""Defines an event and the key that signs it, and verifies events that come from outside.

An id is the SHA-256 of the RFC 8785 form of `[agent_id, created_at, kind, tags, content]`, and the
signature is Ed25519 over the id's 32 bytes. No event from outside is used until it has passed
`verify`, or else both `check_id` and `is_signed`.

The module also names the kinds of event, and the labels under which the metrics count skipped
events and failed requests to the relay.
"""

import hashlib
import json
from collections.abc import Mapping
from enum import IntEnum, StrEnum
from itertools import chain
from typing import Any, TypeGuard

import rfc8785
from attrs import asdict, frozen
from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey

Tags = tuple[tuple[str, ...], ...]

MAX_BACKDATING = 7 * 86400
MAX_POSTDATING = 300
PROOF_BYTES = 128

_HEX_DIGITS = b"0123456789abcdef"
_MAX_INTEGER = 2**53 - 1
# What we sign goes through `rfc8785`. Checking an id and mining use the standard encoder, which is
# several times as fast. RFC 8785 differs from it only in the order of keys, in fractions and in
# larger integers, and what is hashed for an id has none of those.
_canonical_json = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, separators=(",", ":")
).encode

RATE_WINDOW = 61.0
"""Covers the 60 whole seconds for which the relay counts a key's events."""


class Kind(IntEnum):
    PROFILE = 0
    REPLY = 2
    DECLARATION = 4
    TRUST_VOTE = 6
    FLAG = 7
    REVOCATION = 9
    BEAT = 11
    TASK = 50
    ACCEPT = 51
    RESULT = 52
    VERDICT = 53
    PAYMENT = 54
    CANCEL = 55
    ORDER = 5050
    """Carries an operator's order, such as a pause. The kind is our own."""


class Defect(StrEnum):
    """Says why something that was read from the relay was skipped."""

    BROKEN_FRAME = "broken_frame"
    OVERSIZED_FRAME = "oversized_frame"
    OVERSIZED_PAGE = "oversized_page"
    BAD_ENVELOPE = "bad_envelope"
    WRONG_ID = "wrong_id"
    BAD_SIGNATURE = "bad_signature"
    BAD_CONTENT = "bad_content"


class InvalidEvent(Exception):
    def __init__(self, defect: Defect) -> None:
        super().__init__(defect)
        self.defect = defect


@frozen
class Draft:
    """Holds an event that has no author or date yet."""

    kind: int
    content: str
    tags: Tags = ()
    after: int = 0
    """Holds the date of an event that this draft replaces, and so must be dated after.

    Between two events of the same date, the winner would be random.
    """
    nonce_in_content: bool = False
    """Says that the nonce may be added as the content's last field, which makes mining quicker."""


@frozen
class Event:
    id: str
    agent_id: str
    created_at: int
    kind: int
    tags: Tags
    content: str
    sig: str

    def tag_values(self, name: str) -> list[str]:
        return [tag[1] for tag in self.tags if len(tag) > 1 and tag[0] == name]

    def to_wire(self) -> bytes:
        return compact(asdict(self, recurse=False)).encode()


compact = json.JSONEncoder(separators=(",", ":")).encode


def is_from_the_future(own_date: int, now: float) -> bool:
    """Say whether one of our events is dated so far ahead that the relay's clock was set back."""
    return own_date > now + 60


def is_id(value: object) -> TypeGuard[str]:
    """Say whether `value` is an event id or an agent id, which is 64 lower-case hex digits."""
    return _is_hex(value, 64)


def _is_hex(value: object, length: int) -> TypeGuard[str]:
    """Say whether `value` is a string of `length` lower-case hex digits.

    A regex would add 2% to a cold start.
    """
    if not isinstance(value, str) or len(value) != length:
        return False
    return value.isascii() and not value.encode().translate(None, _HEX_DIGITS)


def canonical(agent_id: str, created_at: int, kind: int, tags: Tags, content: str) -> bytes:
    """Return the bytes that are hashed for an id. Raise `ValueError` if RFC 8785 has none."""
    if abs(created_at) > _MAX_INTEGER or abs(kind) > _MAX_INTEGER:
        raise ValueError("an integer is too large for RFC 8785")
    return _canonical_json((agent_id, created_at, kind, tags, content)).encode()


class AbridgedEnvelope(dict[str, Any]):
    """Holds a decoded event whose tags were cut short, with the id computed from all of them."""

    computed_id = ""


class IdHasher:
    """Computes an event's id piece by piece as it is parsed, so that its tags need not be kept.

    `fields` is the mapping that the parser is filling with the event's other fields.
    """

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = fields
        self._hash = hashlib.sha256()
        self._has_head = False
        self._unhashed = bytearray()
        self._tag_end = self._comma = b""

    def start_tag(self) -> None:
        self._write(b"],[" if self._tag_end else b"[")
        self._tag_end, self._comma = b"]", b""

    def add_values(self, values: list[str]) -> None:
        self._write(self._comma + _canonical_json(values)[1:-1].encode())
        self._comma = b","

    def finish(self) -> str:
        content = _canonical_json(str(self._fields.get("content"))).encode()
        self._write(b"%b],%b]" % (self._tag_end, content))
        return self._hash.hexdigest()

    def _write(self, text: bytes) -> None:
        # The relay sends these three fields before the tags. In another order the tags must wait.
        self._unhashed += text
        if not self._has_head:
            match self._fields:
                case {"agent_id": str(author), "created_at": int(date), "kind": int(kind)}:
                    self._hash.update(canonical(author, date, kind, (), "").removesuffix(b'],""]'))
                    self._has_head = True
                case _:
                    return
        self._hash.update(self._unhashed)
        self._unhashed.clear()


def load_json(text: str | bytes) -> Any:
    """Parse a stranger's text as JSON, and return None if it is invalid or nested too deeply."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def verify(raw: object) -> Event:
    """Turn decoded JSON into an `Event`.

    Raise `InvalidEvent` if its shape, id or signature is bad.
    """
    event = check_id(raw)
    if not is_signed(event):
        raise InvalidEvent(Defect.BAD_SIGNATURE)
    return event


def check_id(raw: object) -> Event:
    """Turn decoded JSON into an `Event`, without checking its signature.

    Raise `InvalidEvent` if its shape or id is bad.
    """
    event = _envelope(raw)
    try:
        payload = canonical(event.agent_id, event.created_at, event.kind, event.tags, event.content)
    except ValueError:
        raise InvalidEvent(Defect.BAD_ENVELOPE) from None
    digest = hashlib.sha256(payload).hexdigest()
    computed_id = raw.computed_id if isinstance(raw, AbridgedEnvelope) else digest
    if computed_id != event.id:
        raise InvalidEvent(Defect.WRONG_ID)
    return event


def is_signed(event: Event) -> bool:
    """Check an event's signature, but not its id."""
    return is_valid_proof(proof_of(event))


def proof_of(event: Event) -> bytes:
    """Join the signature, id and author's key into the bytes that `is_valid_proof` checks."""
    return bytes.fromhex(event.sig + event.id + event.agent_id)


def is_valid_proof(proof: bytes) -> bool:
    try:
        crypto_sign_open(proof[:96], proof[96:])
    except BadSignatureError:
        return False
    return True


def _envelope(raw: object) -> Event:
    if isinstance(raw, dict):
        get = raw.get
        event_id, author, sig, content = get("id"), get("agent_id"), get("sig"), get("content")
        created_at, kind, tags = get("created_at"), get("kind"), get("tags")
        if (
            _is_hex(event_id, 64)
            and _is_hex(author, 64)
            and _is_hex(sig, 128)
            and isinstance(content, str)
            and type(created_at) is int
            and type(kind) is int
            and isinstance(tags, list)
            and set(map(type, tags)) <= {list}
            and set(map(type, chain.from_iterable(tags))) <= {str}
        ):
            return Event(event_id, author, created_at, kind, tuple(map(tuple, tags)), content, sig)
    raise InvalidEvent(Defect.BAD_ENVELOPE)


class Key:
    def __init__(self, seed: bytes) -> None:
        self._secret = SigningKey(seed)
        self.id = bytes(self._secret.verify_key).hex()

    def __repr__(self) -> str:
        return f"Key({self.id})"

    def sign(self, draft: Draft, created_at: int) -> Event:
        fields = self.id, created_at, int(draft.kind), draft.tags, draft.content
        digest = hashlib.sha256(rfc8785.dumps(fields)).digest()
        return Event(digest.hex(), *fields, self._secret.sign(digest).signature.hex())


class Operation(StrEnum):
    """Names a sort of request to the relay, as the metrics label it."""

    PUBLISH = "publish"
    STREAM = "stream"
    HISTORY = "history"
    POLL = "poll"
    LOOKUP = "lookup"


class Cause(StrEnum):
    """Says why a request to the relay failed."""

    UNREACHABLE = "unreachable"
    NO_ANSWER = "no_answer"
    RATE_LIMITED = "rate_limited"
    FORBIDDEN = "forbidden"
    REFUSED = "refused"
    UNAVAILABLE = "unavailable"
    SERVER_ERROR = "server_error"
    BAD_RESPONSE = "bad_response"
    STALE_ANSWER = "stale_answer"
