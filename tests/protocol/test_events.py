"""Ids, signatures and proof of work, against the official client and the relay's own code."""

import json

import pytest
from anp2_client import Agent, crypto
from anp2_client.pow import verify_pow
from anp2_relay.events import Event as RelayEvent
from hypothesis import example, given
from hypothesis import strategies as st

from seeds.protocol.events import Defect, Draft, InvalidEvent, Key, verify
from seeds.protocol.reading import content_fields
from tests.support.agents import mine

SEED = bytes(range(32))
KEY = Key(SEED)
TAGS = st.lists(st.lists(st.text(max_size=8), max_size=3).map(tuple), max_size=3).map(tuple)


@given(st.integers(0, 2**53 - 1), TAGS, st.text(), st.integers(0, 2**40))
@example(1, (("t", "é"),), '\u2028\x00\x7f"\\😀', 1)
def test_our_events_are_byte_for_byte_the_clients_and_valid_at_the_relay(kind, tags, content, at):
    event = KEY.sign(Draft(kind, content, tags), at)
    wire = json.loads(event.to_wire())
    assert event.agent_id == crypto.agent_id_from_private(SEED.hex())
    assert event.id == crypto.compute_event_id(KEY.id, at, kind, wire["tags"], content)
    assert event.sig == crypto.sign_event_id(event.id, SEED.hex())
    assert RelayEvent(**wire).is_valid() == (True, None)
    assert verify(wire) == event


def test_we_verify_what_the_client_publishes(relay):
    with Agent(SEED.hex(), relay_url=relay.url) as agent:
        receipt = agent.declare_profile(name="Zoë \u2028", description="")
        (raw,) = agent.query(kinds=[0])
    assert verify(raw).id == receipt["id"]


@pytest.mark.parametrize(
    ("change", "defect"),
    [
        ({"content": "other"}, Defect.WRONG_ID),
        ({"sig": "0" * 128}, Defect.BAD_SIGNATURE),
        ({"sig": "zz" * 64}, Defect.BAD_ENVELOPE),
        ({"kind": True}, Defect.BAD_ENVELOPE),
        ({"created_at": 2**53}, Defect.BAD_ENVELOPE),
        ({"tags": [["e", 1]]}, Defect.BAD_ENVELOPE),
        ({"content": "\ud800"}, Defect.BAD_ENVELOPE),
    ],
)
def test_a_tampered_event_is_refused_with_its_defect(change, defect):
    wire = json.loads(KEY.sign(Draft(1, "hello"), 1).to_wire())
    with pytest.raises(InvalidEvent) as caught:
        verify(wire | change)
    assert caught.value.defect is defect


@pytest.mark.parametrize("bits", [1, 12, 13, 16])
@pytest.mark.parametrize("content", ["", '["nonce","', "é" * 500])
def test_the_client_accepts_our_proof_of_work(bits, content):
    draft = mine(Draft(50, content, (("t", '["nonce","'),)), KEY.id, 1000, bits)
    assert verify_pow(json.loads(KEY.sign(draft, 1000).to_wire()), bits)


def test_a_key_shows_only_its_public_half():
    assert SEED.hex() not in repr(KEY)
    assert KEY.id in repr(KEY)


@given(st.text('[]{}",:\\1 ', max_size=8), st.sampled_from([98, 99, 100, 1098, 20_000]))
@example('"]\\""', 1098)
@example('{"[":[]}', 1098)
@example("1,", 1098)
def test_content_is_valid_or_not_whatever_its_depth(core, depth):
    def nested(depth, beside):
        return f'{{"x": {"[" * depth}{core}{"]" * depth}, "y": {beside}, "task_id": "t"}}'

    fields = content_fields(nested(depth, "[" * 2000 + "]" * 2000))
    try:
        json.loads(nested(10, 0))
    except ValueError:
        assert fields is None
    else:
        assert fields["task_id"] == "t"
