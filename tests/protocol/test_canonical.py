"""Our ids come from the standard JSON encoder, and are those of RFC 8785."""

import pytest
import rfc8785
from hypothesis import example, given
from hypothesis import strategies as st

from seeds.protocol.events import Kind, canonical

texts = st.text(st.characters(exclude_categories=()), max_size=12)
integers = st.integers(-(2**53) - 2, 2**53 + 2) | st.sampled_from(Kind)


@given(texts, integers, integers, st.lists(st.lists(texts, max_size=3), max_size=3), texts)
@example("", 2**53 - 1, -(2**53) + 1, [[]], "")
@example("", 2**53, 0, [], "")
@example("", 0, -(2**53), [], "")
@example("", 0, 0, [["\ud83d\ude00"]], "")
def test_any_event_has_the_same_bytes_or_none(author, date, kind, tags, content):
    try:
        expected = rfc8785.dumps((author, date, int(kind), tags, content))
    except rfc8785.CanonicalizationError:
        with pytest.raises(ValueError, match=r"surrogates|too large"):
            canonical(author, date, kind, tags, content)
    else:
        assert canonical(author, date, kind, tags, content) == expected


def test_every_character_is_written_the_same():
    text = "".join(chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000)
    assert canonical("", 0, 0, (), text) == rfc8785.dumps(("", 0, 0, (), text))
