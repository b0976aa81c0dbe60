"""The long run: `python -m tests.simulation --seeds 1000`."""

import time
import traceback
from collections import Counter

import click

from tests.simulation.chance import simulate
from tests.simulation.world import REAL, STRETCHED, Failure

PACES = {pace.name: pace for pace in (STRETCHED, REAL)}


@click.command()
@click.option("--seeds", default=100, help="How many seeds to run.")
@click.option("--first", default=0, help="The first seed.")
@click.option("--pace", type=click.Choice(list(PACES)), default=STRETCHED.name)
@click.option("--trace", is_flag=True, help="Print every event and fault.")
def main(seeds, first, pace, trace):
    seen, failed, started = Counter(), [], time.process_time()
    for seed in range(first, first + seeds):
        try:
            seen += simulate(seed, PACES[pace], click.echo if trace else lambda line: None).seen
        except Failure as failure:
            failed.append(seed)
            click.echo(f"{failure}\n  replay with --first {seed} --seeds 1 --pace {pace} --trace")
            if failure.promise is None:
                traceback.print_exception(failure.__cause__)
    click.echo(", ".join(f"{name} {count}" for name, count in sorted(seen.items())))
    cost = (time.process_time() - started) / max(seeds, 1)
    click.echo(f"{seeds - len(failed)} of {seeds} seeds clean, {cost:.2f} CPU-seconds each")
    if failed:
        raise click.ClickException(f"failed seeds: {failed}")


if __name__ == "__main__":
    main()
