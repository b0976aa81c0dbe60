"""How every fault test ends: no newcomer missed, and nothing published twice."""

from collections import Counter

from tests.support.agents import Actor
from tests.support.waiting import wait_until


def answer_all(newcomers, timeout=60):
    for newcomer in newcomers:
        newcomer.answer(newcomer.await_task(timeout=timeout))


def assert_paid_once(relay, home, newcomers, timeout=60):
    """For newcomers that have answered, or are about to."""

    def announced():
        return {tag[1] for event in relay.events(54) for tag in event["tags"] if tag[0] == "p"}

    def await_announcements(actors):
        wait_until(lambda: announced() >= {actor.id for actor in actors}, "payment", timeout)

    await_announcements(newcomers)
    sentinel = Actor(relay).join()  # whatever was going to be repeated is in line before it
    answer_all([sentinel], timeout)
    await_announcements([sentinel])

    everyone = [*newcomers, sentinel]
    once = Counter(actor.id for actor in everyone)
    for kind, author in ((50, home.issuer), (53, home.verifier), (54, home.verifier)):
        addressed = [t[1] for e in relay.events(kind, author) for t in e["tags"] if t[0] == "p"]
        assert Counter(addressed) == once, f"kind {kind}"
    for key in (home.issuer, home.verifier):
        assert [len(relay.events(kind, key)) for kind in (0, 4)] == [1, 1]
    assert {event["body"]["verdict"] for event in relay.events(53, home.verifier)} == {"passed"}


def assert_served_once(relay, home, newcomers, timeout=60):
    """For newcomers that have joined. The relay's ledger has the last word."""
    answer_all(newcomers, timeout)
    assert_paid_once(relay, home, newcomers, timeout)
    assert relay.balance(home.issuer) == -10 * (len(newcomers) + 1)
    assert {relay.balance(newcomer.id) for newcomer in newcomers[:5]} <= {9}


def join(relay, count):
    return [Actor(relay).join() for _ in range(count)]
