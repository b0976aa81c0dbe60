"""The services and commands as an operator runs them: real processes, with a settings file."""

import json
import os
import signal
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from seeds.core.store.key_files import read_key
from tests.support import forks
from tests.support.relay import plain_client
from tests.support.waiting import wait_until

COMMAND = [sys.executable, "-m", "seeds"]
QUIET = {"relay.events_per_minute": 10**6, "requester.keepalive": False}
"""For a relay with its limits lifted, and a log with no tasks but the test's."""


def clean_env(**extra):
    return {k: v for k, v in os.environ.items() if not k.startswith("ANP2_")} | extra


class Home:
    """A state folder and a settings file. `settings` has dotted names, as the docs write them."""

    def __init__(self, folder, relay_url, settings=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.state = self.folder / "state"
        self.config = self.folder / "seeds.toml"
        self.settings = {"relay.url": relay_url, "state_dir": str(self.state)}
        self.configure(settings or {})
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.http.close()

    def configure(self, settings):
        self.settings |= settings
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in self.settings.items())
        self.config.write_text("".join(lines))

    def id_of(self, service):
        return read_key(self.state / f"{service}.key").id

    @property
    def issuer(self):
        return self.id_of("requester")

    @property
    def verifier(self):
        return self.id_of("verifier")

    def cli(self, command, *args, env=None, timeout=90):
        argv = [*COMMAND, command, "--config", self.config, *args]
        return forks.run(argv, clean_env(**(env or {})), timeout)

    def start(self, command="run", *args, ready=True, env=None, program=COMMAND):
        argv = [*program, command, "--config", self.config, "--listen", "127.0.0.1:0", *args]
        process = Process(argv, self.folder / f"{command}-{len(self.processes)}.log", env)
        self.processes.append(process)
        return process.wait_ready() if ready else process


class Process:
    def __init__(self, argv, log_file, env=None):
        self.log_file = Path(log_file)
        self.popen = forks.start(argv, clean_env(**(env or {})), self.log_file, self.log_file)
        self.http = plain_client()
        self._address = None

    @property
    def output(self):
        return self.log_file.read_text()

    def logs(self, message=None):
        lines = [json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if message is None or message in line["event"]]

    @property
    def address(self):
        def started():
            assert self.popen.poll() is None, self.output
            return self.logs("started")

        self._address = self._address or wait_until(started, "the start", 60)[0]["listen"]
        return self._address

    def get(self, path):
        assert self.popen.poll() is None, self.output
        return self.http.get(f"http://{self.address}{path}")

    def is_ready(self):
        return self.get("/readyz").status_code == 200

    def wait_ready(self, timeout=60):
        wait_until(self.is_ready, "readiness", timeout)
        return self

    def status(self):
        return self.get("/status").json()

    def samples(self):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The sum of the matching series. `name` is without the `anp2_seeds_` prefix."""
        values = [
            sample.value
            for sample in self.samples()
            if sample.name == f"anp2_seeds_{name}" and labels.items() <= sample.labels.items()
        ]
        assert values, f"no series {name} {labels}"
        return sum(values)

    def stop(self, how=signal.SIGTERM):
        self.popen.send_signal(how)
        return self.popen.wait(20)

    def kill(self):
        self.popen.kill()
        self.popen.wait()
