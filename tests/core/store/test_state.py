"""The state folder is lost, damaged, full, foreign or already in use."""

import secrets
import sqlite3
from contextlib import closing

import pytest

from seeds.core.store.database import FORMAT_VERSION
from tests.support.agents import Actor
from tests.support.fault_checks import answer_all, assert_paid_once, assert_served_once, join
from tests.support.launcher import program
from tests.support.services import QUIET, Home
from tests.support.waiting import wait_until


def keep_only_keys(home):
    for path in home.state.iterdir():
        if path.suffix != ".key":
            path.unlink()


def last_words(services, status):
    assert services.popen.wait(60) == status, services.output
    assert "Traceback" not in services.output
    return services.output.splitlines()[-1]


def refusal(home, command="run"):
    return last_words(home.start(command, ready=False), 2)


def test_with_only_the_keys_left_all_is_rebuilt_and_the_budget_holds(relay, home):
    home.configure({"requester.tasks_per_hour": 4})
    services = home.start()
    paid, answered_meanwhile, still_open = early = join(relay, 3)
    answer_all([paid])
    still_open.await_task()
    wait_until(lambda: relay.events(54))
    services.kill()
    keep_only_keys(home)
    answer_all([answered_meanwhile])
    later = join(relay, 3)

    services = home.start()
    wait_until(
        lambda: services.status()["services"]["requester"]["reasons"].get("hourly_budget") == 2
    )
    answer_all([still_open])
    wait_until(lambda: len(relay.events(54)) == 3)
    assert len(relay.events(50)) == 4

    services.stop()
    home.configure({"requester.tasks_per_hour": 100})
    home.start()
    answer_all(later)
    assert_paid_once(relay, home, early + later)


def run_sql(sql):
    def damage(path):
        with closing(sqlite3.connect(path)) as db:
            db.executescript(sql)

    return damage


def overwrite(start, end=None):
    def damage(path):
        content = bytearray(path.read_bytes())
        content[start:end] = b"\xa5" * len(content[start:end])
        path.write_bytes(content)

    return damage


def cut_short(path):
    path.write_bytes(path.read_bytes()[:6000])


DAMAGE = [
    (overwrite(0), "is corrupt"),
    (overwrite(2 * 4096, 3 * 4096), "is corrupt"),
    (cut_short, "is corrupt"),
    (run_sql("UPDATE meta SET value = '{'"), "is corrupt"),
    (run_sql("PRAGMA application_id = 7"), "not a database of anp2-seeds"),
    (run_sql(f"PRAGMA user_version = {FORMAT_VERSION + 1}"), "newer than this release"),
]


@pytest.mark.parametrize("name", ["mirror.db", "requester-outbox.db"])
def test_a_damaged_or_newer_file_is_named_and_deleting_it_mends_all(relay, home, name):
    services = home.start()
    early = join(relay, 1)
    answer_all(early)
    wait_until(lambda: relay.events(54))
    services.stop()
    later = join(relay, 1)
    path = home.state / name
    sound = path.read_bytes()
    for damage, words in DAMAGE:
        path.write_bytes(sound)
        damage(path)
        message = refusal(home)
        assert all(part in message for part in (str(path), words, "delete it")), message
        for leftover in home.state.glob(f"{name}*"):
            leftover.unlink()
    assert not later[0].tasks()

    home.start()
    answer_all(later)
    assert_paid_once(relay, home, early + later)


@pytest.mark.parametrize("service", ["requester", "verifier"])
def test_state_that_belongs_to_another_key_is_refused(relay, home, service):
    home.start().stop()
    owner = home.id_of(service)
    (home.state / f"{service}.key").write_text(secrets.token_hex(32))
    assert f"belongs to another key, {owner}" in refusal(home)
    assert not relay.events(0, home.id_of(service))


@pytest.mark.slow
@pytest.mark.parametrize("room", [2_000, 600_000])
def test_a_full_disk_ends_the_process_with_a_clear_message_and_loses_nothing(relay, home, room):
    home.start().stop()
    newcomers = join(relay, 20)
    services = home.start(ready=False, program=program("disk", room))
    assert "the disk is full" in last_words(services, 1)
    home.start()
    assert_served_once(relay, home, newcomers)


def test_a_second_process_in_the_same_folder_refuses_to_start(relay, home):
    services = home.start()
    for command in ("run", "requester", "verifier"):
        assert f"is already running in {home.state}" in refusal(home, command)
    assert_served_once(relay, home, join(relay, 1))
    assert not any(s["duplicate_instance"] for s in services.status()["services"].values())


def test_a_second_process_on_another_host_is_reported_and_nobody_is_paid_twice(
    relay, home, tmp_path
):
    first = home.start()
    Actor(relay).earn()
    with Home(tmp_path / "elsewhere", relay.url, QUIET) as elsewhere:
        elsewhere.configure(
            {f"{s}.key_file": str(home.state / f"{s}.key") for s in ("requester", "verifier")}
        )
        both = [first, elsewhere.start()]
        newcomers = join(relay, 5)
        noticed = wait_until(lambda: [p for p in both if p.logs("another process is signing")])[0]
        assert noticed.logs("another process is signing")[0]["level"] == "error"
        wait_until(lambda: noticed.status()["services"]["requester"]["duplicate_instance"])
        assert noticed.metric("duplicate_instance", service="requester") == 1
        wait_until(lambda: all(newcomer.tasks() for newcomer in newcomers))

    for newcomer in newcomers:
        for task in newcomer.tasks():
            newcomer.answer(task)
    wait_until(lambda: all(relay.verdicts(task["id"]) for task in relay.events(50)))
    Actor(relay).earn()
    wait_until(lambda: [relay.balance(newcomer.id) for newcomer in newcomers] == [9] * 5)
