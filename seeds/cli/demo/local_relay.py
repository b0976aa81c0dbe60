"""The real relay, on a free loopback port, for as long as the demo lasts."""

import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

import trio

from seeds.errors import Fatal, SetupError

_HOST = "127.0.0.1"
_STARTS_WITHIN = 60


@asynccontextmanager
async def local_relay(folder: Path) -> AsyncIterator[str]:
    """Start the relay, and yield its URL."""
    if find_spec("anp2_relay") is None:
        raise SetupError('the demo needs the relay: install this package with its "demo" extra')
    with socket.create_server((_HOST, 0)) as spare:
        port = spare.getsockname()[1]
    env = {name: value for name, value in os.environ.items() if not name.startswith("ANP2_")}
    env |= {"ANP2_DB": str(folder / "relay.db"), "ANP2_HOST": _HOST, "ANP2_PORT": str(port)}
    process = await trio.lowlevel.open_process(
        [sys.executable, "-P", "-m", "anp2_relay"],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        await _wait_until_listening(process, port)
        yield f"http://{_HOST}:{port}"
    finally:
        process.kill()
        with trio.CancelScope(shield=True):
            await process.wait()


async def _wait_until_listening(process: trio.Process, port: int) -> None:
    with trio.move_on_after(_STARTS_WITHIN):
        while process.returncode is None:
            try:
                await (await trio.open_tcp_stream(_HOST, port)).aclose()
            except OSError:
                await trio.sleep(0.05)
            else:
                return
    raise Fatal(f"the relay did not start; to see why, run: {sys.executable} -m anp2_relay")
