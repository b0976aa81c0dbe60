"""Define the commands that set up and run the services."""

from __future__ import annotations

import signal
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from seeds.cli import options

if TYPE_CHECKING:
    from seeds.settings import Settings


def _serve(load: Callable[[], Settings], names: list[str], dry_run: bool) -> None:
    import trio

    from seeds.app.serving import serve
    from seeds.cli.status import show_dry_run
    from seeds.domain.outcomes import Service

    try:
        trio.run(serve, load, list(map(Service, names)), show_dry_run if dry_run else None)
    finally:
        _ignore_signals()


def _ignore_signals() -> None:
    """Ignore signals from now on, since Python drops our handlers as it exits."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)


@click.command()
@options.with_settings(creates=True)
@click.option(
    "--house-bot",
    "house_bots",
    metavar="AGENT",
    multiple=True,
    help="A bot of your own, by id or name, which is no newcomer. Repeats.",
)
@options.as_json
def init(settings: Settings, file: Path, house_bots: tuple[str, ...], as_json: bool) -> None:
    """Write a settings file, and make the keys.

    Every other command then finds the file. It also says which bots and issuers are on the relay
    already. It never overwrites a file.
    """
    from seeds.cli.init import show_init
    from seeds.commands.init import init

    options.finish(init(settings, file, house_bots), show_init, as_json)


@click.command()
@options.with_settings(serves=True)
@options.listen
@options.dry_run
def run(load: Callable[[], Settings], dry_run: bool) -> None:
    """Run both services in one process."""
    _serve(load, ["requester", "verifier"], dry_run)


@click.command()
@options.with_settings(serves=True)
@options.listen
@options.dry_run
def requester(load: Callable[[], Settings], dry_run: bool) -> None:
    """Run the TaskRequester alone."""
    _serve(load, ["requester"], dry_run)


@click.command()
@options.with_settings(serves=True)
@options.listen
@options.dry_run
@click.option("--issuer", metavar="ID", multiple=True, help="A TaskRequester to trust. Repeats.")
def verifier(load: Callable[[], Settings], dry_run: bool) -> None:
    """Run the Verifier alone."""
    _serve(load, ["verifier"], dry_run)


@click.command()
@click.option("--keep", is_flag=True, help="Stay up with steady mixed traffic, until Ctrl-C.")
@click.option(
    "--listen", metavar="HOST:PORT", default="127.0.0.1:0", help="Where to serve /metrics."
)
def demo(keep: bool, listen: str) -> None:
    """Watch newcomers earn, do a job and trade, on a real local relay."""
    import trio

    from seeds.cli.market import show_market
    from seeds.demo.stage import run_demo

    try:
        trio.run(run_demo, keep, listen, show_market)
    finally:
        _ignore_signals()


COMMANDS = [init, run, requester, verifier, demo]
