"""The commands. Each is thin, and imports its work only when it runs, so that a start is quick."""

import json
import sys
from collections.abc import Callable, Iterator
from typing import Any

import click
import trio

from seeds.cli import options
from seeds.economy.outcomes import Service
from seeds.errors import Fatal, printable
from seeds.monitoring import logs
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


@cli.command()
@click.option("--keep", is_flag=True, help="Stay up with steady mixed traffic, until Ctrl-C.")
@click.option(
    "--listen", metavar="HOST:PORT", default="127.0.0.1:0", help="Where to serve /metrics."
)
def demo(keep: bool, listen: str) -> None:
    """Start a real local relay and both services, and watch newcomers being paid."""
    from seeds.cli.demo import run_demo

    trio.run(run_demo, keep, listen)


@cli.command()
@options.with_settings()
@options.as_json
def status(settings: Settings, as_json: bool) -> None:
    """Show the services and the economy on one screen. Exit 1 unless running and ready."""
    from seeds.cli import status

    _finish(trio.run(status.gather, settings), status.show, as_json)


@cli.command()
@click.argument("prefix", metavar="ID")
@options.with_settings()
@options.as_json
def explain(settings: Settings, prefix: str, as_json: bool) -> None:
    """Say where an agent, task or result stands, why, and what comes next.

    ID may be any unique prefix.
    """
    from seeds.cli import explain

    _finish(trio.run(explain.gather, settings, prefix), explain.show, as_json)


@cli.command()
@options.with_settings()
@options.as_json
@options.timeout("How long to spend on the relay's credit endpoint.")
def audit(settings: Settings, as_json: bool, timeout: int) -> None:
    """Check our ledger against the relay's, the zero sum and the promises."""
    from seeds.cli import audit

    _finish(trio.run(audit.gather, settings, timeout), audit.show, as_json)


@cli.command()
@options.with_settings()
@options.as_json
def doctor(settings: Settings, as_json: bool) -> None:
    """Check the settings, the keys and the relay, and say how to mend each failure."""
    from seeds.cli import doctor

    _finish(trio.run(doctor.gather, settings), doctor.show, as_json)


@cli.command()
@options.with_settings()
@options.as_json
@options.timeout("How long to wait for the payment.")
def probe(settings: Settings, as_json: bool, timeout: int) -> None:
    """Send a throwaway newcomer through the real loop. This spends one reward.

    Exit 1 if it is not paid.
    """
    from seeds.cli import probe

    _finish(trio.run(probe.gather, settings, timeout), probe.show, as_json)


@cli.command()
@options.with_settings()
def pause(settings: Settings) -> None:
    """Stop issuing tasks, across restarts too. Verdicts go on."""
    from seeds.cli.controls import set_paused

    set_paused(settings, True)


@cli.command()
@options.with_settings()
def resume(settings: Settings) -> None:
    """Issue tasks again."""
    from seeds.cli.controls import set_paused

    set_paused(settings, False)


@cli.command()
@click.argument("agent")
@options.with_settings()
def reissue(settings: Settings, agent: str) -> None:
    """Give an unpaid agent one more task, past its attempts and the lookback."""
    from seeds.cli.controls import reissue

    trio.run(reissue, settings, agent)


@cli.command()
@options.with_settings()
@options.as_json
def keys(settings: Settings, as_json: bool) -> None:
    """Show both public ids, and make any key that the state folder lacks."""
    from seeds.cli import controls

    _finish(controls.keys(settings), controls.show_keys, as_json)


@cli.command()
@options.with_settings()
@options.as_json
def config(settings: Settings, as_json: bool) -> None:
    """Show every setting and where its value came from. Secrets are masked."""
    from seeds.cli import controls

    _finish(controls.config(settings), controls.show_config, as_json)


def _finish(report: dict[str, Any], show: Callable[[dict[str, Any]], None], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(report, indent=2))
    else:
        show(report)
    sys.exit(0 if report.get("ok", True) else 1)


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
        logs.print_fatal(f"anp2-seeds: {printable(str(first))}")
        sys.exit(first.exit_status)
