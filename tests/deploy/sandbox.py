"""Runs what a unit or container would run, with its paths in a folder and its ports on loopback."""

import re
import subprocess
import sys
from pathlib import Path

from tests.support.relay import free_port
from tests.support.services import Process, clean_env

_PATH = re.compile(r"(?<![\w./:])/(?=(?:etc|run|tmp|var)\b)")
_ADDRESS = re.compile(r"\b[a-z0-9][a-z0-9.-]*:[0-9]{4,5}\b")


def installed(program):
    return str(Path(sys.executable).with_name(Path(program).name))


class Sandbox:
    """Only what is mounted exists, and `assert_confined` stands in for a read-only root.

    `addresses` maps each HOST:PORT that the deployment may name to one of the test's own.
    """

    def __init__(self, root, addresses):
        self.root, self.addresses = root, dict(addresses)
        self.argv, self.env = [], {}
        self.writable, self.processes = [], []
        self.host_config = None
        self._at_start = None
        root.mkdir(parents=True)

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def translate(self, text):
        text = _ADDRESS.sub(lambda found: self.addresses[found[0]], text)
        return _PATH.sub(f"{self.root}/", text)

    def expose(self, port):
        own = f"127.0.0.1:{free_port()}"
        self.addresses |= {f"0.0.0.0:{port}": own, f"127.0.0.1:{port}": own}

    def mount_folder(self, inside):
        self.path(inside).mkdir(parents=True, exist_ok=True)
        self.writable.append(self.path(inside))

    def mount_file(self, inside, text):
        file = self.path(inside)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(self.translate(text))
        file.chmod(0o400)

    def command(self, argv):
        return [installed(argv[0]), *map(self.translate, argv[1:])]

    def environment(self):
        translated = {name: self.translate(value) for name, value in self.env.items()}
        return translated | {"HOME": str(self.root)}

    def start(self, **extra_env):
        argv, env = self.command(self.argv), self.environment() | extra_env
        self._assert_no_default_address(argv, env)
        self._at_start = self._read_only_part()
        log_file = self.root.with_name(f"{self.root.name}-{len(self.processes)}.log")
        self.processes.append(Process(argv, log_file, env))
        return self.processes[-1]

    def execute(self, *args):
        """An operator's command beside the service: as `exec` in a container, or in a shell."""
        env = self.environment() if self.host_config is None else {"HOME": str(self.root)}
        config = [] if self.host_config is None else ["--config", self.host_config]
        argv = self.command(["anp2-seeds", *args, *config])
        return subprocess.run(argv, env=clean_env(**env), capture_output=True, text=True)

    def assert_confined(self):
        """Modes do not bind root, who runs the tests in CI, so look for changes instead."""
        assert self._read_only_part() == self._at_start

    def close(self):
        for process in self.processes:
            process.kill()
            process.http.close()

    def _read_only_part(self):
        return {
            path: path.stat().st_ctime_ns
            for path in [self.root, *self.root.rglob("*")]
            if not any(map(path.is_relative_to, self.writable))
        }

    def _assert_no_default_address(self, argv, env):
        """A default would escape translation, and reach whatever else runs on this machine."""
        flags = dict(zip(argv[2::2], argv[3::2], strict=True))
        settings = Path(flags.get("--config") or env["ANP2_SEEDS_CONFIG"]).read_text()
        assert re.search(r'^url = "http://127\.0\.0\.1:', settings, re.MULTILINE)
        assert (flags.get("--listen") or env["ANP2_SEEDS_LISTEN"]) in self.addresses.values()
