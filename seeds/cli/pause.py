"""The commands `pause` and `resume`, which stop and restart the issuing of tasks."""

import click

from seeds.cli import options
from seeds.cli.orders import confirm, give
from seeds.core.domain.orders import Verb
from seeds.settings import Settings


@click.command()
@options.with_settings()
def pause(settings: Settings) -> None:
    """Stop issuing tasks. Verdicts go on."""

    confirm("Issuance is paused. Verdicts go on.", give(settings, Verb.PAUSE))


@click.command()
@options.with_settings()
def resume(settings: Settings) -> None:
    """Issue tasks again."""

    confirm("Issuance is on.", give(settings, Verb.RESUME))
