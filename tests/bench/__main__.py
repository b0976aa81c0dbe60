"""`python -m tests.bench [NAME ...]`: each speed beside its floor, against the real relay."""

import os
import platform
import sys
import tempfile
from pathlib import Path

from tests.bench import company, scale, speed
from tests.bench.table import HEADER

BENCHMARKS = {
    function.__name__: function
    for function in (
        *(speed.reactions, speed.proof_of_work, speed.stock_backlog, speed.lifted_backlog),
        *(scale.medium_log, scale.large_log),
        *(company.piles, company.event_loop, company.flood_waits),
    )
}


def main(names):
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"choose from: {', '.join(BENCHMARKS)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print(HEADER, flush=True)
    for name in names:
        with tempfile.TemporaryDirectory(prefix="anp2-seeds-bench-") as folder:
            for row in BENCHMARKS[name](Path(folder)):
                print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(BENCHMARKS))
