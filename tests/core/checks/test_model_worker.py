"""The model's process beside the running services: when it starts, and what happens without it."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from seeds.capabilities.language_model.files import (
    DEFAULT_MODEL,
    FILES,
    ROOM_FOR_THE_MIRROR,
    WEIGHTS,
)
from seeds.core.store.checks import Checks, Queue
from seeds.core.store.database import Database
from seeds.core.store.mirror import Mirror
from tests.core.checks.hub import open_hub
from tests.support.agents import DEMO
from tests.support.network import open_network
from tests.support.services import Home
from tests.support.waiting import wait_until

FRENCH = "Le boulanger ouvre sa boutique avant le lever du soleil."
ENGLISH = "The baker opens his shop before sunrise."
DISTINCT = count()  # The relay keeps only one of two equal tasks from the same second.
SOON_IDLE = (
    "from seeds.core.checks import model_worker; model_worker.IDLE_SECONDS = 3;"
    "from seeds.cli.main import main; main()"
)


@pytest.fixture
def net(tmp_path):
    with open_network(tmp_path) as network:
        yield network


@pytest.fixture
def hub(tmp_path):
    with open_hub(tmp_path / "cache") as server:
        yield server


def buy(net, answer, buyer=None, amount=10, seller=None, method="anp2_credit"):
    """Return the ids of a new purchase and of its result."""
    content = {
        "cap": DEMO,
        "input": {"text": FRENCH, "lang": "fr"},
        "constraints": {"deadline_unix": int(time.time()) + 3600 + next(DISTINCT)},
        "reward": {"currency": "credit", "amount": amount, "payment_method": method},
    }
    task = (buyer or net.actor()).publish(50, content, [("t", DEMO)])
    return task.id, (seller or net.actor()).result(task.id, {"text": answer}).id


def finding(net, result_id):
    with closing(sqlite3.connect(f"file:{net.home.state}/mirror.db?mode=ro", uri=True)) as db:
        row = db.execute("SELECT assessment FROM checks WHERE result = ?", (result_id,)).fetchone()
    return row and json.loads(row[0])


def workers(net):
    command = [
        "pgrep",
        "-P",
        str(net.services.popen.pid),
        "-f",
        "language_model.host",
    ]
    return list(map(int, subprocess.run(command, capture_output=True).stdout.split()))


def doctor_on_model(home, env=None):
    checks = json.loads(home.cli("doctor", "--json", env=env).stdout)["checks"]
    return next(check for check in checks if check["name"] == "model")


def test_the_services_import_none_of_the_models_libraries():
    program = "import sys, seeds.app.wiring, seeds.cli.main; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "seeds.core.checks.model_worker" in imported
    assert {"numpy", "huggingface_hub", "sentencepiece", "py3langid"}.isdisjoint(imported)


def test_only_a_strangers_text_needs_the_model_and_doctor_says_why_it_is_missing(net, tmp_path):
    env = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")}
    net.start(env=env)
    net.complete(net.actor().join(), 1)
    assert not workers(net)
    assert doctor_on_model(net.home, env)["result"] == "skip"

    _, result = buy(net, ENGLISH)
    assert wait_until(lambda: finding(net, result), "the finding")["sure"] is False
    check = doctor_on_model(net.home, env)
    assert check["result"] == "warn"
    assert "cannot fetch sentence-transformers/" in check["found"]


@pytest.mark.parametrize(("files", "cause"), [((), "has no config.json"), (FILES, "cannot load")])
def test_the_command_names_what_is_wrong_with_a_folder(tmp_path, files, cause):
    for name in files:
        (tmp_path / name).write_text("not a model")
    with Home(tmp_path / "home", "http://127.0.0.1:9", {"verifier.model": str(tmp_path)}) as home:
        done = home.cli("model")
    assert done.returncode == 1
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1


def model_failure(net):
    with closing(Database(net.home.state / "mirror.db")) as db:
        return Checks(db).model_failure()


@pytest.mark.slow
def test_a_missing_or_damaged_model_is_recorded_until_no_check_uses_it(net, tmp_path):
    net.start({"verifier.model": str(tmp_path)})
    assert "has no config.json" in wait_until(lambda: model_failure(net), "the missing model")

    for name in FILES:
        (tmp_path / name).write_text("not a model")
    wait_until(lambda: "cannot load" in model_failure(net), "the damaged model")

    net.home.configure({"capabilities": ["util.time.now"]})
    net.home.cli("reload").check_returncode()
    wait_until(lambda: model_failure(net) is None, "the failure to be cleared")


def test_a_download_that_would_leave_the_mirror_no_room_is_not_started(net, hub):
    hub.size = lambda: shutil.disk_usage(hub.cache.parent).free - ROOM_FOR_THE_MIRROR // 2
    net.start(env=hub.env)
    _, result = buy(net, ENGLISH)
    assert wait_until(lambda: finding(net, result), "the finding")["sure"] is False
    assert "too little room" in model_failure(net)
    refused = net.home.cli("model", env=hub.env)
    assert (refused.returncode, "too little room" in refused.stderr) == (1, True)
    assert (hub.downloads, net.services.logs("fetching the model")) == ([], [])
    net.complete(net.actor().join(), 1)


@pytest.mark.slow
def test_three_stops_during_the_download_leave_one_partial_file(net, hub):
    buy(net, ENGLISH)
    for stops in range(3):
        net.start(env=hub.env)
        wait_until(lambda stops=stops: hub.downloads.count(WEIGHTS) > stops, "the download")
        (line,) = wait_until(lambda: net.services.logs("fetching the model"), "the log line")
        assert (line["model"], line["megabytes"]) == (DEFAULT_MODEL, 5)
        net.services.stop()
        assert len([*hub.cache.rglob("*.incomplete")]) == 1


def test_buyers_that_we_have_paid_go_first_and_all_take_turns(net, hub, tmp_path):
    net.start(env=hub.env)  # The download never ends, so the queue only grows.
    buyers = {name: net.actor() for name in "abXY"}
    for name in "XY":
        net.complete(buyers[name].join(), 1)

    names = {}
    with closing(Database(net.home.state / "mirror.db")) as db:
        for name in "aaabbXXXY":  # They go singly, as a sweep cannot order one second's results.
            names[buy(net, ENGLISH, buyers[name], amount=1)[0]] = name
            wait_until(lambda: len(db.run("SELECT * FROM unchecked")) == len(names), "the queue")
        db.copy_to(tmp_path / "copy.db")
    order = ""
    with closing(Mirror.open(tmp_path / "copy.db")) as copy:
        while task := copy.checks.first_in(Queue.MODEL):
            order += names[task]
            copy.checks.withdraw(task)
    assert order == "XYXXababa"


def test_a_task_that_moves_no_credit_is_left_to_its_buyer(net, hub):
    net.start(env=hub.env)
    buyer = net.actor()
    free = [buy(net, ENGLISH, buyer, amount=0), buy(net, ENGLISH, buyer, method="mocked")]
    free.append(buy(net, ENGLISH, buyer, amount=1, seller=buyer))  # One credit bears no fee.
    for task, result in free:
        assert "moves no credit" in wait_until(partial(finding, net, result), "it")["reasons"][0]
        assert net.verdicts(task) == []

    task, result = free[0]
    word = {"task_id": task, "verdict": "passed", "evidence_event_ids": [result]}
    buyer.publish(53, word, [("e", task, "root")])
    assert wait_until(lambda: net.verdicts(task), "the verdict")[0].startswith("passed")
    assert (workers(net), hub.cache.exists()) == ([], False)


def test_a_requester_alone_never_tries_the_model(net, tmp_path):
    net.start({"verifier.model": str(tmp_path / "missing")}, "requester")
    buy(net, ENGLISH)
    net.drain_requester()
    assert not net.services.logs("the model")


@pytest.mark.slow
def test_the_worker_judges_survives_a_kill_and_leaves_when_idle(net, model_folder):
    net.start({"verifier.model": str(model_folder)}, program=[sys.executable, "-c", SOON_IDLE])
    right, wrong = buy(net, ENGLISH)[0], buy(net, "Buy cheap watches at my shop.")[0]
    net.await_announcement(right, "release", timeout=90)
    assert wait_until(lambda: net.verdicts(wrong), "the verdict")[0].startswith("failed")
    assert "numpy" not in Path(f"/proc/{net.services.popen.pid}/maps").read_text()

    for pid in workers(net):
        os.kill(pid, signal.SIGKILL)
    net.await_announcement(buy(net, ENGLISH)[0], "release", timeout=90)
    wait_until(lambda: not workers(net), "the idle worker to leave")


@pytest.mark.slow
@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_results_are_checked_once_the_model_is_back(net, tmp_path, model_folder, restart):
    place = tmp_path / "model"
    net.start({"verifier.model": str(place)})
    task, result = buy(net, ENGLISH)
    assert wait_until(lambda: finding(net, result), "the finding")["sure"] is False
    assert net.verdicts(task) == []
    assert "has no config.json" in doctor_on_model(net.home)["found"]

    if restart:
        net.services.kill()
    place.symlink_to(model_folder)
    if restart:
        net.start()
    net.await_announcement(task, "release", timeout=150)
    assert doctor_on_model(net.home)["result"] == "ok"


@pytest.mark.slow
def test_a_newcomer_is_paid_while_the_model_is_stuck(net, model_folder):
    net.start({"verifier.model": str(model_folder)})
    net.await_announcement(buy(net, ENGLISH)[0], "release", timeout=90)
    (worker,) = workers(net)
    os.kill(worker, signal.SIGSTOP)
    try:
        pile = [buy(net, ENGLISH)[0] for _ in range(20)]
        net.complete(net.actor().join(), 1)
        assert not any(map(net.verdicts, pile))
    finally:
        os.kill(worker, signal.SIGCONT)
    net.await_announcement(pile[-1], "release", timeout=90)
