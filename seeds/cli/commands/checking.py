"""Define the commands that check a deployment."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from seeds.cli import options
from seeds.cli.commands.model import model

if TYPE_CHECKING:
    from seeds.settings import Settings


@click.command()
@options.with_settings()
@options.as_json
def doctor(settings: Settings, as_json: bool) -> None:
    """Find what is wrong, and say how to mend it."""
    import trio

    from seeds.cli.checks import show_doctor
    from seeds.commands.doctor import gather

    options.finish(trio.run(gather, settings), show_doctor, as_json)


@click.command()
@options.with_settings()
@options.as_json
@options.timeout("How long to wait for the payment.")
def probe(settings: Settings, as_json: bool, timeout: int) -> None:
    """Send a throwaway newcomer through the real loop.

    This spends one reward. Exit 1 if it is not paid.
    """
    import trio

    from seeds.cli.checks import show_probe
    from seeds.commands.probe import gather

    options.finish(trio.run(gather, settings, timeout), show_probe, as_json)


@click.command()
@options.with_settings()
@options.as_json
@options.timeout("How long to spend on the relay's credit endpoint.")
def audit(settings: Settings, as_json: bool, timeout: int) -> None:
    """Check the promises, and our ledger against the relay's."""
    from seeds.cli.checks import show_audit
    from seeds.commands.audit import gather

    options.finish(gather(settings, timeout), show_audit, as_json)


@click.command()
@options.with_settings()
@options.as_json
def config(settings: Settings, as_json: bool) -> None:
    """Show every setting, and where its value came from.

    Secrets are masked. A value that differs from the running service's is marked.
    """
    from seeds.cli.status import show_config
    from seeds.commands.configuration import config

    options.finish(config(settings), show_config, as_json)


@click.command()
@options.with_settings()
@options.as_json
def keys(settings: Settings, as_json: bool) -> None:
    """Show both public ids, and make the keys of a new folder."""
    from seeds.cli.status import show_keys
    from seeds.commands.configuration import keys

    options.finish(keys(settings), show_keys, as_json)


COMMANDS = [doctor, model, probe, audit, config, keys]
