"""Runs what a unit or container would run, with its paths in a folder and its ports on loopback."""

import re
import sys
import tomllib
from pathlib import Path

from tests.support import forks
from tests.support.relay import free_port
from tests.support.services import Process, clean_env

_PATH = re.compile(r"(?<![\w./:])/(?=(?:etc|run|tmp|var)\b)")
_ADDRESS = re.compile(r"(\b[a-z0-9][a-z0-9.-]*|^):[0-9]{4,5}\b")


def installed(program):
    return str(Path(sys.executable).with_name(Path(program).name))


class Sandbox:
    """Only what is mounted exists, and `assert_confined` stands in for a read-only root.

    `addresses` maps each HOST:PORT that the deployment may name to one of the test's own. A
    sandbox `beside` another is a second unit on its host.
    """

    def __init__(self, root, addresses, beside=None):
        self.root, self.addresses = beside.root if beside else root, dict(addresses)
        self._log_prefix = root
        self.argv, self.env = [], {}
        self.before_start, self.on_reload = [], []
        self.writable, self.processes = beside.writable if beside else [], []
        self.settings_file = self.host_config = None
        self._at_start = None
        self.root.mkdir(parents=True, exist_ok=True)

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def on_host(self, outside):
        """Return a path that root can see on a systemd host, and that a unit cannot."""
        return self.root.with_name(f"{self.root.name}-host") / outside.lstrip("/")

    def translate(self, text):
        text = _ADDRESS.sub(lambda found: self.addresses[found[0]], text)
        return _PATH.sub(f"{self.root}/", text)

    def expose(self, port):
        own = f"127.0.0.1:{free_port()}"
        self.addresses |= {f":{port}": own, f"127.0.0.1:{port}": own}

    def mount_folder(self, inside):
        self.path(inside).mkdir(parents=True, exist_ok=True)
        self.writable.append(self.path(inside))

    def mount_file(self, inside, text):
        _replace(self.path(inside), self.translate(text))

    def add_host_file(self, outside, text):
        _replace(self.on_host(outside), self.translate(text))

    def edit_settings(self, old, new):
        """Edit the settings as most editors do, by putting a new file in the old one's place."""
        _replace(self.settings_file, self.settings_file.read_text().replace(old, new))

    def command(self, argv):
        return [installed(argv[0]), *map(self.translate, argv[1:])]

    def environment(self):
        translated = {name: self.translate(value) for name, value in self.env.items()}
        return translated | {"HOME": str(self.root)}

    def start(self, **extra_env):
        for argv in self.before_start:
            assert self._run_directive(argv).returncode == 0
        argv, env = self.command(self.argv), self.environment() | extra_env
        self._assert_no_default_address(argv, env)
        self._at_start = self._read_only_part()
        log_file = Path(f"{self._log_prefix}-{len(self.processes)}.log")
        self.processes.append(Process(argv, log_file, env))
        return self.processes[-1]

    def reload(self):
        """Reload as `systemctl` does, stopping at the first failure, or else as `exec` does."""
        for argv in self.on_reload or [["anp2-seeds", "reload"]]:
            if (done := self._run_directive(argv)).returncode:
                break
        return done

    def execute(self, *args):
        """Run an operator's command beside the service, in its container or in a shell."""
        env, config = self.environment(), []
        if self.host_config:
            if not self.path("/etc").is_symlink():
                self.path("/etc").symlink_to(self.on_host("/etc"))
            env, config = {"HOME": str(self.root)}, ["--config", self.host_config]
        argv = self.command(["anp2-seeds", *args, *config])
        return forks.run(argv, clean_env(**env))

    def assert_confined(self):
        """Modes do not bind root, who runs the tests in CI, so look for changes instead."""
        assert self._read_only_part() == self._at_start

    def close(self):
        for process in self.processes:
            process.kill()
            process.http.close()

    def _run_directive(self, argv):
        if argv[0].startswith("+"):  # as root, outside the sandbox
            paths = [
                self.on_host(a) if a.startswith("/etc") else self.translate(a) for a in argv[1:]
            ]
            argv = [argv[0][1:], *paths]
        else:
            argv = self.command(argv)
        env = clean_env(**self.environment())
        return forks.run(argv, env)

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
        listen = flags.get("--listen") or env.get("ANP2_SEEDS_LISTEN")
        assert (listen or tomllib.loads(settings)["listen"]) in self.addresses.values()


def _replace(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_text(text)
    file.chmod(0o400)
