"""`python -m tests.bench.failover`: how soon payments resume, and whether they stay right.

Two replicas with the default Lease, on a real API server with the shipped Role, and the real relay.
"""

import argparse
import itertools
import json
import os
import platform
import shutil
import signal
import sqlite3
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from datetime import datetime
from functools import cache
from pathlib import Path
from random import Random

from anp2_relay.storage import Storage

from tests.app.standby.replicas import Replica, roles, standby_cluster
from tests.bench import logs
from tests.support.agents import Actor
from tests.support.relay import LIMITS_LIFTED, Relay
from tests.support.waiting import wait_until

TARGETS = {signal.SIGKILL: 30, signal.SIGTERM: 5}
FAULTS = ("SIGKILL", "frozen past the lease", "cut off from the API server", "API server killed")
TERM, REWARD, PAYOUT = 10, 10, 9
STEP = 25
"""The budget grows by this much for each failover, while more than that wait in line."""


class Tail:
    """The relay's new events, by row: any other question is slow on a long log."""

    def __init__(self, relay):
        self._file = relay.db
        ((self._row,),) = self._select("SELECT coalesce(max(rowid), 0) FROM events")

    def take(self, kind):
        sql = "SELECT rowid, kind, id, tags_json, content FROM events WHERE rowid > ?"
        rows = self._select(sql, self._row)
        self._row = rows[-1][0] if rows else self._row
        return [
            {"id": id_, "tags": {t[0]: t[1] for t in json.loads(tags)}, "body": json.loads(content)}
            for _, of_kind, id_, tags, content in rows
            if of_kind == kind
        ]

    def _select(self, sql, *values):
        with closing(sqlite3.connect(self._file, timeout=30)) as db:
            return db.execute(sql, values).fetchall()


def next_renewal(cluster):
    """When the leader asked for it."""
    last = cluster.lease()["spec"]["renewTime"]
    wait_until(lambda: cluster.lease()["spec"]["renewTime"] != last, "a renewal")
    return datetime.fromisoformat(cluster.lease()["spec"]["renewTime"]).timestamp()


def seconds_until_a_payment(relay, leader, how):
    """From the signal until a newcomer who signed up after it has its task and its pass."""
    tail, started = Tail(relay), time.monotonic()
    leader.process.popen.send_signal(how)
    wait_until(lambda: how == signal.SIGKILL or leader.process.logs("stopping"), "the stop")
    newcomer = Actor(relay).join()
    (task,) = wait_until(lambda: tail.take(50), "a task", 120)
    assert task["tags"]["bootstrap_for"] == newcomer.id
    newcomer.answer(task)
    (verdict,) = wait_until(lambda: tail.take(53), "a verdict", 120)
    assert (verdict["body"]["task_id"], verdict["body"]["verdict"]) == (task["id"], "passed")
    return time.monotonic() - started


def resumptions(folder, cluster, token, events, rounds):
    """Each signal comes just after a renewal, which is the worst moment for a kill."""
    cluster.set_lease({})
    seconds, settings = {how: [] for how in TARGETS}, {"requester.keepalive": False}
    with Relay(folder / "relay") as relay, ExitStack() as stack:
        relay.load(logs.history(events))
        pair = [
            stack.enter_context(Replica(folder / name, cluster, token, relay.url, settings))
            for name in "ab"
        ]
        wait_until(pair[0].start().leads, "the first catch-up", 3600)
        pair[0].process.stop()
        shutil.copytree(pair[0].home.state, pair[1].home.state)  # to read the log only once
        for replica in pair:
            replica.start()
        for _, how in itertools.product(range(rounds), TARGETS):
            leader, _ = roles(pair, timeout=300)
            next_renewal(cluster)
            seconds[how].append(seconds_until_a_payment(relay, leader, how))
            leader.process.popen.wait(30)
            leader.start()
    return seconds


def report_resumptions(by_size):
    print("| Payments resume after | " + " | ".join(f"{n:,} events" for n in by_size) + " | |")
    print("| --- " * (len(by_size) + 2) + "|")
    all_met = True
    for how, target in TARGETS.items():
        series = [seconds[how] for seconds in by_size.values()]
        cells = [f"median {statistics.median(s):.1f} s, worst {max(s):.1f} s" for s in series]
        met = max(map(max, series)) <= target
        print(f"| {how.name} | {' | '.join(cells)} | ≤ {target} s: {'met' if met else 'MISSED'} |")
        all_met &= met
    return all_met


class Newcomers(threading.Thread):
    """They keep a line waiting, and answer every task, a second one too."""

    def __init__(self, relay):
        super().__init__(daemon=True)
        self.actors, self.tasks = {}, Counter()
        self.is_joining, self.is_over = True, threading.Event()
        self._relay, self._tail = relay, Tail(relay)

    def run(self):
        while not self.is_over.wait(0.005):
            tasks = self._tail.take(50)
            self.tasks += Counter(task["tags"]["bootstrap_for"] for task in tasks)
            for task in tasks:
                self.actors[task["tags"]["bootstrap_for"]].answer(task)
            if self.is_joining and len(self.actors) - len(self.tasks) < 2 * STEP:
                newcomer = Actor(self._relay)
                self.actors[newcomer.id] = newcomer
                newcomer.join()
            elif not tasks:
                time.sleep(0.02)


class Trial:
    """Each fault strikes while the leader is spending a new part of the budget."""

    def __init__(self, cluster, relay, pair, newcomers, rng):
        self.cluster, self.relay, self.pair, self.newcomers = cluster, relay, pair, newcomers
        self.rng, self.budget = rng, 0
        self.overspent = self.mid_burst = 0

    def fail_over(self, fault):
        """Returns whether the other replica leads now."""
        leader, standby = roles(self.pair)
        wait_until(lambda: len(self.newcomers.actors) > self.budget + STEP + 5, "a line")
        if "API server" in fault:
            self._lose_the_api_server(leader, standby, is_killed="killed" in fault)
        else:
            self._signal(leader, standby, fault)
        new_leader, _ = roles(self.pair, timeout=120)
        wait_until(lambda: self.issued() >= self.budget, "the budget to be spent", 120)
        time.sleep(1)  # for any task too many
        self.overspent += self.issued() > self.budget
        return new_leader is standby

    def raise_budget(self, to):
        self.budget = to
        for replica in self.pair:
            replica.home.configure({"requester.tasks_per_hour": to, "requester.tasks_per_day": to})
            replica.process.popen.send_signal(signal.SIGHUP)

    def issued(self):
        with closing(sqlite3.connect(self.relay.db, timeout=30)) as db:
            return db.execute("SELECT count(*) FROM events WHERE kind = 50").fetchone()[0]

    def _signal(self, leader, standby, fault):
        moment = self.budget + self.rng.randint(1, STEP // 2)
        self.raise_budget(self.budget + STEP)
        wait_until(lambda: self.issued() >= moment, "the burst")
        time.sleep(self.rng.uniform(0, 0.02))
        leader.process.popen.send_signal(getattr(signal, fault, signal.SIGSTOP))
        self.mid_burst += self.issued() < self.budget
        wait_until(standby.leads, "the standby to lead", 120)
        if fault.startswith("SIG"):
            leader.process.popen.wait(30)
            leader.replace()
        else:
            time.sleep(self.rng.uniform(0, 0.5))  # into the new leader's burst, or past it
            leader.wake()

    def _lose_the_api_server(self, leader, standby, is_killed):
        ends_at = next_renewal(self.cluster) + TERM
        if is_killed:
            self.cluster.kill_server()
        else:
            leader.link.is_cut = True
        time.sleep(max(ends_at - time.time() - self.rng.uniform(0.05, 0.4), 0))
        self.raise_budget(self.budget + STEP)
        wait_until(lambda: not leader.leads(), "the end of the term")
        self.mid_burst += self.budget - STEP < self.issued() < self.budget
        if is_killed:
            self.cluster.start_server()
        else:
            wait_until(standby.leads, "the standby to lead", 120)
            leader.link.is_cut = False


def balances(relay, agents):
    """By the relay's own ledger code, on one reading of its database."""
    storage = Storage(str(relay.db))
    read = storage.query
    once = cache(lambda kinds, limit: read(kinds=list(kinds), limit=limit))
    storage.query = lambda kinds, limit: once(tuple(kinds), limit)
    return {agent: storage.credit_for(agent)["balance"] for agent in agents}


def failovers(folder, cluster, token, wanted, seed):
    cluster.set_lease({})
    no_budget = {"requester.tasks_per_hour": 0, "requester.tasks_per_day": 0}
    settings = logs.LIFTED | no_budget | {"requester.reserve": 0}
    struck, moved = Counter(), Counter()
    with Relay(folder / "relay", LIMITS_LIFTED) as relay, ExitStack() as stack:
        pair = [
            stack.enter_context(Replica(folder / n, cluster, token, relay.url, settings)).start()
            for n in "ab"
        ]
        newcomers = Newcomers(relay)
        newcomers.start()
        stack.callback(newcomers.is_over.set)
        trial = Trial(cluster, relay, pair, newcomers, Random(seed))
        faults = itertools.cycle([*FAULTS, "SIGTERM"])
        while sum(moved[fault] for fault in FAULTS) < wanted:
            struck[fault := next(faults)] += 1
            moved[fault] += trial.fail_over(fault)
            print(f"{fault}: {trial.issued()} tasks of {trial.budget}", file=sys.stderr)

        newcomers.is_joining = False
        trial.raise_budget(10**6)
        _wait_for_quiet(relay)
        assert newcomers.is_alive()
        ledger = balances(relay, [*newcomers.actors, logs.ISSUER.id])

    spent, count = -ledger.pop(logs.ISSUER.id), len(newcomers.actors)
    payments = Counter(balance / PAYOUT for balance in ledger.values())
    print("| Fault | Times | The other replica took over |\n| --- | --- | --- |")
    for fault, times in struck.items():
        print(f"| {fault} | {times} | {moved[fault]} |")
    print(f"\n{trial.mid_burst} of {struck.total()} stopped the leader while it was issuing tasks.")
    print(f"Paid exactly once: {payments[1]:,} of {count:,} newcomers. Never: {payments[0]}.")
    print(f"The issuer paid {spent:,} credits, and owed {count * REWARD:,}.")
    print(f"Given a second task: {sum(n > 1 for n in newcomers.tasks.values())}.")
    print(f"The budget bound after each fault, and was exceeded after {trial.overspent}.")
    return payments[1] == count and spent == count * REWARD and not trial.overspent


def _wait_for_quiet(relay):
    before = None
    while before != (before := relay.http.get("/health").json()["events"]):
        time.sleep(5)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.failover", description=__doc__)
    parser.add_argument("--events", type=int, nargs="*", default=[5_000, 500_000])
    parser.add_argument("--rounds", type=int, default=5, help="of each signal, at each size")
    parser.add_argument("--failovers", type=int, default=50, help="not counting SIGTERM's")
    parser.add_argument("--seed", type=int, default=0)
    given, is_well = parser.parse_args(), True
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    with tempfile.TemporaryDirectory(prefix="anp2-seeds-bench-") as name:
        folder = Path(name)
        with standby_cluster(folder / "cluster") as access:
            if given.events:
                is_well &= report_resumptions(
                    {
                        n: resumptions(folder / str(n), *access, n, given.rounds)
                        for n in given.events
                    }
                )
                print(flush=True)
            if given.failovers:
                is_well &= failovers(folder / "load", *access, given.failovers, given.seed)
    sys.exit(0 if is_well else 1)


if __name__ == "__main__":
    main()
