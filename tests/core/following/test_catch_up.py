"""A long catch-up takes shortcuts for speed, and none of them changes what it finds."""

import signal
import sys
from contextlib import closing
from threading import current_thread

import pytest
from attrs import evolve

from seeds.core.following import signatures
from seeds.core.store import database
from seeds.core.store.database import Database
from seeds.core.store.mirror import Mirror
from tests.bench import logs
from tests.support.agents import Actor
from tests.support.waiting import wait_until

AUTHOR = Actor(seed=bytes(32))
SIGNED = [AUTHOR.sign(1, str(number), at=1) for number in range(120)]
EXPECTED = [number % 7 != 0 for number in range(120)]
EVENTS = [e if ok else evolve(e, sig=SIGNED[1].sig) for e, ok in zip(SIGNED, EXPECTED, strict=True)]


@pytest.fixture
def checker(monkeypatch):
    monkeypatch.setattr(signatures, "_WORTH_A_PROCESS", 1)
    with closing(signatures.SignatureChecker()) as checker:
        yield checker


def check_in_three_batches(checker):
    """The batches are collected out of order, as two pages that are read at once would be."""
    batches = [checker.submit(events) for events in (EVENTS[:70], [], EVENTS[70:])]
    last, empty, first = map(checker.valid, reversed(batches))
    return first + empty + last


def test_the_second_process_finds_each_forged_signature(checker, monkeypatch):
    monkeypatch.setattr(signatures, "is_signed", None)  # Only the second process can answer.
    assert check_in_three_batches(checker) == EXPECTED


@pytest.mark.parametrize("script", [None, "exit 1", "echo hello; exec cat"])
def test_signatures_are_checked_here_if_that_process_fails(checker, monkeypatch, tmp_path, script):
    program = tmp_path / "python"
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(program))
    assert check_in_three_batches(checker) == EXPECTED


def test_an_ordinary_transaction_is_committed_at_once_with_the_bulk_ones_before_it(tmp_path):
    with closing(Mirror.open(tmp_path / "mirror.db")) as mirror:
        with mirror.transaction(bulk=True):
            mirror.db.remember("first", 1)
        mirror.db.remember("second", 2)
        with closing(Database(mirror.db.path)) as reader:
            assert (reader.recall("first"), reader.recall("second")) == (1, 2)


async def test_a_long_journal_is_copied_in_a_thread_and_starts_again(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_BULK_COMMIT_WITHIN", 0)
    monkeypatch.setattr(database, "_LONG_JOURNAL_BYTES", 33 << 20)
    threads, checkpoint = [], Database._checkpoint
    monkeypatch.setattr(
        Database, "_checkpoint", lambda db: threads.append(current_thread()) or checkpoint(db)
    )
    with closing(Mirror.open(tmp_path / "mirror.db")) as mirror:
        for number in range(80):
            with mirror.transaction(bulk=True):
                mirror.db.remember(str(number), "x" * (1 << 20))
            await mirror.db.rest()
            assert (tmp_path / "mirror.db-wal").stat().st_size < 35 << 20
        await mirror.db.end_bulk()
        with closing(Database(mirror.db.path)) as reader:
            assert reader.one("SELECT count(*) FROM meta") == (80,)
    assert len(threads) == 2
    assert current_thread() not in threads


@pytest.mark.slow
def test_kills_while_reading_and_while_deciding_lose_nothing(relay, home):
    newcomers = 5000
    forged = evolve(Actor().declare(at=1), sig=SIGNED[0].sig)
    relay.load([forged, *logs.history(6 * newcomers)])
    logs.give_keys(home)

    def committed(table):
        with closing(Database(home.state / "mirror.db")) as db:
            return db.one(f"SELECT count(*) FROM {table}")[0]

    for table in ("events", "agents"):
        services = home.start(ready=False)
        assert services.get("/healthz").is_success
        wait_until(lambda table=table: committed(table), f"a commit to {table}", 120)
        services.stop(signal.SIGKILL)
    services = home.start(ready=False).wait_ready(120)
    status = services.status()
    assert (status["credit"]["supply"], status["relay"]["missing_events"]) == (10 * newcomers, 0)
    assert status["services"]["requester"]["reasons"]["paid"] == newcomers
    assert services.get(f"/explain/{forged.agent_id}").status_code == 404
    assert len(relay.events(50)) == len(relay.events(53)) == newcomers
