"""Whatever becomes of standard error, lines are written in order or counted."""

import json
import os
import pty
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
from structlog.testing import capture_logs

from seeds.core import logs
from tests.support.tools import ROOT

LINES = [b"%099d\n" % number for number in range(2000)]  # more than a pipe holds


@pytest.fixture
def pipe():
    with ExitStack() as stack:
        yield [
            stack.enter_context(os.fdopen(fd, mode, 0))
            for fd, mode in zip(os.pipe(), ("rb", "wb"), strict=True)
        ]


def written_to(descriptor):
    outlet = logs.Outlet(descriptor)
    for line in LINES:
        outlet.write(line)
    return outlet


def read_all(outlet, pipe):
    def finish():
        outlet.drain(30)
        pipe[1].close()

    threading.Thread(target=finish).start()
    return pipe[0].read().splitlines(keepends=True)


@pytest.mark.parametrize("blocking", [True, False])
def test_a_late_reader_gets_every_line_in_order(pipe, blocking):
    os.set_blocking(pipe[1].fileno(), blocking)
    outlet = written_to(pipe[1].fileno())
    assert (read_all(outlet, pipe), outlet.dropped) == (LINES, 0)


def test_a_stalled_reader_loses_whole_lines_which_are_counted(pipe, monkeypatch):
    monkeypatch.setattr(logs, "MAX_BACKLOG_BYTES", 10_000)
    outlet = written_to(pipe[1].fileno())
    got = read_all(outlet, pipe)
    assert 0 < outlet.dropped == len(LINES) - len(got)
    assert got == sorted(set(got) & set(LINES))


def test_every_line_is_counted_when_nothing_takes_it(pipe):
    pipe[0].close()
    window, terminal = pty.openpty()
    os.close(window)
    full = os.open("/dev/full", os.O_WRONLY)
    for descriptor in (pipe[1].fileno(), terminal, full, None):
        outlet = written_to(descriptor)
        assert (outlet.drain(30), outlet.dropped) == (True, len(LINES))
    os.close(terminal)
    os.close(full)


def test_a_line_cut_by_a_full_disk_does_not_spoil_the_next(tmp_path, monkeypatch):
    write, room = os.write, [6]

    def write_what_fits(descriptor, data):
        if not room:
            raise OSError("No space left on device")
        return write(descriptor, data[: room.pop()])

    with (tmp_path / "log").open("wb") as file:
        outlet = logs.Outlet(file.fileno())
        with monkeypatch.context() as patch:
            patch.setattr(os, "write", write_what_fits)
            for line in (b"one\ntwo\n", b"three\n"):
                outlet.write(line)
        outlet.write(b"four\n")
    assert ((tmp_path / "log").read_text(), outlet.dropped) == ("one\ntw\nfour\n", 2)


def test_a_new_level_applies_at_once():
    with capture_logs() as lines:
        for level in ("warning", "debug"):
            logs.set_level(level)
            logs.log.info("heard", at=level)
    assert lines == [{"event": "heard", "at": "debug", "log_level": "info"}]


def test_an_exit_loses_nothing_and_the_fatal_line_comes_last():
    code = """if True:
        from seeds.core import logs
        logs.configure("info")
        for number in range(2000):
            logs.log.info("line", number=number)
        logs.print_fatal("the end")
        raise SystemExit(2)
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)
    *lines, last = done.stderr.splitlines()
    assert [json.loads(line)["number"] for line in lines] == list(range(2000))
    assert (last, done.returncode) == ("the end", 2)
