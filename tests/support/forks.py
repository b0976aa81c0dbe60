"""Starts processes as forks of one that has already imported the relay and the services.

The imports take longer than most tests do, and this way each test worker pays for them once.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.support.preloaded"])
_SCRIPT = str(Path(sys.executable).with_name("anp2-seeds"))


def start(argv, env, stdout, stderr):
    """Start a program that writes to the given files, and return a `Popen` or its like.

    Only `anp2-seeds` and `python -m MODULE` are forked, and only for a test, since a benchmark
    measures real starts. A variable such as PYTHONPATH also needs a new interpreter to read it.
    """
    argv = list(map(str, argv))
    as_module = [sys.executable, "-m", "seeds", *argv[1:]] if argv[0] == _SCRIPT else argv
    stdout.write_bytes(b"")
    stderr.write_bytes(b"")
    changed = {name for name, _ in env.items() ^ os.environ.items()}
    if (
        as_module[:2] == [sys.executable, "-m"]
        and "PYTEST_CURRENT_TEST" in os.environ
        and not any(name.startswith("PYTHON") for name in changed)
    ):
        return Fork(as_module, env, stdout, stderr)
    with stdout.open("a") as out, stderr.open("a") as err:
        return subprocess.Popen(argv, env=env, stdout=out, stderr=err)


def run(argv, env, timeout=90):
    """Run a program to its end, and return its exit status and output as `subprocess.run` does."""
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        process = start(argv, env, out, err)
        try:
            status = process.wait(timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(argv, status, out.read_text(), err.read_text())


class Fork:
    """Runs `python -m MODULE` in a fork, behind the part of `Popen` that the tests use."""

    def __init__(self, argv, env, stdout, stderr):
        self.args = argv
        arguments = (argv[2:], env, stdout, stderr)
        self._process = FORKS.Process(target=_run_module, args=arguments, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def redirect(descriptor, path):
    """Append all that this process writes to the descriptor to a file."""
    with path.open("a") as file:
        os.dup2(file.fileno(), descriptor)


def _run_module(argv, env, stdout, stderr):
    redirect(1, stdout)
    redirect(2, stderr)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = argv
    runpy.run_module(argv[0], run_name="__main__", alter_sys=True)
