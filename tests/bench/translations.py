"""Measure the check of bought translations on real French, with the real model.

    python -m tests.bench.translations pairs.tsv

The file is tab-separated, under the header `kind`, `french`, `answer`. The rows of kind `right`
should pass, and no others. A hash of the French puts each row in the tuning half or the held-out
half, so all answers to one sentence stay together. Set thresholds only with `--half tuning`.
"""

import argparse
import csv
import hashlib
import json
import resource
from collections import Counter, defaultdict
from contextlib import aclosing
from pathlib import Path

import trio

from seeds.capabilities.builtin import BUILT_IN
from seeds.capabilities.model import ModelNeeded
from seeds.checks.model.process import ModelProcess
from seeds.checks.request import CheckRequest
from tests.capabilities.checking import outcome

CAPABILITY = "transform.text.demo"
HALVES = ("tuning", "held-out")


def read(path, half):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [r for r in rows if HALVES[hashlib.sha256(r["french"].encode()).digest()[0] % 2] == half]


async def judge(rows):
    """Count the outcomes by kind. As in the Verifier, only what needs the model is sent to it."""
    counts, sent_to_model = defaultdict(Counter), 0
    async with aclosing(ModelProcess(None)) as process:
        await process.load()
        for row in rows:
            asked = json.dumps({"input": {"text": row["french"], "lang": "fr"}})
            answered = json.dumps({"output": {"text": row["answer"]}})
            request = CheckRequest(asked, 0, answered, 0, True, "structural", strict=True)
            try:
                assessment = request.run(BUILT_IN[CAPABILITY])
            except ModelNeeded:
                assessment = await process.check(CAPABILITY, request)
                sent_to_model += 1
            counts[row["kind"]][outcome(assessment)] += 1
    return counts, sent_to_model


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--half", choices=HALVES, default="held-out")
    arguments = parser.parse_args()
    counts, sent_to_model = trio.run(judge, read(arguments.pairs, arguments.half))
    print("| Kind | Answers | Passed | Unsure | Failed |\n| --- | --- | --- | --- | --- |")
    for kind, count in counts.items():
        shares = (f"{count[each] / count.total():.1%}" for each in ("pass", "unsure", "fail"))
        print(f"| {kind} | {count.total()} | {' | '.join(shares)} |")
    worker = resource.getrusage(resource.RUSAGE_CHILDREN)
    milliseconds = 1000 * (worker.ru_utime + worker.ru_stime) / max(1, sent_to_model)
    print(f"\nThe worker used {milliseconds:.0f} ms of CPU an answer, its start included,")
    print(f"and at most {worker.ru_maxrss // 1024} MB.")


if __name__ == "__main__":
    main()
