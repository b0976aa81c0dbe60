"""Run one plug-in in a child process, which reads requests and writes answers as JSON lines.

The process holds no key and can be killed, so a plug-in that hangs or crashes harms nothing else.
"""

import json
import os
import signal
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from random import Random
from typing import Any

from attrs import asdict

from seeds.capabilities import Capability
from seeds.capabilities.plugins import ENTRY_POINT_GROUP, CheckRequest

# An alarm this long after a call's timeout ends a hung call even if the service has been killed.
_ORPHAN_SECONDS = 30


@cache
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


def serve(respond: Callable[[dict[str, Any]], object]) -> None:
    """Answer each request on standard input with `respond`, until the parent closes the pipe.

    An exception from `respond` is sent as an error. A call that far outlasts its request's
    `timeout` kills the process. Standard input and output are pointed at the null device for good.
    """
    # The pipes move aside, so that a plug-in's own reads and prints cannot touch them.
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    for line in requests:
        request = json.loads(line)
        signal.alarm(request["timeout"] + _ORPHAN_SECONDS)
        try:
            answer = json.dumps({"value": respond(request)}, allow_nan=False)
        except Exception as error:
            answer = json.dumps({"error": f"{type(error).__name__}: {error}"[:300]})
        signal.alarm(0)
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    serve(lambda request: _answer(_load(sys.argv[1]), request))
