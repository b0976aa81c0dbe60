"""What must hold of our parsers for any input. `fuzz.py` and `test_parsers.py` both call these."""

import itertools
import json
import re
from types import SimpleNamespace

from seeds import settings
from seeds.capabilities.builtin import BUILT_IN
from seeds.economy import messages
from seeds.economy.outcomes import Action, Service
from seeds.errors import SetupError
from seeds.monitoring.metrics import Metrics
from seeds.protocol.bodies import KINDS_READ
from seeds.protocol.events import InvalidEvent, load_json, verify
from seeds.relay.frames import FrameLimit
from seeds.relay.timing import Signal
from seeds.services.identity import identify
from seeds.services.inquiry import Inquiry
from seeds.services.intake import Intake
from seeds.services.reviewer import Reviewer
from seeds.store.mirror import Mirror
from tests.support.agents import Actor

NOW = 1_800_000_000
TASK_ID = "<task>"
"""In content or a tag, this stands for the id of a task that exists."""
SIGNED = Actor(seed=bytes(32)).sign(1, "hello", [("t", "lobby")], at=NOW)
_FRAME_LIMIT = 16


def check_envelope(data):
    """Without the key, nobody can make a second event that verifies."""
    try:
        event = verify(load_json(data))
    except InvalidEvent:
        return
    assert event == SIGNED


def check_frames(data, chunk_size):
    """However the bytes are cut up, just the frames within the limit come out."""
    frames = [found[0] for found in re.finditer(rb"(?s).*?\n\r?\n", data)]
    oversized = []
    limit = FrameLimit(_FRAME_LIMIT, lambda: oversized.append(True))
    chunks = (data[start : start + chunk_size] for start in range(0, len(data), chunk_size))
    fitting = [frame for frame in frames if len(frame) <= _FRAME_LIMIT]
    assert b"".join(map(limit.feed, chunks)) == b"".join(fitting)
    assert len(oversized) == len(frames) - len(fitting)


def check_settings(folder, file, name, value):
    """Settings load and can be shown, or are refused with a message."""
    (folder / "seeds.toml").write_bytes(file)
    for config, environ in (
        (folder / "seeds.toml", {}),
        (None, {settings.variable_for(name): value}),
    ):
        try:
            loaded = settings.load(config, environ, {})
        except SetupError as error:
            assert str(error)
        else:
            assert (
                json.loads(json.dumps(settings.effective(loaded))).keys() == settings.PARSERS.keys()
            )


class Desk:
    """Both services' way from a verified event to a verdict, with no relay."""

    def __init__(self, folder, strictness):
        chosen = {
            "capabilities": list(BUILT_IN),
            "verifier.strictness": strictness,
            "state_dir": str(folder),
        }
        loaded = settings.load(None, {}, {name: ("", value) for name, value in chosen.items()})
        self.keys, self.policy = identify(loaded, list(Service), create=False)
        self.mirror = Mirror.open(folder / f"{strictness}.db", self.policy, list(Service))
        self.inquiry, metrics = Inquiry(self.mirror), Metrics()
        reviewer = Reviewer(self.inquiry, metrics)
        reviewer.live, reviewer.on_slip = True, lambda slip: self.sign(messages.hint(slip, {}))
        self.intake = Intake(reviewer, SimpleNamespace(now=lambda: NOW), Signal(), metrics)
        self._seeds = (number.to_bytes(32) for number in itertools.count())

    def check(self, capability, task_fields, kind, content, tags=()):
        """Store a task, and any event about it. All that we would publish can be published."""
        requester, stranger = (Actor(seed=next(self._seeds), bits=0) for _ in range(2))
        task = requester.sign(50, f'{{"cap": "{capability}", {task_fields}}}', at=NOW)
        tags = [[value.replace(TASK_ID, task.id) for value in tag] for tag in tags]
        odd = stranger.sign(kind, content.replace(TASK_ID, task.id), tags, at=NOW)
        events = [task, stranger.profile(at=NOW - 1), odd]
        before = sum(map(self.mirror.log.count, KINDS_READ))
        self.intake.store([verify(load_json(event.to_wire())) for event in events], NOW)
        assert sum(map(self.mirror.log.count, KINDS_READ)) == before + len(events)

        settlement = self.inquiry.settlement(task.id)
        facts, outcome = self.inquiry.task(settlement, NOW)
        if outcome.action in (Action.PASS, Action.FAIL):
            assert kind == 52
            self.sign(messages.verdict(settlement, outcome, facts.check, self.policy))

    def sign(self, draft):
        event = self.keys[Service.VERIFIER].sign(draft, NOW)
        assert len(event.content.encode()) <= 65536
        assert all(len(value.encode()) <= 1024 for tag in event.tags for value in tag)
