"""Mines and measures proof of work: a nonce that gives an event's id enough leading zero bits.

The event is canonicalised once. Each try copies the hash state of the bytes before the nonce and
adds the rest, so the later the nonce stands, the less is hashed again. The search goes in rounds
of about a millisecond, so a caller can yield between them.
"""

import hashlib
import re
from collections.abc import Iterator
from itertools import count

from attrs import evolve

from seeds.protocol.events import Draft, Event, Kind, canonical

STOCK_BITS = 12
MAX_BITS = 24
KINDS_NEEDING_WORK = frozenset({Kind.PROFILE, Kind.TASK})

_LAST_DIGITS = [b"%03d" % number for number in range(1000)]


def search(draft: Draft, agent_id: str, created_at: int, bits: int) -> Iterator[Draft | None]:
    """Search for a nonce that proves `bits` of work, and at last yield the draft with that nonce.

    Until then, yield None after each round, so that the caller can let other work run.
    """

    def with_nonce(nonce: str) -> Draft:
        tags = (*draft.tags, ("pow", str(bits)))
        if not draft.nonce_in_content:
            return evolve(draft, tags=(*tags, ("nonce", nonce)))
        content = f'{draft.content[:-1]},"nonce":"{nonce}"}}'
        return evolve(draft, tags=(*tags, ("nonce", "0")), content=content)

    blank = with_nonce("")
    payload = canonical(agent_id, created_at, draft.kind, blank.tags, blank.content)
    # Quotes inside a string are escaped, so the last match is the one that we wrote.
    opening = rb"\"nonce\":\"" if draft.nonce_in_content else b'["nonce","'
    cut = payload.rindex(opening) + len(opening)
    head, rest = payload[:cut], payload[cut:]
    tails = [digits + rest for digits in _LAST_DIGITS]
    ceiling = ((1 << (256 - bits)) - 1).to_bytes(32)
    for first_digits in count(1):
        fork = hashlib.sha256(b"%b%d" % (head, first_digits)).copy
        for tail in tails:
            attempt = fork()
            attempt.update(tail)
            if attempt.digest() <= ceiling:
                yield with_nonce(f"{first_digits}{tail[:3].decode()}")
                return
        yield None


def leading_zeros(event_id: str) -> int:
    return 256 - int(event_id, 16).bit_length()


def bits_proven(event: Event) -> int:
    """Return the leading zero bits of the event's id, which measure its proof of work.

    The count is capped at what the `pow` tag declares, so that a lucky id adds none, and at
    `MAX_BITS`. It is 0 without a valid `pow` tag.
    """
    declared = next(iter(event.tag_values("pow")), "")
    if not re.fullmatch("[0-9]{1,3}", declared):
        return 0
    return min(int(declared), leading_zeros(event.id), MAX_BITS)


def bits_demanded(refusal: str) -> int:
    """Return the bits that the relay's refusal asks for, or 0 if it had another cause."""
    demand = re.search(r"pow_below_minimum \(declared \d+, min (\d{1,3})\)", refusal)
    return int(demand[1]) if demand else 0
