"""An event that is parsed piece by piece has the same id, and costs little memory."""

import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seeds.core.relay.large_events import EventReader, LargeEventParser
from seeds.core.relay.pages import FrameReader, PageReader
from seeds.protocol.events import Defect, InvalidEvent, verify
from tests.support.agents import Actor

pytestmark = pytest.mark.slow

AUTHOR = Actor(seed=bytes(32))
STYLES = st.sampled_from([{"ensure_ascii": False}, {"indent": 1}, {"sort_keys": True}])


def pieces(text, size=65536):
    return (text[start : start + size] for start in range(0, len(text), size))


def parse(text, size):
    parser = LargeEventParser()
    for piece in pieces(text.encode(), size):
        parser.feed(piece)
    return verify(parser.finish())


@given(
    st.lists(st.lists(st.text(max_size=5), max_size=7), max_size=4),
    st.text(),
    STYLES,
    st.booleans(),
    st.integers(1, 50),
)
def test_any_event_verifies_however_it_is_written_and_cut(tags, content, style, backwards, size):
    event = AUTHOR.sign(1, content, tags, at=1)
    fields = {"topic": {"tags": [1]}} | json.loads(event.to_wire())
    found = parse(
        json.dumps(dict(reversed(fields.items())) if backwards else fields, **style), size
    )
    assert (found.id, found.content) == (event.id, content)
    assert found.tags == tuple(tag[:4] for tag in event.tags)


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_every_character_survives(ensure_ascii):
    text = "".join(chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000)
    event = AUTHOR.sign(1, "", [list(pieces(text, 250))], at=1)
    wire = json.dumps(json.loads(event.to_wire()), ensure_ascii=ensure_ascii)
    assert parse(wire, 65536).id == event.id


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"last"', b'"lost"'),
        (b'"last"', b'"last",""'),
        (b'"last"', b'"last",1'),
        (b'"last"', b'"last",[]'),
        (b'"last"', b'"\xff"'),
        (b'"content"', b'"kind":2,"content"'),
        (b'"content"', b'"tags":[],"content"'),
        (b'"kind":1', b'"kind":1.0'),
        (b'"kind":1', b'"kind":1' + b"0" * 5000),
        (b'"kind":1', b'"kind":1e99999999999999999999'),
        (b'"}', b'"'),
    ],
    ids=lambda text: text[:20],
)
def test_a_change_anywhere_in_a_large_event_is_noticed(old, new):
    def read(wire):
        reader = EventReader()
        for piece in pieces(wire):
            reader.feed(piece)
        return reader.finish()

    event = AUTHOR.sign(1, "", [["x" * 1000] * 200 + ["last"]], at=1)
    assert verify(read(event.to_wire())).id == event.id
    with pytest.raises(InvalidEvent):
        verify(read(event.to_wire().replace(old, new)))


def as_frames(wires):
    reader = FrameReader()
    return b"".join(b"data: %b\n\n" % wire for wire in wires), reader.feed, list


def as_page(wires):
    reader = PageReader(1000)
    return b"[%b]" % b",".join(wires), reader.feed, reader.finish


@pytest.mark.parametrize("form", [as_frames, as_page])
@pytest.mark.parametrize("values", [["ab"] * 400_000, ["x" * 1000] * 20_000], ids=["many", "long"])
def test_large_events_come_in_order_in_little_memory(form, values):
    tags = [[], [values], [], [values[:300]], [], [values]]
    events = [AUTHOR.sign(2, str(number), tag, at=1) for number, tag in enumerate(tags)]
    text, feed, finish = form([event.to_wire() for event in events])
    tracemalloc.start()
    try:
        raws = [raw for piece in pieces(text) for raw in feed(piece)] + finish()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [verify(raw).id for raw in raws] == [event.id for event in events]
    assert peak < 5e6


@pytest.mark.parametrize(
    "junk", [b'"' + b"x" * 3_000_000, b"[" * 3_000_000, b'{"tags":[' + b"[]," * 1_000_000], ids=len
)
def test_a_frame_past_the_relays_own_limits_is_skipped_and_the_next_is_read(junk):
    text, feed, _ = as_frames([junk, b"7"])
    assert [raw for piece in pieces(text) for raw in feed(piece)] == [Defect.OVERSIZED_FRAME, 7]
