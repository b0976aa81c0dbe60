"""Group the commands, run the one that is named, and turn a fatal error into one line."""

import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path

import click

from seeds import VERSION
from seeds.core import logs
from seeds.errors import Fatal, printable

_SECTIONS = {
    "Run": ["init", "run", "requester", "verifier", "demo"],
    "See": ["status", "agents", "payments", "explain", "market", "trades"],
    "Jobs": ["jobs", "accept", "reject"],
    "Act": ["pause", "resume", "ignore", "approve", "reissue", "reload", "rotate"],
    "Check": ["doctor", "model", "probe", "audit", "config", "keys"],
}
# A command is in the module of its own name, unless it shares one with its close relatives.
_MODULES = {
    **dict.fromkeys(("requester", "verifier"), "run"),
    **dict.fromkeys(("accept", "reject"), "jobs"),
    **dict.fromkeys(("ignore", "approve", "reissue"), "agent_orders"),
    **dict.fromkeys(("reload", "config", "keys"), "configuration"),
    **dict.fromkeys(("pause", "resume"), "orders"),
    "payments": "agents",
    "trades": "market",
}


class _Commands(click.Group):
    """Imports a command's module only when that command is used, so that it starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for names in _SECTIONS.values() for name in names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"seeds.cli.{_MODULES.get(cmd_name, cmd_name)}")
        command: click.Command = getattr(module, cmd_name)
        command.short_help = (command.help or "").partition("\n")[0]  # Click would cut the line.
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:<9}", c.get_short_help_str()) for c in commands])


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="\b\nTo complete commands in bash (zsh and fish are alike):\n"
    '  eval "$(_ANP2_SEEDS_COMPLETE=bash_source anp2-seeds)"',
)
@click.version_option(VERSION)
def cli() -> None:
    """Start the economy of an ANP2 relay: pay newcomers, offer jobs and judge trades.

    Begin with init. Exit status: 0 fine, 1 something is wrong, 2 bad usage or settings.
    """


def main() -> None:
    if sys.stdout is None:
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit the locale.
    # These are meant for another program, and would capture our metrics.
    for variable in ("PROMETHEUS_MULTIPROC_DIR", "prometheus_multiproc_dir"):
        os.environ.pop(variable, None)
    try:
        cli(prog_name="anp2-seeds")
    except (Fatal, OSError, BaseExceptionGroup) as error:
        first: BaseException = error
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        if isinstance(first, KeyboardInterrupt):
            sys.exit(130)
        if isinstance(first, OSError):  # The output may be on a full disk, for example.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The exit must not flush it again.
            if isinstance(first, BrokenPipeError):
                sys.exit(1)
            first = Fatal(str(first))
        if not isinstance(first, Fatal):
            raise
        logs.print_fatal(f"anp2-seeds: {printable(str(first))}")
        sys.exit(first.exit_status)
    finally:
        gc.freeze()  # Collecting at the exit would add a tenth to a short command's time.
