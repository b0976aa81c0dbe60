"""`python -m tests.bench [PART ...]` sets each speed beside its floor, on the real relay."""

import argparse
import os
import platform
import tempfile
from functools import partial
from pathlib import Path

from tests.bench import company, jobs, market, scale, speed
from tests.bench.table import HEADER

BENCHMARKS = {
    function.__name__: function
    for function in (
        *(speed.reactions, speed.proof_of_work, speed.stock_backlog, speed.lifted_backlog),
        *(scale.catch_up_50k, scale.catch_up_500k, scale.large_log, market.market, jobs.jobs),
        *(company.piles, company.event_loop, company.flood_waits),
    )
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(BENCHMARKS))
    parser.add_argument(
        "--against",
        metavar="RELEASE",
        help="compare reaction times with the release in this folder or git revision",
    )
    arguments = parser.parse_args()
    if not set(arguments.parts) <= set(BENCHMARKS):
        parser.error(f"choose from: {', '.join(BENCHMARKS)}")
    parts = [BENCHMARKS[name] for name in arguments.parts]
    if arguments.against:
        parts.append(partial(speed.against_release, release=arguments.against))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print(HEADER, flush=True)
    for part in parts or BENCHMARKS.values():
        with tempfile.TemporaryDirectory(prefix="anp2-seeds-bench-") as folder:
            for row in part(Path(folder)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
