"""The process in which one plug-in runs: a JSON request a line in, a JSON answer a line out.

It holds no key, and it can be killed, so a plug-in that hangs or crashes harms nothing else.
"""

import json
import os
import signal
import sys
from importlib.metadata import entry_points
from random import Random
from typing import Any

from attrs import asdict

from seeds.capabilities import Capability
from seeds.checks.installed import ENTRY_POINT_GROUP
from seeds.checks.request import CheckRequest

_ORPHAN_LIMIT = 60  # ends a hung call even if the service has been killed meanwhile


def _load(name: str) -> Capability:
    loaded = next(iter(entry_points(group=ENTRY_POINT_GROUP, name=name))).load()
    capability: Capability = loaded() if isinstance(loaded, type) else loaded
    if capability.name != name:
        raise ValueError(f"its name is {capability.name!r}, which is not its entry point's")
    return capability


def _answer(capability: Capability, request: dict[str, Any]) -> object:
    if request["call"] == "describe":
        return dict(capability.output_example)
    if request["call"] == "make_task":
        return dict(capability.make_task(Random()))
    return asdict(CheckRequest(**request["check"]).run(capability))


def main(name: str) -> None:
    # The pipes move aside, so that a plug-in's own reads and prints cannot touch them.
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    capability = None
    for line in requests:
        signal.alarm(_ORPHAN_LIMIT)
        try:
            capability = capability or _load(name)
            answer = json.dumps({"value": _answer(capability, json.loads(line))}, allow_nan=False)
        except Exception as error:
            answer = json.dumps({"error": f"{type(error).__name__}: {error}"[:300]})
        signal.alarm(0)
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
