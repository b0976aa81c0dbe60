"""What must hold of our parsers for any input. `fuzz.py` and `test_parsers.py` both call these."""

import itertools
import json

from seeds.app.explain import explain
from seeds.app.identity import identify, policy_of
from seeds.capabilities.builtin import BUILT_IN
from seeds.core.domain.decisions import Action
from seeds.core.domain.policy import Service
from seeds.core.relay.pages import FrameReader
from seeds.errors import SetupError
from seeds.protocol.events import Defect, InvalidEvent, load_json, verify
from seeds.requester.messages import hint
from seeds.requester.rules import hints
from seeds.settings import loading, table
from seeds.verifier import messages
from tests.support.agents import Actor
from tests.support.desk import Desk

NOW = 1_800_000_000
TASK_ID = "<task>"
"""In content or a tag, this stands for the id of a task that exists."""
SIGNED = Actor(seed=bytes(32)).sign(1, "hello", [("t", "lobby")], at=NOW)


def check_envelope(data):
    """Without the key, nobody can make a second event that verifies."""
    try:
        event = verify(load_json(data))
    except InvalidEvent:
        return
    assert event == SIGNED


def check_frames(data, chunk_size):
    """However the bytes are cut up, each whole line of data gives one frame."""
    lines = [line[5:] for line in data.split(b"\n")[:-1] if line.startswith(b"data:")]
    expected = [Defect.BROKEN_FRAME if v is None else v for v in map(load_json, lines)]
    reader = FrameReader()
    chunks = (data[start : start + chunk_size] for start in range(0, len(data), chunk_size))
    assert repr([frame for chunk in chunks for frame in reader.feed(chunk)]) == repr(expected)


def check_settings(folder, file, name, value):
    """Settings load and can be shown, or are refused with a message."""
    (folder / "seeds.toml").write_bytes(file)
    for config, environ in (
        (folder / "seeds.toml", {}),
        (None, {loading.variable_for(name): value}),
    ):
        try:
            loaded = loading.load(config, environ, {})
        except SetupError as error:
            assert str(error)
        else:
            assert json.loads(json.dumps(table.effective(loaded))).keys() == table.PARSERS.keys()


class Clerk(Desk):
    """Both services' way from a verified event to what they would publish."""

    def __init__(self, folder, strictness):
        chosen = {
            "capabilities": list(BUILT_IN),
            "verifier.strictness": strictness,
            "state_dir": str(folder),
        }
        loaded = loading.load(None, {}, {name: ("", value) for name, value in chosen.items()})
        identity = identify(loaded, list(Service), create=False)
        super().__init__(folder / f"{strictness}.db", policy_of(loaded, identity), NOW)
        self.keys = identity.keys
        self._seeds = (number.to_bytes(32) for number in itertools.count())

    def check(self, capability, task_fields, kind, content, tags=()):
        """Store a task, and any event about it. All that we would publish can be published."""
        requester, stranger = (Actor(seed=next(self._seeds), bits=0) for _ in range(2))
        task = requester.sign(50, f'{{"cap": "{capability}", {task_fields}}}', at=NOW)
        tags = [[value.replace(TASK_ID, task.id) for value in tag] for tag in tags]
        odd = stranger.sign(kind, content.replace(TASK_ID, task.id), tags, at=NOW)
        events = [task, stranger.profile(at=NOW - 1), odd]
        before = self.mirror.events.total()
        self.ingester.store([verify(load_json(event.to_wire())) for event in events], NOW)
        assert self.mirror.events.total() == before + len(events)

        snapshot = self.config.snapshot()
        for slip in hints.owed(*self.agents.decide(stranger.id, snapshot, NOW), snapshot, NOW):
            self.sign(hint(slip, {}))
        for some_id in (stranger.id, task.id, odd.id):
            found = explain(self.view(), some_id)
            json.dumps(found and found.as_json(), allow_nan=False)
        settlement = self.settlements.settlement(task.id, self.policy)
        facts, outcome = self.tasks.decide(settlement, snapshot, NOW)
        if outcome.action in (Action.PASS, Action.FAIL):
            assert kind == 52
            self.sign(messages.verdict(facts, outcome, self.config.snapshot()))

    def sign(self, draft):
        event = self.keys[Service.VERIFIER].sign(draft, NOW)
        assert len(event.content.encode()) <= 65536
        assert all(len(value.encode()) <= 1024 for tag in event.tags for value in tag)
