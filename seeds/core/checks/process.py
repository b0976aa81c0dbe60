"""Call a check in a child process, which is started when needed and killed when it hangs."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import trio

from seeds.capabilities import host
from seeds.protocol.events import load_json

CALL_TIMEOUT = 5
LOAD_TIMEOUT = 30
MAX_ANSWER_BYTES = 32768


class PluginError(Exception):
    """Says in one line how a child process failed to answer."""


class ChildProcess:
    """Runs a module that calls `host.serve`, and exchanges JSON with it."""

    def __init__(self, module: str, argument: str) -> None:
        self._command = [sys.executable, "-P", "-m", module, argument]
        self._process: trio.Process | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    async def aclose(self) -> None:
        process, self._process = self._process, None
        if process and process.stdio:
            with suppress(ProcessLookupError, PermissionError):  # All of them have exited.
                os.killpg(process.pid, signal.SIGKILL)  # Whatever it started goes with it.
            with trio.CancelScope(shield=True):
                await process.wait()
                await process.stdio.aclose()

    async def start(self) -> None:
        try:
            self._process = await trio.lowlevel.open_process(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={k: v for k, v in os.environ.items() if not k.startswith("ANP2_")},
                start_new_session=True,  # Ctrl-C is for the service to handle.
            )
        except OSError as error:
            raise PluginError(f"its process cannot start: {error.strerror}") from None

    async def exchange(self, request: Mapping[str, object], seconds: int) -> dict[str, Any]:
        """Send a request and return its answer. Kill a child that hangs or answers too much.

        The answer is the reply's `value`. Raise `PluginError` if the child reports an error, exits,
        answers too much or takes more than `seconds`.
        """
        assert self._process is not None and self._process.stdio is not None
        pipe, line = self._process.stdio, b""
        try:
            with trio.fail_after(seconds):
                await pipe.send_all(json.dumps({**request, "timeout": seconds}).encode() + b"\n")
                while not line.endswith(b"\n"):
                    chunk = await pipe.receive_some()
                    line += chunk
                    if not chunk or len(line) > MAX_ANSWER_BYTES:
                        raise trio.BrokenResourceError
        except (trio.TooSlowError, trio.BrokenResourceError) as error:
            await self.aclose()
            hung = isinstance(error, trio.TooSlowError)
            cause = f"no answer in {seconds} s" if hung else "it exited, or answered over 32 KB"
            raise PluginError(cause) from None
        answer = load_json(line)
        if not isinstance(answer, dict) or "value" not in answer:
            raise PluginError(answer.get("error") if isinstance(answer, dict) else "bad answer")
        return dict(answer["value"])


class PluginProcess(ChildProcess):
    """Runs one plug-in in a child process. If the child dies, the next call starts another."""

    def __init__(self, name: str) -> None:
        super().__init__(host.__name__, name)
        self.output_example: dict[str, object] = {}

    async def call(self, call: str, **arguments: object) -> dict[str, Any]:
        if not self.is_running:
            await self.start()
            try:
                self.output_example = await self.exchange({"call": "describe"}, LOAD_TIMEOUT)
            except PluginError:
                await self.aclose()
                raise
        return await self.exchange({"call": call, **arguments}, CALL_TIMEOUT)
