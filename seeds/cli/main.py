"""The commands. Each is thin, and imports its work only when it runs, so that a start is quick."""

import sys
from collections.abc import Iterator

import click
import trio

from seeds.cli import options
from seeds.economy.outcomes import Service
from seeds.errors import Fatal
from seeds.settings import Settings


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="anp2-seeds")
def cli() -> None:
    """Start the economy of an ANP2 relay: pay every honest newcomer exactly once.

    Exit status: 0 fine, 1 the thing checked is not fine, 2 bad usage or settings.
    """


def _serve(settings: Settings, services: list[Service], dry_run: bool) -> None:
    from seeds.services.process import serve

    summarise = None
    if dry_run:
        from seeds.cli.status import show_rehearsal

        summarise = show_rehearsal
    trio.run(serve, settings, services, summarise)


@cli.command()
@options.with_settings(logging=True)
@options.listen
@options.dry_run
def run(settings: Settings, dry_run: bool) -> None:
    """Run both services in one process."""
    _serve(settings, list(Service), dry_run)


@cli.command()
@options.with_settings(logging=True)
@options.listen
@options.dry_run
def requester(settings: Settings, dry_run: bool) -> None:
    """Run the TaskRequester alone."""
    _serve(settings, [Service.REQUESTER], dry_run)


@cli.command()
@options.with_settings(logging=True)
@options.listen
@options.dry_run
@click.option("--issuer", metavar="ID", multiple=True, help="A TaskRequester to trust. Repeats.")
def verifier(settings: Settings, dry_run: bool) -> None:
    """Run the Verifier alone."""
    _serve(settings, [Service.VERIFIER], dry_run)


# COMMANDS


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error


def main() -> None:
    try:
        cli(prog_name="anp2-seeds")
    except (Fatal, BaseExceptionGroup) as error:
        first = next(_leaves(error))
        if isinstance(first, KeyboardInterrupt):
            sys.exit(130)
        if not isinstance(first, Fatal):
            raise
        line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(first))
        click.echo(f"anp2-seeds: {line}", err=True)
        sys.exit(first.exit_status)
