"""Generated logs go to our ledger and to the relay package's, and every figure must agree.

Left out: what makes the relay's ledger raise, such as a deadline of NaN or an amount of 1e999.
"""

import json
from collections import Counter
from contextlib import closing
from random import Random

import pytest
from anp2_relay.events import Event as RelayEvent
from anp2_relay.storage import Storage

from tests.support.builders import NOW, policy
from tests.support.desk import Desk
from tests.support.generated import ACTORS, ISSUER, TREASURY, VERIFIER, Generator


class RelayLedger(Storage):
    ANP2_TREASURY_AGENT_ID = TREASURY.id  # a key that can sign, so that its verdicts are tried

    def __init__(self, events):
        self._shared = None
        super().__init__(":memory:")
        for event in events:
            self.insert(RelayEvent(**json.loads(event.to_wire())), NOW)

    def _conn(self):
        """It closes a connection after each query, which would lose a database in memory."""
        self._shared = self._shared or _KeptOpen(super()._conn())
        return self._shared


class _KeptOpen:
    def __init__(self, connection):
        self.execute, self.executescript = connection.execute, connection.executescript

    def close(self):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


async def feed(desk, events, rng):
    """In any order and in batches, some repeated, some while decisions are put off."""
    waiting = events + rng.choices(events, k=3)
    if rng.random() < 0.7:
        rng.shuffle(waiting)
    while waiting:
        if rng.random() < 0.2:
            desk.loop.suspend()
        elif rng.random() < 0.6:
            await desk.loop.resume(desk.loop.suspensions)
        size = rng.choice([1, 1, 1, 4, 30])
        desk.ingester.store(waiting[:size], NOW)
        del waiting[:size]
    await desk.loop.resume(desk.loop.suspensions)


def figures(ledger, agent):
    account, locked = ledger.account(agent), ledger.locked([agent], NOW)
    return {
        "agent_id": agent,
        "balance": account.balance,
        "locked": locked,
        "available": account.balance - locked,
        "verified_provider_tasks": account.verified_tasks,
    }


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
async def test_all_four_figures_agree_for_every_agent(first_seed, tmp_path, mock_clock):
    rules = policy(issuers=[ISSUER.id], verifier=VERIFIER.id, treasury=TREASURY.id)
    nonzero = Counter()
    with closing(Desk(tmp_path / "mirror.db", rules, NOW)) as desk:
        for seed in range(first_seed, first_seed + 100):
            rng = Random(seed)
            events = Generator(rng).log()
            desk.ingester.forget_the_log()
            await feed(desk, events, rng)
            relay = RelayLedger(events)
            for actor in ACTORS:
                expected = relay.credit_for(actor.id, NOW)
                assert figures(desk.mirror.ledger, actor.id) == expected, f"seed {seed}"
                nonzero.update(name for name, value in expected.items() if value)
    assert len(nonzero) == 5 and min(nonzero.values()) > 20, "the logs are too dull"
