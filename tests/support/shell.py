"""Commands run in the test's own process, which costs a fraction of starting one."""

import gc
import json
import os
import shlex
from typing import NamedTuple

from click.testing import CliRunner

from seeds.cli.main import cli
from seeds.core import logs
from seeds.errors import Fatal

COMMANDS = {name: cli.get_command(None, name) for name in cli.list_commands(None)}


class Done(NamedTuple):
    status: int
    out: str
    err: str


def invoke(*args, stdin=None):
    env, threshold = {name: None for name in os.environ if "ANP2_" in name}, gc.get_threshold()
    try:
        result = CliRunner().invoke(cli, list(map(str, args)), stdin, env, prog_name="anp2-seeds")
    finally:
        gc.set_threshold(*threshold)
        logs.set_level("debug")
    if isinstance(error := result.exception, Fatal):
        return Done(error.exit_status, result.stdout, f"{result.stderr}{error}\n")
    if error and not isinstance(error, SystemExit):
        raise error
    return Done(result.exit_code, result.stdout, result.stderr)


class Operator:
    """At the shell of one `Home`. Each method checks the exit status."""

    def __init__(self, home):
        self.home = home

    def run(self, command, *args, status=0, stdin=None):
        done = invoke(command, "--config", self.home.config, *args, stdin=stdin)
        assert done.status == status, done
        return done

    def ask(self, command, *args, status=0):
        return json.loads(self.run(command, *args, "--json", status=status).out)

    def reason(self, some_id):
        """None until the services have seen it."""
        done = invoke("explain", "--config", self.home.config, some_id, "--json")
        return json.loads(done.out)["reason"] if done.out else None

    def findings(self, *args, status=0):
        """What `doctor` warns of or fails, by the name of the check."""
        checks = self.ask("doctor", *args, status=status)["checks"]
        found = [check for check in checks if check["result"] in ("warn", "fail")]
        assert all(check["fix"] for check in found)
        return {check["name"]: f"{check['found']} {check['fix']}" for check in found}

    def type(self, line):
        """A line of the docs, with any pipes and `xargs`. Returns what it printed."""
        piped = None
        for stage in map(shlex.split, line.split(" | ")):
            command = stage[stage.index("anp2-seeds") + 1 :]
            if stage[0] == "xargs":
                piped = "".join(self.run(*command, word).out for word in piped.split())
            else:
                piped = self.run(*command, stdin=piped).out
        return piped
