"""The command that replaces a key."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from seeds.cli import options
from seeds.terminal import say

if TYPE_CHECKING:
    from seeds.settings import Settings


@click.command()
@click.argument("service", type=click.Choice(["requester", "verifier"]))
@click.option("--leaked", is_flag=True, help="Someone else has the old key, and may have used it.")
@options.with_settings()
def rotate(settings: Settings, service: str, leaked: bool) -> None:
    """Replace a key, with the services stopped.

    Payments and orders hold, and nobody is paid again. Whatever the old key signs from now on
    counts for nothing. If the command is cut short, run it again.
    """
    from seeds.commands.rotate import rotate
    from seeds.domain.outcomes import Service

    done = rotate(settings, Service(service), leaked=leaked)
    say(f"The {service}'s new id is {done.new_id}.")
    say(f"The old key, {done.old_id}, is retired on the log.")
    if done.saved_in:
        say(f"{done.key_file} is managed elsewhere, so it is not changed.", "yellow")
        say(f"The new key is in {done.saved_in}. Put its contents in the place of the old key,")
        say("such as in the Secret, and then delete that file. It is the only copy so far.")
    else:
        say(f"The new key is in {done.key_file}. Back it up, and copy it to any standby.")
    if leaked and service == "requester":
        state = "paused" if done.orders.paused else "on"
        counts = f"{len(done.orders.ignored):,} ignored and {len(done.orders.approved):,} approved"
        say(f"Check that these orders are yours: issuance is {state}, with {counts}.")
    if done.has_rival and service == "requester":
        say("Someone else has also named a replacement for the old key.", "yellow")
        say("If the Verifier runs apart, add the new id to its verifier.issuers.", "yellow")
    say("Then start the services.")


COMMANDS = [rotate]
