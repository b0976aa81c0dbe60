"""Plug-ins that misbehave. The tests put this file on the services' path as a package's module."""

import os
import subprocess
import sys
import time
from pathlib import Path

from seeds.capabilities import Assessment

FINE = Assessment(True, 1.0, ("Fine.",))


def _raise():
    raise RuntimeError("out of order")


def _hang():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
    Path(__file__).with_name("hung").write_text(f"{os.getpid()} {child.pid}")
    time.sleep(120)


def _print():
    print('{"value": {"passed": false, "score": 0, "reasons": []}}', flush=True)
    print("noise" * 100_000, file=sys.stderr)
    return FINE


def _read_input():
    sys.stdin.read()
    return FINE


def _recover():
    return FINE if Path(__file__).with_name("mended").exists() else _raise()


class Obedient:
    """Its check does whatever the result's output names."""

    name = "test.obedient"

    @property
    def output_example(self):
        return {}

    def make_task(self, rng):
        print("making a task")
        return {}

    def check(self, task, result, strictness):
        return {
            "behave": lambda: FINE,
            "doubt": lambda: Assessment.unsure("It cannot tell."),
            "raise": _raise,
            "hang": _hang,
            "print": _print,
            "read input": _read_input,
            "recover": _recover,
            "exit": lambda: sys.exit(3),
            "return nonsense": lambda: True,
            "overrate": lambda: Assessment(True, 7, ()),
            "ramble": lambda: Assessment(True, 1, ("word " * 20_000,)),
            "split a character": lambda: Assessment(True, 1, ("\ud800",)),
        }[result.output]()


class Barren(Obedient):
    name = "test.barren"

    def make_task(self, rng):
        _raise()


class Slow(Obedient):
    name = "test.slow"

    def __init__(self):
        while not Path(__file__).with_name("loaded").exists():
            time.sleep(0.01)
