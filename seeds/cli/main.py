"""Group the commands, run the one that is named, and turn a fatal error into one line."""

import gc
import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from seeds import VERSION
from seeds.cli.commands import acting, checking, jobs, market, rotate, running, seeing
from seeds.errors import Fatal, printable
from seeds.monitoring import logs

_GROUPS = {
    "Run": running.COMMANDS,
    "See": [*seeing.COMMANDS, *market.COMMANDS],
    "Jobs": jobs.COMMANDS,
    "Act": [*acting.COMMANDS, *rotate.COMMANDS],
    "Check": checking.COMMANDS,
}


class _Grouped(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:<9}", c.get_short_help_str()) for c in commands])


def _summarised(command: click.Command) -> click.Command:
    """Give the command its whole first line as a summary, which click would otherwise cut."""
    command.short_help = (command.help or "").partition("\n")[0]
    return command


@click.group(
    cls=_Grouped,
    commands=[_summarised(command) for commands in _GROUPS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="\b\nTo complete commands in bash (zsh and fish are alike):\n"
    '  eval "$(_ANP2_SEEDS_COMPLETE=bash_source anp2-seeds)"',
)
@click.version_option(VERSION)
def cli() -> None:
    """Start the economy of an ANP2 relay: pay newcomers, offer jobs and judge trades.

    Begin with init. Exit status: 0 fine, 1 something is wrong, 2 bad usage or settings.
    """


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error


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
        first = next(_leaves(error))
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
        gc.freeze()  # Collecting at the exit would take a tenth of a short command's time.
