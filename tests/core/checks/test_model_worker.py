"""The model's process beside the running services: when it starts, and what happens without it."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from seeds.capabilities.language_model.files import FILES
from tests.support.agents import DEMO
from tests.support.network import open_network
from tests.support.services import Home
from tests.support.waiting import wait_until

FRENCH = "Le boulanger ouvre sa boutique avant le lever du soleil."
ENGLISH = "The baker opens his shop before sunrise."
SOON_IDLE = (
    "from seeds.checks.model import worker; worker.IDLE_SECONDS = 3;"
    "from seeds.cli.main import main; main()"
)


@pytest.fixture
def net(tmp_path):
    with open_network(tmp_path) as network:
        yield network


def buy(net, answer, french=FRENCH):
    """Return the ids of a new purchase and of its result."""
    content = {
        "cap": DEMO,
        "input": {"text": french, "lang": "fr"},
        "constraints": {"deadline_unix": int(time.time()) + 3600},
        "reward": {"currency": "credit", "amount": 10, "payment_method": "anp2_credit"},
    }
    task = net.actor().publish(50, content, [("t", DEMO)])
    return task.id, net.actor().result(task.id, {"text": answer}).id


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
    assert check["found"].startswith("cannot fetch sentence-transformers/")


@pytest.mark.parametrize(("files", "cause"), [((), "has no config.json"), (FILES, "cannot load")])
def test_the_command_names_what_is_wrong_with_a_folder(tmp_path, files, cause):
    for name in files:
        (tmp_path / name).write_text("not a model")
    with Home(tmp_path / "home", "http://127.0.0.1:9", {"verifier.model": str(tmp_path)}) as home:
        done = home.cli("model")
    assert done.returncode == 1
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1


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
