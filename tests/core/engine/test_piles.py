"""A pile changes neither what an event costs nor what is decided. `make bench` times the same."""

from contextlib import closing
from itertools import islice
from random import Random

import pytest

from seeds.core.store import checks as contents
from seeds.core.store import records
from tests.bench.logs import ISSUER, VERIFIER
from tests.bench.piles import PILES, Scene
from tests.support import generated
from tests.support.builders import NOW, policy
from tests.support.desk import Desk

pytestmark = pytest.mark.slow


@pytest.fixture
def desk(tmp_path):
    rules = policy(issuers=[ISSUER.id], verifier=VERIFIER.id)
    with closing(Desk(tmp_path / "mirror.db", rules, NOW)) as desk:
        yield desk


@pytest.mark.parametrize("name", PILES)
def test_sqlite_takes_no_more_steps_for_one_more_on_a_pile_five_times_as_high(desk, name):
    def steps_for(batches):
        steps = []
        desk.mirror.db._connection.set_progress_handler(lambda: steps.append(1), 5)
        for batch in batches:
            desk.take(batch)
        desk.mirror.db._connection.set_progress_handler(None, 0)
        return len(steps)

    scene = Scene(NOW)
    pile, costs = PILES[name](scene), []
    desk.take(scene.opening)
    for height in (40, 160):
        desk.ingester.store([event for batch in islice(pile, height) for event in batch], NOW)
        desk.take([])
        costs.append(steps_for(islice(pile, 5)))
    assert 0 < costs[1] <= 1.2 * costs[0]


def test_no_content_is_stored_and_little_is_held(desk):
    scene = Scene(NOW)
    for _ in range(200):
        desk.take([scene.say(52, {"task_id": "0" * 64, "output": "x" * 64_000})])
    assert desk.mirror.events.count(52) == 200
    assert desk.mirror.db.one("PRAGMA page_count")[0] * 4096 < 1_000_000
    assert 0 < desk.contents._bytes <= contents.MAX_BYTES


def test_pages_of_every_length_are_looked_up_with_a_few_statements(desk, monkeypatch):
    scene, db = Scene(NOW), desk.mirror.db
    events = [scene.say(52, {"output": number}) for number in range(300)]
    desk.take(events[::2])
    ids, statements, run = [event.id for event in events], set(), db.run
    monkeypatch.setattr(db, "run", lambda sql, values: statements.add(sql) or run(sql, values))
    for length in range(len(ids)):
        assert desk.mirror.events.held(ids[:length]) == set(ids[:length:2])
    assert len(statements) < 30


def test_an_excerpt_of_a_thread_gives_the_decisions_of_the_whole(tmp_path, monkeypatch):
    def decisions(most):
        monkeypatch.setattr(records, "WHOLE_THREAD", most)
        snapshot, found = desk.config.snapshot(), []
        for task_id in desk.mirror.ledger.task_ids():
            task = desk.settlements.settlement(task_id, rules)
            found += [
                (task.state, task.result, task.thief),
                desk.tasks.decide(task, snapshot, NOW)[1],
            ]
        return found + [
            desk.agents.decide(actor.id, snapshot, NOW)[1] for actor in generated.ACTORS
        ]

    ours = {"issuers": [generated.ISSUER.id], "verifier": generated.VERIFIER.id}
    rules, longest = policy(**ours, treasury=generated.TREASURY.id), 0
    with closing(Desk(tmp_path / "mirror.db", rules, NOW)) as desk:
        for seed in range(60):
            desk.ingester.forget_the_log()
            desk.loop.live = True
            events = generated.Generator(Random(seed), most_per_task=40, most_marks=25).log()
            for event in events:
                desk.ingester.store([event], arrived_after=NOW - Random(event.id).randrange(100))
            assert decisions(0) == decisions(10**6), f"seed {seed}"
            longest = max(longest, len(events))
    assert longest > 100
