"""`python -m tests.bench.soak [MINUTES]`: one process under mixed traffic and faults.

Careless residents stay throughout, and floods of keys come and go. It passes if memory and
descriptors stay flat, every newcomer who played fair is paid exactly once, and `audit` is clean.
"""

import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random
from types import SimpleNamespace

from anp2_relay.events import Event

from tests.bench import logs
from tests.bench.scale import memory
from tests.simulation.oracle import Oracle
from tests.support.agents import DEMO, Actor
from tests.support.proxy import HTML_PAGE, STREAM_MODES, Proxy
from tests.support.relay import LIMITS_LIFTED, Relay
from tests.support.residents import Resident
from tests.support.services import Home
from tests.support.waiting import wait_until

ARRIVE_EVERY, FAULT_EVERY, FAULT_LASTS = 2, 45, 12
RESIDENTS, POLL_EVERY = 3, 15
FLOOD_EVERY, FLOOD_KEYS, KEYS_PER_TURN = 600, 600, 10
OUTWORKING_BITS = 13
HABITS = ["honest"] * 2 + [
    "slow",
    "slow",
    "careless",
    "raced",
    "robbed",
    "flagged",
    "misspelt",
    "silent",
    "spender",
]
FLAT_MEMORY, FLAT_DESCRIPTORS = 0.05, 3
"""Growth allowed from the third quarter to the last: a share of memory, and a count."""


class Traffic:
    def __init__(self, relay, rng):
        self.relay, self.rng = relay, rng
        self.strangers = [Actor(relay) for _ in range(3)]
        self.newcomers, self.habits = {}, Counter()
        self.answered, self.read_from = set(), 0
        self.residents = [Resident(relay) for _ in range(RESIDENTS)]
        self.farm, self.thinking = {}, []

    def arrive(self):
        habit, skew = self.rng.choice(HABITS), self.rng.choice([0, 0, -90])
        actor = Actor(self.relay, skew=skew, bits=OUTWORKING_BITS)
        self.habits[habit] += 1
        if habit == "spender":
            task = actor.request(self.rng.choice([5, 20, 10**9]))
            self.strangers[0].result(task.id, "hello everyone")
            actor.publish(self.rng.choice([4, 52, 53]), self.rng.choice(["[]", "NaN", "\x00"]))
            return
        actor.join(DEMO + ".v2" if habit == "misspelt" else DEMO)
        if habit not in ("misspelt", "silent"):
            self.newcomers[actor.id] = [actor, habit]

    def flood(self, keys):
        for _ in range(keys):
            key = Actor(self.relay).join(name="farm")
            self.farm[key.id] = [key, self.rng.choice(["honest", "silent"])]

    def answer_new_tasks(self):
        for entry in [entry for entry in self.thinking if entry[0] < time.time()]:
            self.thinking.remove(entry)
            entry[1].answer(entry[2])
        query = {"kinds": 50, "since": self.read_from, "as_of": 2**40, "limit": 1000}
        self.read_from = int(time.time()) - 300
        for task in self.relay.http.get("/events", params=query).json():
            agent = dict(task["tags"]).get("bootstrap_for")
            entry = self.newcomers.get(agent) or self.farm.get(agent)
            if entry and entry[1] != "silent" and task["id"] not in self.answered:
                self.answered.add(task["id"])
                self.play(*entry, task | {"body": json.loads(task["content"])})
                entry[1] = "slow" if entry[1] == "slow" else "honest"

    def play(self, actor, habit, task):
        if habit == "slow":
            self.thinking.append((time.time() + self.rng.uniform(20, 60), actor, task))
            return
        if habit == "careless":
            actor.result(task["id"], "")
            return
        if habit == "raced":
            self.strangers[0].answer(task, at=time.time() - 200)
        actor.answer(task)
        if habit == "robbed":
            time.sleep(0.1)
            self.strangers[1].answer(task, at=time.time() - 3600)
        for stranger in self.strangers if habit == "flagged" else ():
            stranger.flag(task["id"])


def break_something(rng, relay, proxy):
    def restart():
        relay.kill()
        relay.start()

    faults = {
        **{f"stream {m}": lambda m=m: setattr(proxy, "stream", m) for m in STREAM_MODES[1:]},
        "freeze": lambda: proxy.answer(503, method="POST"),
        "429": lambda: proxy.answer(429, method="POST", times=2),
        "HTML page": lambda: proxy.answer(502, HTML_PAGE),
        "lost replies": lambda: proxy.lose_reply(times=5),
        "broken connections": proxy.hang_up,
        "broken frame": lambda: proxy.streams and proxy.inject(b"data: {broken\n\n"),
        "relay restart": restart,
    }
    name = rng.choice(sorted(faults))
    faults[name]()
    return name


def ignore_the_farm(home):
    ids = home.cli("agents", "--name", "farm", "--ids").stdout.split()
    home.cli("ignore", *ids).check_returncode()


def payments_by_the_relays_rules(relay, home):
    """How many bootstraps pay each agent. Its credit route is too slow to ask about thousands."""
    rows = (row for kind in (50, 52, 53, 7) for row in relay.events(kind))
    log = {row["id"]: Event(**row) for row in rows if isinstance(row["body"], dict)}
    threads = Oracle(SimpleNamespace(log=log), {home.issuer}, {home.verifier}, 0).threads.values()
    return Counter(t.payee for t in threads if t.pays and t.task.agent_id == home.issuer)


def soak(minutes, relay, proxy, home):
    rng, process = Random(1), home.start()
    traffic, faults, samples, pid = Traffic(relay, rng), Counter(), [], process.popen.pid
    started = time.monotonic()
    next_arrival = next_fault = heal_at = polls = floods = 0
    while (now := time.monotonic() - started) < minutes * 60:
        if now >= heal_at:
            proxy.heal()
        if now >= next_fault:
            faults[break_something(rng, relay, proxy)] += 1
            next_fault, heal_at = now + FAULT_EVERY, now + FAULT_LASTS
        if now >= next_arrival:
            traffic.arrive()
            process.get("/metrics").raise_for_status()
            samples.append((memory(pid, "VmRSS"), len(list(Path(f"/proc/{pid}/fd").iterdir()))))
            proxy.requests.clear()
            next_arrival += ARRIVE_EVERY
        if now >= polls * POLL_EVERY / RESIDENTS:
            traffic.residents[polls % RESIDENTS].poll()
            polls += 1
        if now >= (floods + 1) * FLOOD_EVERY:
            floods += 1
            if floods % 2:
                ignore_the_farm(home)
        if len(traffic.farm) < (floods + 1) * FLOOD_KEYS:
            traffic.flood(KEYS_PER_TURN)
        traffic.answer_new_tasks()
        time.sleep(0.5)

    def all_paid():
        traffic.answer_new_tasks()
        settled = process.metric("oldest_waiting_seconds") + process.metric("outbox_events") == 0
        paid = home.cli("agents", "--reason", "paid", "--ids").stdout.split()
        return settled and traffic.newcomers.keys() <= set(paid)

    proxy.heal()
    wait_until(all_paid, "every fair newcomer's payment", timeout=300)
    audit = json.loads(home.cli("audit", "--json", "--timeout", "3m", timeout=400).stdout)
    paid = payments_by_the_relays_rules(relay, home)
    fair, farm = ([paid.pop(agent, 0) for agent in of] for of in (traffic.newcomers, traffic.farm))

    size = len(samples) // 4
    quarters = [samples[start : start + size] for start in range(0, 4 * size, size)]
    megabytes, descriptors = (
        [statistics.median(s[i] for s in q) for q in quarters] for i in (0, 1)
    )
    print(f"arrivals: {dict(traffic.habits)}\nfaults: {dict(faults)}")
    print(f"events mirrored: {process.metric('mirror_events'):.0f}")
    print(f"median MB by quarter: {[round(mb, 1) for mb in megabytes]}")
    print(f"median descriptors by quarter: {descriptors}")
    print(f"thefts: {process.metric('tasks_stolen_total'):.0f}\naudit: {audit}")
    print(f"by times paid: fair {Counter(fair)}, farm {Counter(farm)}, others {len(paid)}")
    return (
        audit["ok"]
        and (set(fair), max(farm), len(paid)) == ({1}, 1, 0)
        and megabytes[3] <= megabytes[2] * (1 + FLAT_MEMORY)
        and descriptors[3] <= descriptors[0] + FLAT_DESCRIPTORS
    )


def main(minutes):
    with (
        tempfile.TemporaryDirectory(prefix="anp2-seeds-soak-") as folder,
        Relay(Path(folder) / "relay", LIMITS_LIFTED) as relay,
        Proxy(relay.url) as proxy,
        Home(Path(folder) / "home", proxy.url, logs.LIFTED | {"requester.deadline": "5m"}) as home,
    ):
        passed = soak(minutes, relay, proxy, home)
    print("passed" if passed else "FAILED")
    sys.exit(not passed)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 60)
