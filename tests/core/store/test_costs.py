"""The mirror keeps little of any one event, and outlasts another program's lock."""

import sqlite3
import time
from contextlib import closing

import pytest

from seeds.core.store import database
from seeds.core.store.events import Arrival
from seeds.core.store.mirror import Mirror
from seeds.errors import Fatal
from seeds.protocol.reading import KINDS_READ, read
from tests.support.agents import DEMO, Actor
from tests.support.waiting import wait_until

JUNK = [f"{number}{'é' * 95}" for number in range(320)]
JUNK_LIST = '"' + '","'.join(JUNK) + '"'
PRETTIFY = "format.json.prettify"


@pytest.mark.parametrize("kind", KINDS_READ)
def test_little_is_kept_of_an_event_that_is_full_of_junk(tmp_path, kind):
    long = "😀" * 1000
    content = dict.fromkeys(("name", "cap", "reason", "disposition"), long)
    content |= {"task_id": "a" * 64, "verdict": "passed", "capabilities": JUNK}
    tags = [("e", f"{number:064x}", "result") for number in range(32)]
    event = Actor(bits=0).sign(kind, content, tags)
    with closing(Mirror.open(tmp_path / "mirror.db")) as mirror:
        mirror.events.add([Arrival(event, read(event), 0)])
        assert len(mirror.db.one("SELECT body FROM events")[0] or "") < 3000


def test_junk_names_take_less_room_in_the_mirror_than_a_tenth_of_what_was_sent(relay, home):
    content = f'{{"capabilities":[{JUNK_LIST}]}}'
    relay.load(Actor().sign(4, content) for _ in range(100))
    home.start().stop()
    assert (home.state / "mirror.db").stat().st_size < 100 * len(content.encode()) / 10


def test_a_long_list_is_served_even_for_a_capability_that_we_offer_later(relay, home):
    home.configure({"capabilities": [DEMO]})
    services, first, later = home.start(), Actor(relay), Actor(relay)
    for newcomer, capability in ((later, PRETTIFY), (first, DEMO)):
        newcomer.profile()
        newcomer.publish(4, f'{{"capabilities":[{JUNK_LIST},"{capability}"]}}')
    first.await_task()
    assert not later.tasks()
    services.stop()
    home.configure({"capabilities": [DEMO, PRETTIFY]})
    home.start()
    assert later.await_task()["body"]["capability"] == PRETTIFY


@pytest.mark.slow
def test_the_services_carry_on_after_another_program_locks_the_mirror(relay, home):
    services, newcomer = home.start(), Actor(relay)
    with closing(sqlite3.connect(home.state / "mirror.db", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        newcomer.join()
        time.sleep(7)  # SQLite gives up after 5 s by default.
    newcomer.answer(newcomer.await_task())
    wait_until(lambda: relay.balance(newcomer.id) == 9, "the payment")
    assert services.popen.poll() is None


def test_a_lock_that_lasts_is_a_failure_that_a_restart_may_mend(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT", 0.01)
    with (
        closing(Mirror.open(tmp_path / "mirror.db")) as mirror,
        closing(sqlite3.connect(mirror.db.path, isolation_level=None)) as other,
    ):
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(Fatal, match="another program keeps it locked") as raised:
            mirror.forget_the_log([])
    assert raised.value.exit_status == 1
