"""Verifying many events at once. Signatures are most of a catch-up, so they get a second core."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from seeds.protocol.events import Defect, Event, InvalidEvent, check_id, is_signed

_WORTH_A_THREAD = 100


def verify_all(raws: Sequence[object]) -> list[Event | Defect]:
    """Each one's event, or what is wrong with it."""
    identified = list(map(_identified, raws))
    if len(identified) < _WORTH_A_THREAD:
        return _signed(identified)
    middle = len(identified) // 2
    with ThreadPoolExecutor(1) as pool:
        second_half = pool.submit(_signed, identified[middle:])
        return _signed(identified[:middle]) + second_half.result()


def _identified(raw: object) -> Event | Defect:
    try:
        return check_id(raw)
    except InvalidEvent as error:
        return error.defect


def _signed(events: list[Event | Defect]) -> list[Event | Defect]:
    return [e if isinstance(e, Defect) or is_signed(e) else Defect.BAD_SIGNATURE for e in events]
