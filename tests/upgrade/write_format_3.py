"""Writes `format-3.tar.gz`. Run it in a checkout of release 0.3.0, with that release's own code.

PYTHONPATH=. python write_format_3.py format-3.tar.gz MODEL_FOLDER

It leaves jobs in every state, a purchase that the model passed, and a task of a leaked key.
"""

import json
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.support.agents import DEMO, Actor
from tests.support.jobs import Worker, job_of, phrases, work_until, write_jobs
from tests.support.network import Past
from tests.support.proxy import Proxy
from tests.support.relay import LIMITS_LIFTED, Relay
from tests.support.services import QUIET, Home
from tests.support.waiting import wait_until

POEM, RIDDLE = "write.poem", "write.riddle"
FRENCH = "Le comité reprendra ses travaux après les élections."
ENGLISH = {"text": "The committee will resume its work after the elections."}
HEADER = ("id", "text", "capability", "reward")


def write(relay, proxy, home):
    home.configure({"verifier.model": sys.argv[2]})
    home.state.mkdir()
    for service in ("requester", "verifier"):
        (home.state / f"{service}.key").write_text(service.encode().ljust(32).hex())
    thief, services = Actor(relay, seed=b"requester".ljust(32)), home.start()
    translator = Worker(relay).qualify()
    services.stop()
    home.cli("rotate", "requester", "--leaked").check_returncode()
    disowned = thief.request(5000).id
    Actor(relay).result(disowned, {"text": "hello everyone"})
    Actor(relay).verdict(disowned, "passed")
    services, rows = home.start(), []

    def put_up(name, text, capability):
        rows.append((name, text, capability, 10))
        write_jobs(home, rows, HEADER)
        home.cli("reload").check_returncode()

    def work(worker, state, count):
        work_until([worker], lambda: services.metric("jobs", state=state) == count, 180)

    put_up("known", phrases(1)[0], DEMO)
    work(translator, "done", 1)
    translator.output = ENGLISH
    put_up("by the model", FRENCH, DEMO)
    work(translator, "done", 2)
    poet = Worker(relay, {"text": "O relay"}).qualify(POEM)
    for name, verb in (("accepted", "accept"), ("rejected", "reject"), ("in review", None)):
        put_up(name, f"An ode that is {name}", POEM)
        work(poet, "review", 1)
        if verb:
            home.cli(verb, name).check_returncode()
            work(poet, "review", 0)
    put_up("open", phrases(2)[1], DEMO)
    translator.await_offer(3)

    buyer, seller = Actor(relay), Actor(relay)
    reward = {"amount": 5, "payment_method": "anp2_credit"}
    purchase = buyer.publish(50, {"cap": DEMO, "input": {"text": FRENCH}, "reward": reward}).id
    seller.result(purchase, ENGLISH)
    wait_until(lambda: relay.announcements(purchase), timeout=180)

    # The release takes a job back from a silent agent after 15 s. That cancel stays unsent.
    past, then = Past(), int(time.time()) - 7200
    old = past.actor().join(RIDDLE, at=then)
    issuer = past.actor(seed=bytes.fromhex((home.state / "requester.key").read_text()))
    first = issuer.request(tags=[("bootstrap_for", old.id)], at=then).id
    old.result(first, {"text": "hello everyone"}, then + 1)
    past.actor().verdict(first, "passed", then + 2)
    services.stop()
    relay.load(past.events)
    for mirror in home.state.glob("mirror.db*"):
        mirror.unlink()
    silent, services = Worker(relay), home.start()
    silent.id, silent.seed = old.id, old.seed
    put_up("being taken back", "A riddle", RIDDLE)
    silent.await_offer()
    Worker(relay).qualify(RIDDLE)
    time.sleep(2)
    proxy.answer(503, method="POST")
    wait_until(lambda: services.status()["services"]["requester"]["outbox"], timeout=60)
    services.kill()

    events = [e for kind in (0, 2, 4, 50, 52, 53, 54, 55, 5050) for e in relay.events(kind)]
    fields = ("id", "agent_id", "created_at", "kind", "tags", "content", "sig")
    cast = {"translator": translator, "poet": poet, "buyer": buyer, "silent": silent}
    return {
        "stopped_at": time.time(),
        "agents": {name: actor.id for name, actor in cast.items()},
        "seeds": {name: actor.seed.hex() for name, actor in cast.items()},
        "tasks": {job_of(task): task["id"] for task in relay.events(50) if job_of(task)}
        | {"purchase": purchase, "disowned": disowned},
        "log": [{field: event[field] for field in fields} for event in events],
    }


def _unowned(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Relay(Path(folder) / "relay", LIMITS_LIFTED) as relay,
        Proxy(relay.url) as proxy,
        Home(Path(folder) / "home", proxy.url, QUIET) as home,
        tarfile.open(sys.argv[1], "w:gz") as archive,
    ):
        (home.folder / "relay.json").write_text(json.dumps(write(relay, proxy, home)))
        for name in ("state", "relay.json", "jobs.csv"):
            archive.add(home.folder / name, name, filter=_unowned)
