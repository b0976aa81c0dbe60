"""No input breaks a parser: odd events through the real relay, and seeded property tests."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seeds.capabilities.builtin import BUILT_IN
from seeds.protocol.reading import KINDS_READ
from seeds.settings.table import PARSERS
from tests.protocol import parsers
from tests.support.agents import DEMO, Actor
from tests.support.odd_events import FIELDS, ODD_CONTENT, ODD_TAGS, ODD_VALUES, odd_fields
from tests.support.waiting import wait_until

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
keys = st.sampled_from(["text", "pretty", "summary", "iso", "epoch", "amount", "id"])
values = st.recursive(scalars, lambda v: st.lists(v) | st.dictionaries(keys, v), max_leaves=6)
json_texts = values.map(json.dumps) | st.sampled_from(ODD_VALUES)
tags = st.lists(st.lists(st.sampled_from(["e", "p", "t", "hint", parsers.TASK_ID, ""]), max_size=3))


def fields_of(kind):
    return st.builds(lambda p, v: p.replace("@", v), st.sampled_from(FIELDS[kind]), json_texts)


@pytest.fixture(scope="module", params=["structural", "known-answer"])
def desk(request, tmp_path_factory):
    desk = parsers.Clerk(tmp_path_factory.mktemp("desk"), request.param)
    yield desk
    desk.mirror.close()


@given(st.sampled_from(list(json.loads(parsers.SIGNED.to_wire()))), json_texts)
def test_an_event_with_any_field_changed_does_not_verify(name, value):
    parsers.check_envelope(parsers.SIGNED.to_wire()[:-1] + f',"{name}":{value}}}'.encode())


@given(st.lists(st.sampled_from([b"\n", b"\n\n", b"\r\n", b"data: 12", b"x"])), st.integers(1, 40))
def test_each_line_of_data_is_a_frame_however_the_bytes_are_cut(pieces, chunk_size):
    parsers.check_frames(b"".join(pieces), chunk_size)


@given(name=st.sampled_from(list(PARSERS)), value=json_texts | st.text())
def test_any_setting_is_loaded_or_refused_with_a_message(tmp_path, name, value):
    parsers.check_settings(tmp_path, f"{name} = {value}".encode(), name, value)


@given(capability=st.sampled_from(list(BUILT_IN)), task=fields_of(50), result=fields_of(52))
def test_any_result_to_any_task_is_judged_or_left(desk, capability, task, result):
    desk.check(capability, task, 52, f"{{{result}}}")


@given(kind=st.sampled_from(KINDS_READ), data=st.data(), tags=tags)
def test_any_content_of_any_kind_is_stored(desk, kind, data, tags):
    shaped = fields_of(kind).map("{{{}}}".format) if kind in FIELDS else json_texts
    content = data.draw(shaped | st.sampled_from(ODD_CONTENT) | st.text())
    desk.check(DEMO, '"input": {}', kind, content, tags)


def publish_odd_events(relay):
    """Returns those of the kinds that we read which the relay accepted."""
    accepted = []

    def offer(author, kind, content, tags=ODD_TAGS):
        event = author.sign(kind, content, tags)
        if author.bits == 0:  # straight into the log, to spare the proof of work
            relay.load([event])
        else:
            headers = {"content-type": "application/json", "connection": "close"}
            if not relay.http.post("/events", content=event.to_wire(), headers=headers).is_success:
                return None
        accepted.append(event)
        return event

    for kind in (*KINDS_READ, 2**53 - 1):
        for content in ODD_CONTENT:
            offer(Actor(), kind, content)
        for fields in odd_fields(kind):
            if kind == 50:
                task = offer(Actor(bits=0), 50, f'{{"cap": "{DEMO}", {fields}}}')
                offer(Actor(), 52, {"task_id": task.id, "output": "hello everyone"})
            else:
                task = offer(Actor(bits=0), 50, {"cap": DEMO, "input": {"text": "bonjour"}})
                offer(Actor(), kind, "{" + fields.replace(parsers.TASK_ID, task.id) + "}")
    return [event for event in accepted if event.kind in KINDS_READ]


@pytest.mark.slow
def test_every_odd_event_is_taken_in_live_and_from_history_and_harms_nobody(relay, home):
    def assert_unharmed(services):
        wait_until(lambda: services.metric("events_total", kind="50") >= len(relay.events(50)))
        task = Actor(relay).earn()
        wait_until(lambda: relay.announcements(task["id"]) == ["release"], "the announcement", 60)
        status = services.status()
        assert (status["ready"], status["relay"]["missing_events"]) == (True, 0)
        assert status["relay"]["mirror_events"] > len(odd) > 700
        assert services.metric("events_rejected_total", reason="bad_content") > 150
        assert services.metric("relay_errors_total") == 0

    services = home.start()
    odd = publish_odd_events(relay)
    assert_unharmed(services)
    services.stop()
    (home.state / "mirror.db").unlink()
    assert_unharmed(home.start())

    for kind in (53, 54):
        tasks = [event["body"]["task_id"] for event in relay.events(kind, home.verifier)]
        assert len(tasks) == len(set(tasks))
    assert len(relay.events(50, home.issuer)) == 2
    # The relay's own ledger did not survive these events, and we never needed it.
    assert relay.http.get(f"/agents/{home.issuer}/credit").status_code == 500
