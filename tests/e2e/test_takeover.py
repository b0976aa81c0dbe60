"""Taking over a log in the old bots' shape: tasks that carry only `cap`, and no kind 54."""

from collections import Counter

import pytest

from tests.support.agents import DEMO
from tests.support.network import DAY, GOOD, HOUR, Past, ago, write_key
from tests.support.waiting import wait_until

AGES = {"recent": 3 * DAY, "old": 30 * DAY}
OLD_DEADLINE = 6 * HOUR


class OldLog(Past):
    """Make one newcomer for each thing that the old bots did, at each age."""

    def __init__(self):
        super().__init__()
        self.issuer, self.verifier = self.actor(), self.actor()
        self.agents = {}
        self.issuer.profile("ANP2TaskRequester", at=ago(60 * DAY))
        self.issuer.declare("coordinate.test.task_requester", at=ago(60 * DAY))
        self.verifier.profile("ANP2Verifier", at=ago(60 * DAY))
        for age, seconds in AGES.items():
            self._write_cases(age, ago(seconds))

    def _write_cases(self, age, at):
        names = ("paid", "refused", "timed out", "paid twice", "robbed")
        paid, refused, silent, twice, robbed = (self._agent(age, n).join(at=at) for n in names)
        self._pay(paid, self._task(paid, at), at + 60)
        refused.result(self._task(refused, at), "a bare string", at + 60)
        self._task(silent, at)
        second_at = at + OLD_DEADLINE + 60
        self._pay(twice, self._task(twice, at), second_at + 120)
        self._pay(twice, self._task(twice, second_at), second_at + 60)
        self._pay(self._agent(age, "thief"), self._task(robbed, at), at + 60)

    def _agent(self, age, name):
        self.agents[age, name] = self.actor()
        return self.agents[age, name]

    def _task(self, newcomer, at):
        content = {
            "cap": DEMO,
            "input": {"text": "bonjour tout le monde", "lang": "fr"},
            "constraints": {"deadline_unix": at + OLD_DEADLINE, "max_cost_usd": "0.01"},
            "reward": {"currency": "credit", "amount": 10, "payment_method": "anp2_credit"},
        }
        tags = [("t", DEMO), ("cap_wanted", DEMO), ("bootstrap_for", newcomer.id)]
        return self.issuer.publish(50, content, [*tags, ("p", newcomer.id)], at).id

    def _pay(self, provider, task, at):
        result = provider.result(task, GOOD, at)
        content = {"task_id": task, "verdict": "passed", "score": 1.0, "reasons": ["well formed"]}
        tags = [("e", task, "root"), ("e", result.id, "result"), ("p", provider.id)]
        self.verifier.publish(53, content, tags, at + 5)


BALANCES = {
    # name: (as the old bots left it, after a recent case is taken over, after an old one is)
    "paid": (9, 9, 9),
    "refused": (0, 9, 9),
    "timed out": (0, 9, 0),
    "paid twice": (18, 9, 18),
    "robbed": (0, 9, 0),
    "thief": (9, 0, 9),
}
PUBLISHED = {
    (50, "retry"): 1,
    (50, "spoiled"): 1,
    (2, "task_stolen"): 1,
    (53, "check_passed"): 2,
    (53, "already_paid"): 1,
    (53, "wrong_payee"): 1,
    (54, "release"): 2,
    (54, "refund"): 2,
    (0, "profile"): 2,
    (4, "declaration"): 2,
}


def logged(process, message):
    lines = (line for line in process.logs() if line["event"] == message)
    return Counter((line["kind"], line["reason"]) for line in lines)


@pytest.mark.parametrize("by", ["key_file", "former_ids"])
def test_taking_over_pays_the_missed_voids_recent_errors_and_leaves_history(fresh, by):
    old, relay, home = OldLog(), fresh.relay, fresh.home
    relay.load(old.events)
    for agent in old.agents.values():
        agent.relay = relay
    if by == "key_file":
        keys = {"requester": old.issuer, "verifier": old.verifier}
        home.configure(
            {f"{s}.key_file": write_key(home.folder / f"{s}.priv", key) for s, key in keys.items()}
        )
    else:
        home.configure({"requester.former_ids": [old.issuer.id]})

    def balances(age):
        return {name: relay.balance(old.agents[age, name].id) for name in BALANCES}

    def expected(column):
        return {name: row[column] for name, row in BALANCES.items()}

    def events_on_relay():
        return relay.http.get("/health").json()["events"]

    rehearsal = home.start("run", "--dry-run")
    wait_until(lambda: logged(rehearsal, "would publish").total() >= sum(PUBLISHED.values()))
    assert rehearsal.is_ready()
    assert rehearsal.stop() == 0
    assert logged(rehearsal, "would publish") == PUBLISHED
    assert events_on_relay() == len(old.events)
    assert not home.state.exists()
    assert balances("recent") == balances("old") == expected(0)

    services = fresh.start().services
    wait_until(lambda: logged(services, "published").total() >= sum(PUBLISHED.values()))
    assert logged(services, "published") == PUBLISHED
    assert events_on_relay() == len(old.events) + sum(PUBLISHED.values())
    for name in ("timed out", "robbed"):
        fresh.complete(old.agents["recent", name], 2)

    fresh.lose_state()
    fresh.start().drain()
    sentinels_only = {(2, "near_miss"), (53, "check_passed"), (54, "release")}
    wait_until(lambda: logged(fresh.services, "published").total() >= len(sentinels_only))
    assert logged(fresh.services, "published") == Counter(sentinels_only)
    assert (balances("recent"), balances("old")) == (expected(1), expected(2))
