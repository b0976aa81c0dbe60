"""Measure the check of bought translations on real French, with the real model.

    python -m tests.bench.translations pairs.tsv
    python -m tests.bench.translations harder.tsv --hash-byte 1 --no-pile

The file is tab-separated, under the header `kind`, `french`, `answer`. The kinds that start with
`right` should pass, and no others. One byte of a hash of the French puts each row in the tuning
half or the held-out half, so all answers to one sentence stay together. The first byte puts all of
`harder.tsv` in one half, so that file is split by the second. Set thresholds only with
`--half tuning`.

After the table of outcomes, it runs the services on the real relay and buys some of the rows, to
show their memory and how long a newcomer takes to be paid behind that pile. That needs Linux.
"""

import argparse
import csv
import hashlib
import json
import resource
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import aclosing
from pathlib import Path
from statistics import median

import trio

from seeds.capabilities.builtin import BUILT_IN
from seeds.capabilities.model import ModelNeeded
from seeds.capabilities.plugins import CheckRequest
from seeds.core.checks.model_worker import ModelProcess
from tests.bench.scale import memory
from tests.capabilities.checking import outcome
from tests.core.checks.test_model_worker import workers
from tests.support.agents import Actor
from tests.support.network import open_network
from tests.support.waiting import wait_until

CAPABILITY = "transform.text.demo"
PILE = 300
NEWCOMERS = 9
HALVES = ("tuning", "held-out")


def read(path, half, byte):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    digests = (hashlib.sha256(row["french"].encode()).digest() for row in rows)
    return [row for row, each in zip(rows, digests, strict=True) if HALVES[each[byte] % 2] == half]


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


def time_newcomers(net):
    """Return the median of the seconds from a newcomer's first event to its payment."""
    seconds = []
    for _ in range(NEWCOMERS):
        began = time.perf_counter()
        net.complete(net.actor().join(), 1)
        seconds.append(time.perf_counter() - began)
    return median(seconds)


def beside_a_pile(rows):
    """Time newcomers alone and behind purchases of a sentence each, and of whole pages."""
    right = [row for row in rows if row["kind"] == "right"]
    pages = [right[start : start + 40] for start in range(0, len(right), 40)]
    with tempfile.TemporaryDirectory() as folder, open_network(Path(folder)) as net:
        pid = net.start().services.popen.pid
        alone, events = time_newcomers(net), []
        for bought in [*pages, *([row] for row in right)][:PILE]:
            french, english = (" ".join(row[key] for row in bought) for key in ("french", "answer"))
            reward = {"amount": 1, "payment_method": "anp2_credit"}
            content = {"cap": CAPABILITY, "input": {"text": french}, "reward": reward}
            task = Actor().publish(50, content)
            events += [task, Actor().result(task.id, {"text": english})]
        for event in events:
            net.relay.post(event)
        behind, waiting = time_newcomers(net), net.standing("tasks", "checking")
        wait_until(lambda: not net.standing("tasks", "checking"), "the pile", timeout=600)
        (worker,) = workers(net)
        print(f"\nA newcomer was paid in {alone:.2f} s alone, and in {behind:.2f} s")
        print(f"behind at least {waiting:.0f} purchases that awaited the model.")
        ours, theirs = (memory(each, "VmHWM") for each in (pid, worker))
        print(f"The services took {ours:.0f} MB, and the worker {theirs:.0f} MB.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--hash-byte", type=int, choices=range(32), default=0, metavar="N")
    parser.add_argument("--no-pile", action="store_true", help="print only the outcomes")
    arguments = parser.parse_args()
    rows = read(arguments.pairs, arguments.half, arguments.hash_byte)
    counts, sent_to_model = trio.run(judge, rows)
    print("| Kind | Answers | Passed | Unsure | Failed |\n| --- | --- | --- | --- | --- |")
    for kind, count in sorted(counts.items()):
        shares = (f"{count[each] / count.total():.1%}" for each in ("pass", "unsure", "fail"))
        print(f"| {kind} | {count.total()} | {' | '.join(shares)} |")
    worker = resource.getrusage(resource.RUSAGE_CHILDREN)
    milliseconds = 1000 * (worker.ru_utime + worker.ru_stime) / max(1, sent_to_model)
    print(f"\nThe worker used {milliseconds:.0f} ms of CPU an answer, its start included.")
    if not arguments.no_pile:
        beside_a_pile(rows)


if __name__ == "__main__":
    main()
