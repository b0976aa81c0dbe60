"""The entry point: the commands in their groups, and one line for each fatal error."""

import io
import os
import sys
from collections.abc import Iterator

import click

from seeds import VERSION
from seeds.cli.commands import acting, checking, running, seeing
from seeds.errors import Fatal, printable
from seeds.monitoring import logs

_GROUPS = {
    "Run": running.COMMANDS,
    "See": seeing.COMMANDS,
    "Act": acting.COMMANDS,
    "Check": checking.COMMANDS,
}


class _Grouped(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:<9}", c.get_short_help_str(200)) for c in commands])


@click.group(
    cls=_Grouped,
    commands=[command for commands in _GROUPS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="\b\nTo complete commands in bash (zsh and fish are alike):\n"
    '  eval "$(_ANP2_SEEDS_COMPLETE=bash_source anp2-seeds)"',
)
@click.version_option(VERSION)
def cli() -> None:
    """Start the economy of an ANP2 relay: pay every honest newcomer exactly once.

    Exit status: 0 fine, 1 the thing checked is not fine, 2 bad usage or settings.
    """


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the locale
    for variable in ("PROMETHEUS_MULTIPROC_DIR", "prometheus_multiproc_dir"):
        os.environ.pop(variable, None)  # meant for another program, it would capture our metrics
    try:
        cli(prog_name="anp2-seeds")
    except (Fatal, BaseExceptionGroup) as error:
        first = next(_leaves(error))
        if isinstance(first, KeyboardInterrupt):
            sys.exit(130)
        if not isinstance(first, Fatal):
            raise
        logs.print_fatal(f"anp2-seeds: {printable(str(first))}")
        sys.exit(first.exit_status)
