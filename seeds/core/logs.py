"""Write structured logs on standard error: readable on a terminal, and JSON anywhere else.

A message is fixed text, and all that varies goes in fields, which both renderers escape. A slow
reader cannot stop or slow the program, because lines that it does not take are dropped and counted.

Every command imports this module and few of them log, so structlog is imported on first use.
"""

import atexit
import io
import os
import select
import stat
import sys
import threading
from functools import partialmethod

MAX_BACKLOG_BYTES = 4 << 20
LAST_WAIT = 2.0
_LEVELS = ("debug", "info", "warning", "error", "critical")

_least = 0
_outlet: "Outlet | None" = None


class Logger:
    """Writes log lines, and checks the log level at each call so that a reload can change it."""

    def _log(self, level: str, message: str, /, **fields: object) -> None:
        if _LEVELS.index(level) >= _least:
            import structlog

            getattr(structlog.get_logger(), level)(message, **fields)

    debug = partialmethod(_log, "debug")
    info = partialmethod(_log, "info")
    warning = partialmethod(_log, "warning")
    error = partialmethod(_log, "error")


log = Logger()


def configure(level: str) -> None:
    import structlog

    _guard_stderr()
    set_level(level)
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    stamp = structlog.processors.TimeStamper("iso")
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(repr_native_str=True, sort_keys=False)
        stamp = structlog.processors.TimeStamper("%H:%M:%S", utc=False)
    structlog.configure(
        processors=[structlog.processors.add_log_level, stamp, renderer],
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )


def set_level(level: str) -> None:
    """Change the log level at once. The level "critical" logs nothing, so needs no `configure`."""
    global _least
    _least = _LEVELS.index(level)


def lines_dropped() -> int:
    return _outlet.dropped if _outlet else 0


def print_fatal(line: str) -> None:
    """Print a plain line after all that was logged. A failure to write the line is ignored."""
    _guard_stderr()
    sys.stderr.write(line + "\n")


def _guard_stderr() -> None:
    """Replace `sys.stderr`, so that warnings and tracebacks stay in order and never block."""
    global _outlet
    if _outlet is None:
        # If it was closed at the start, descriptor 2 is by now some other file of ours.
        original = sys.__stderr__
        _outlet = Outlet(original.fileno() if original else None)
        encoding = original.encoding if original else "utf-8"
        sys.stderr = io.TextIOWrapper(_outlet, encoding, "backslashreplace", line_buffering=True)
        atexit.register(_outlet.drain, LAST_WAIT)


class Outlet(io.RawIOBase):
    """Write lines to a descriptor in order, without raising or waiting for a reader.

    A thread does the waiting, because O_NONBLOCK would also change the descriptor for the other
    processes that share it. A file has no reader to wait for, so it is written at once, and a
    kill loses nothing.
    """

    name = "<stderr>"

    def __init__(self, descriptor: int | None) -> None:
        self.dropped = 0
        self._descriptor = descriptor
        self._backlog = bytearray()
        self._changed = threading.Condition()
        self._mid_line = False
        self._at_once = descriptor is None or stat.S_ISREG(os.fstat(descriptor).st_mode)
        if not self._at_once:
            threading.Thread(target=self._pump, name="stderr", daemon=True).start()

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._descriptor is not None and os.isatty(self._descriptor)

    def write(self, lines: bytes, /) -> int:  # type: ignore[override]
        with self._changed:
            if self._at_once:
                self.dropped += self._send(lines)
            elif len(self._backlog) + len(lines) > MAX_BACKLOG_BYTES:
                self.dropped += lines.count(b"\n")
            else:
                self._backlog += lines
                self._changed.notify_all()
        return len(lines)

    def drain(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._backlog, seconds)

    def _pump(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._backlog)
                lines = bytes(self._backlog)
            lost = self._send(lines)
            with self._changed:
                del self._backlog[: len(lines)]
                self.dropped += lost
                self._changed.notify_all()

    def _send(self, lines: bytes) -> int:
        """Write the lines, and return how many of them were lost."""
        # A disk that filled in the middle of one line must not spoil the next.
        rest = b"\n" + lines if self._mid_line else lines
        while rest and self._descriptor is not None:
            try:
                sent = os.write(self._descriptor, rest)
            except BlockingIOError:  # Another process made the descriptor non-blocking.
                select.select([], [self._descriptor], [])
            except OSError:
                break
            else:
                self._mid_line = not rest.endswith(b"\n", 0, sent)
                rest = rest[sent:]
        return min(rest.count(b"\n"), lines.count(b"\n"))


def described(error: Exception) -> dict[str, str]:
    """Return the log fields that say what an unexpected error is, and where it was raised."""
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return {
        "error": f"{type(error).__name__}: {error}"[:200],
        "at": f"{place.filename}:{place.lineno}",
    }
