"""State folders that older releases left when they were killed open whole, on that day's clock."""

import json
import os
import shutil
import signal
import sqlite3
import tarfile
from contextlib import asynccontextmanager, closing
from itertools import count
from pathlib import Path

import pytest
import trio
from anp2_relay.events import Event
from attrs import evolve

from seeds.app.wiring import Environment, open_node
from seeds.core.domain.policy import Service
from seeds.core.store import schema
from seeds.core.store.database import Database
from seeds.core.store.folder import StateFolder
from seeds.core.store.mirror import Mirror
from seeds.core.store.order_book import Inbox
from seeds.core.store.outbox import Outbox
from seeds.protocol.bodies import Order
from seeds.settings.table import RequesterSettings, Settings
from tests.simulation.fake_relay import FakeRelay, tag_values
from tests.support.services import Home


class Old:
    def __init__(self, folder, number):
        self.format = number
        with tarfile.open(Path(__file__).with_name(f"format-{number}.tar.gz")) as archive:
            archive.extractall(folder, filter="data")
        self.folder, self.state = folder, folder / "state"
        for key in self.state.glob("*.key"):
            key.chmod(0o600)
        self.written = written = json.loads((folder / "relay.json").read_text())
        self.stopped_at, self.agents = written["stopped_at"], written["agents"]
        self.log = {raw["id"]: Event(**raw) for raw in written["log"]}
        self.untouched = shutil.copytree(self.state, folder / "untouched")

    def rows(self, file, sql):
        return rows(self.untouched / file, sql)

    @asynccontextmanager
    async def upgraded(self, **limits):
        relay = FakeRelay(self.stopped_at + 20)
        relay.log = dict(self.log)
        requester = RequesterSettings(keepalive=False, max_attempts=1)
        settings = Settings(state_dir=self.state, requester=evolve(requester, **limits))
        environment = Environment(relay, relay.now)
        async with (
            open_node(lambda: settings, list(Service), environment=environment) as node,
            trio.open_nursery() as nursery,
        ):
            nursery.start_soon(node.run)
            await trio.sleep(10)
            yield relay, node
            nursery.cancel_scope.cancel()

    def reserved(self, relay):
        """The names of those who have had a task since the upgrade, in order."""
        names = {agent: name for name, agent in self.agents.items()}
        new = [e for e in relay.log.values() if e.kind == 50 and e.id not in self.log]
        return [names[tag_values(task, "bootstrap_for")[0]] for task in new]


def rows(file, sql):
    with closing(sqlite3.connect(file)) as db:
        return db.execute(sql).fetchall()


@pytest.fixture(params=[1, 2])
def old(tmp_path, request):
    return Old(tmp_path, request.param)


async def test_all_that_it_held_is_there(old, autojump_clock):
    assert old.rows("mirror.db", "PRAGMA user_version") == [(old.format,)]
    async with old.upgraded(tasks_per_hour=4) as (relay, node):
        explained = {name: node.explain(agent) for name, agent in old.agents.items()}
        status = node.status()
        tasks = [e for e in old.log.values() if e.agent_id == old.agents["buyer"]]
        assert {node.explain(task.id)["reason"] for task in tasks} == {
            "high_stakes",
            "awaiting_result",
        }
        assert (status.problems, status.relay.mirror_events) == ([], len(relay.log))
        assert (
            node.reader.metrics.registry.get_sample_value("anp2_seeds_mirror_rebuilds_total") == 0
        )
    assert {s.id for s in status.services.values()} <= {e.agent_id for e in old.log.values()}
    assert (status.issuance.paused, old.reserved(relay), status.credit.supply) == (True, [], 20)
    line = ["reissued", "unsent", "first", "second", "backdated"]
    assert [explained[name]["place_in_line"] for name in line] == [1, 2, 3, 4, 5]
    assert {explained[name]["reason"] for name in line} == {"paused"}
    assert [explained[name]["balance"] for name in ("paid", "answered")] == [9, 9]
    assert (explained["second"]["name"], explained["second"]["pow_bits"]) == ("second", 12)
    arrivals = "SELECT id, seen_at FROM events"
    assert set(old.rows("mirror.db", arrivals)) <= set(rows(old.state / "mirror.db", arrivals))


async def test_its_unsent_events_go_out_byte_for_byte_and_its_line_is_served(old, autojump_clock):
    Inbox(StateFolder(old.state)).leave_order(Order("resume", old.stopped_at + 5, "resume"))
    unsent = [
        json.loads(wire)
        for service in Service
        for (wire,) in old.rows(f"{service}-outbox.db", "SELECT event FROM outbox")
        if ["p", old.agents["seller"]] not in json.loads(wire)["tags"]  # revoked, or high stakes
    ]
    assert [event["kind"] for event in unsent if event["id"] not in old.log] == [50, 53]
    async with old.upgraded() as (relay, _):
        assert [relay.log[event["id"]].model_dump() for event in unsent] == unsent
    assert old.reserved(relay) == ["unsent", "reissued", "first", "second", "backdated"]


async def test_what_format_2_ignored_stays_so_and_what_it_skipped_is_read(tmp_path, autojump_clock):
    old = Old(tmp_path, 2)
    assert old.rows("mirror.db", "SELECT value FROM meta WHERE name = 'gaps'") == [('{"0": 1}',)]
    async with old.upgraded() as (_, node):
        assert node.explain(old.agents["ignored"])["reason"] == "ignored"
        assert node.explain(old.agents["large"])["name"] == "large"
        assert node.status().relay.missing_events == 0


def test_commands_read_it_and_leave_it_as_it_is(old, relay):
    relay.load(old.log.values())
    with Home(old.folder, relay.url) as home:
        status = json.loads(home.cli("status", "--json").stdout)
        checks = json.loads(home.cli("doctor", "--json").stdout)["checks"]
    assert (status["credit"]["supply"], status["issuance"]["paused"]) == (10, True)
    assert [c["found"] for c in checks if c["name"] == "state"] == ["issuance is paused"]
    assert rows(old.state / "mirror.db", "PRAGMA user_version") == [(old.format,)]


def migrate(state):
    Mirror.open(state / "mirror.db").close()
    for service in Service:
        file = state / f"{service}-outbox.db"
        with closing(Database(file)) as db:
            owner = db.recall("owner")
        Outbox(file, owner).close()


def contents(state):
    dumps = []
    for file in sorted(state.glob("*.db")):
        with closing(sqlite3.connect(file)) as db:
            dumps.append(list(db.iterdump()))
    return dumps


def migrate_until_killed(state, statements):
    """Kill the migration before that many statements, and return whether it had so many."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    try:
        run, counter = Database.run, count()

        def run_or_die(*arguments):
            if next(counter) == statements:
                os.kill(os.getpid(), signal.SIGKILL)
            return run(*arguments)

        Database.run = run_or_die
        migrate(state)
    finally:
        os._exit(0)


@pytest.mark.slow
def test_a_kill_at_any_point_of_the_migration_loses_nothing(old):
    migrate(old.state)
    whole = contents(old.state)
    for statements in count(0, 3):
        copy = shutil.copytree(old.untouched, old.folder / str(statements))
        was_killed = migrate_until_killed(copy, statements)
        migrate(copy)
        assert contents(copy) == whole, statements
        if not was_killed:
            break
    assert statements > 60


def test_a_migrated_mirror_has_the_tables_of_a_new_one(old):
    migrate(old.state)
    Mirror.open(old.folder / "new.db").close()
    sql = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert rows(old.state / "mirror.db", sql) == rows(old.folder / "new.db", sql)


def test_a_table_that_gains_a_column_keeps_its_rows_and_indexes(tmp_path, monkeypatch):
    old = Old(tmp_path, 2)
    wider = schema.MIRROR.replace("    thief TEXT,", "    note INTEGER DEFAULT 7,\n    thief TEXT,")
    monkeypatch.setattr(schema, "MIRROR", wider)
    migrate(old.state)
    Mirror.open(old.folder / "new.db").close()
    for sql, model in [
        ("SELECT name, sql FROM sqlite_master ORDER BY name", old.folder / "new.db"),
        ("SELECT seq, task_id, payee, passed_at FROM tasks", old.untouched / "mirror.db"),
    ]:
        assert rows(old.state / "mirror.db", sql) == rows(model, sql)
    assert rows(old.state / "mirror.db", "SELECT DISTINCT note FROM tasks") == [(7,)]
