"""Writes `format-2.tar.gz`. Run it in a checkout of release 0.2.0, with that release's own code.

PYTHONPATH=. python write_format_2.py format-2.tar.gz
"""

import json
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.support.agents import DEMO, Actor
from tests.support.proxy import Proxy
from tests.support.relay import LIMITS_LIFTED, Relay
from tests.support.services import QUIET, Home
from tests.support.waiting import wait_until

NAMES = "paid answered reissued unsent first second backdated ignored buyer seller large"


def write(relay, proxy, home):
    cast = {name: Actor(relay, seed=name.encode().ljust(32)) for name in NAMES.split()}
    home.configure({"requester.tasks_per_hour": 4, "requester.max_attempts": 1})
    home.configure({"requester.reserve": 0})
    home.state.mkdir()
    for service in ("requester", "verifier"):
        (home.state / f"{service}.key").write_text(service.encode().ljust(32).hex())
    services = home.start()
    cast["paid"].earn()
    open_task = cast["answered"].join().await_task()
    cast["reissued"].result(cast["reissued"].join().await_task()["id"], "")
    wait_until(lambda: len(relay.events(54)) == 2)
    home.cli("ignore", cast["ignored"].id).check_returncode()
    cast["ignored"].join()

    # The release skips an event of this size, and records it as a gap.
    cast["large"].publish(0, {"name": "large"}, [["x" * 1000] * 9000])
    wait_until(lambda: services.status()["relay"]["missing_events"] == 1, timeout=120)

    proxy.answer(503, method="POST")
    cast["unsent"].join()
    cast["answered"].answer(open_task)
    wait_until(lambda: all(s["outbox"] for s in services.status()["services"].values()))
    cast["first"].join()
    time.sleep(1.1)
    cast["second"].profile("second")
    cast["second"].declare()
    time.sleep(1.1)
    cast["first"].declare()
    cast["backdated"].join(at=time.time() - 3600)
    for constraints in ({"high_stakes": True}, {}):
        reward = {"amount": 5, "payment_method": "anp2_credit"}
        asked = {"cap": DEMO, "input": {"text": "merci"}, "reward": reward}
        task = cast["buyer"].publish(50, asked | {"constraints": constraints})
        result = cast["seller"].result(task.id, "thank you")
    cast["seller"].revoke(result.id)
    events = [e for kind in (0, 2, 4, 9, 50, 52, 53, 54, 5050) for e in relay.events(kind)]
    wait_until(lambda: services.metric("mirror_events") == len(events) - 1)
    home.cli("pause").check_returncode()
    services.kill()
    home.cli("reissue", cast["reissued"].id)  # The relay refuses it, so it stays in the folder.
    fields = ("id", "agent_id", "created_at", "kind", "tags", "content", "sig")
    return {
        "stopped_at": time.time(),
        "agents": {name: actor.id for name, actor in cast.items()},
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
        for name in ("state", "relay.json"):
            archive.add(home.folder / name, name, filter=_unowned)
