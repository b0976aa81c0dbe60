"""Coverage-guided fuzzing of our own parsers. It needs atheris, which CI does not install.

python -m tests.protocol.fuzz envelope|frames|settings|content -max_total_time=30
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["seeds", "tomllib"]):
    from seeds.capabilities.builtin import BUILT_IN
    from seeds.protocol.reading import KINDS_READ
    from seeds.settings.table import PARSERS
    from tests.protocol import parsers
    from tests.support import odd_events

_CAPABILITIES, _SETTINGS = list(BUILT_IN), list(PARSERS)
_TASK_FIELDS = b'"input": {"text": "{\\"a\\": [1]}. Bonjour le monde.", "lang": "fr"}'
_OUTPUT = '{"text": "Hello. [1]", "pretty": "{}", "epoch": 1, "iso": "2027-01-15T08:00:00Z"}'


def envelope(_folder):
    return parsers.check_envelope, [parsers.SIGNED.to_wire()]


def frames(_folder):
    def run(data):
        parsers.check_frames(data[1:], sum(data[:1]) % 40 + 1)

    return run, [b"\3data: 1\n\n: ping\r\n\r\ndata: {not JSON\n\n"]


def settings(folder):
    def run(data):
        value = data.partition(b"=")[2].strip(b' "').decode(errors="surrogateescape")
        parsers.check_settings(folder, data[1:], _SETTINGS[sum(data[:1]) % len(_SETTINGS)], value)

    values = ("1", '"6h"', '"http://u:p@[::1]:80/api"', '["a"]', "{a = {b = 1.5}}", '"~/a"')
    examples = [f"{chr(n)}{name} = {value}" for n, name in enumerate(_SETTINGS) for value in values]
    return run, [example.encode() for example in examples]


def content(folder):
    """An input is two bytes of choices, the task's fields, the event's content, and its tags."""
    desks = [parsers.Clerk(folder, strictness) for strictness in ("structural", "known-answer")]

    def run(data):
        kind, choice = data[:2].ljust(2)
        fields, text, *tags = (data[2:].decode(errors="replace") + "|").split("|")
        capability, kind = _CAPABILITIES[choice // 2 % 4], KINDS_READ[kind % len(KINDS_READ)]
        desks[choice % 2].check(capability, fields, kind, text, [tag.split() for tag in tags])

    def example(kind, choice, place):
        text = "{" + place.replace("@", _OUTPUT) + "}"
        fields = place.replace("@", "10").encode() if kind == 50 else _TASK_FIELDS
        return bytes([KINDS_READ.index(kind), choice]) + fields + f"|{text}|e <task>".encode()

    places = [(kind, place) for kind in KINDS_READ for place in odd_events.FIELDS.get(kind, [""])]
    return run, [example(kind, choice, place) for kind, place in places for choice in range(8)]


if __name__ == "__main__":
    target = {t.__name__: t for t in (envelope, frames, settings, content)}[sys.argv.pop(1)]
    with tempfile.TemporaryDirectory() as scratch:
        run, examples = target(Path(scratch))
        corpus = Path(scratch) / "corpus"
        corpus.mkdir()
        for number, example in enumerate(examples):
            (corpus / str(number)).write_bytes(example)
        atheris.Setup([*sys.argv, str(corpus)], atheris.instrument_func(run))
        atheris.Fuzz()
