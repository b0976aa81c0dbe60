"""The election's rules, on a virtual clock and a Lease in memory."""

import math
from random import Random

import pytest
import trio
from attrs import define, evolve, field
from structlog.testing import capture_logs

from seeds.app.lease import Conflict, Election, Lease, LeaseError, Term
from seeds.core import logs
from seeds.core.relay.timing import Signals


@define
class Server:
    lease: Lease = Lease(None, 0, "0")

    def put(self, holder, duration):
        self.lease = Lease(holder, duration, str(int(self.lease.version) + 1))
        return self.lease


@define(eq=False)
class Candidate:
    """An election with all that surrounds it: its way to the server, its mirror and its work."""

    server: Server
    name: str
    live: bool = True
    way_there: float = 0.001
    way_back: float = 0.001
    refuses: tuple = ()
    suspended_for: float = 0
    """By how much its wall clock has run ahead of trio's."""
    is_working: bool = False
    steps: list = field(factory=list)
    scope: trio.CancelScope = field(factory=trio.CancelScope)
    exited: trio.Event = field(factory=trio.Event)
    term: Term = field(init=False)
    election: Election = field(init=False)

    def __attrs_post_init__(self):
        self.term = Term(lambda: trio.current_time() + self.suspended_for, -math.inf)
        self.election = Election(self, self.name, self.term, self, Signals())

    async def run(self):
        with self.scope:
            await self.election.run(self._work)
        self.exited.set()

    async def stop(self):
        self.scope.cancel()
        await self.exited.wait()

    def suspend(self):
        self.steps.append("sweep")

    async def read(self):
        return await self._request("read", lambda: self.server.lease)

    async def write(self, last_read, holder, duration):
        def swap():
            if last_read.version != self.server.lease.version:
                raise Conflict
            return self.server.put(holder, duration)

        return await self._request("write", swap)

    async def _request(self, verb, act):
        await trio.sleep(self.way_there)
        if verb in self.refuses:
            raise LeaseError(f"may not {verb}")
        answer = act()
        await trio.sleep(self.way_back)
        return answer

    async def _work(self):
        self.steps.append("work")
        self.is_working = True
        try:
            await trio.sleep_forever()
        finally:
            self.is_working = False


@pytest.fixture
def server():
    return Server()


@pytest.fixture
def join(server, nursery):
    def start(host, services="both", **state):
        candidate = Candidate(server, f"{host}/{services}/1", **state)
        nursery.start_soon(candidate.run)
        return candidate

    return start


@pytest.fixture
async def pair(join):
    leader = join("a")
    await until(lambda: leader.is_working)
    standby = join("b")
    await until(lambda: standby.election.holder)
    return leader, standby


@pytest.fixture
def lines(monkeypatch):
    monkeypatch.setattr(logs, "_least", 0)
    with capture_logs() as captured:
        yield captured


async def until(condition, step=0.05):
    """Returns how long that took."""
    started = trio.current_time()
    with trio.fail_after(120):
        while not condition():
            await trio.sleep(step)
    return trio.current_time() - started


async def next_write(server):
    last = server.lease
    await until(lambda: server.lease != last, 0.01)


async def test_the_leader_stays_and_sweeps_before_it_works(pair, autojump_clock):
    leader, standby = pair
    await trio.sleep(100)
    assert (leader.term.is_held, leader.steps) == (True, ["sweep", "work"])
    assert (standby.term.is_held, standby.steps) == (False, [])


async def test_of_two_that_ask_at_once_one_wins_and_neither_complains(join, autojump_clock):
    both = [join("a"), join("b")]
    await trio.sleep(0.1)
    assert sorted(candidate.term.is_held for candidate in both) == [False, True]
    assert [candidate.election.problem for candidate in both] == [None, None]


async def test_a_cut_off_leader_stops_at_10_s_and_the_standby_starts_at_15(
    pair, server, autojump_clock
):
    leader, standby = pair
    await next_write(server)
    leader.way_there = math.inf
    stopped = await until(lambda: not leader.term.is_held)
    assert stopped == pytest.approx(10, abs=0.1)
    assert not leader.is_working
    assert 15 <= stopped + await until(lambda: standby.term.is_held) <= 16.1


async def test_a_term_counts_from_the_asking_however_late_the_answer(pair, server, autojump_clock):
    leader, _ = pair
    leader.way_back = 2.9
    await next_write(server)
    leader.way_there = math.inf
    assert await until(lambda: not leader.term.is_held) == pytest.approx(10, abs=0.1)


async def test_a_term_is_over_the_moment_that_a_frozen_process_wakes(pair, autojump_clock):
    leader, _ = pair
    autojump_clock.jump(10.1)
    assert not leader.term.is_held  # before any task has run


async def test_a_term_is_over_when_a_suspended_host_wakes_even_to_a_renewals_answer(
    pair, server, autojump_clock
):
    leader, _ = pair
    leader.way_back = 1
    await next_write(server)
    leader.suspended_for = 60
    assert not leader.term.is_held
    await trio.sleep(1.5)
    assert not leader.term.is_held


@pytest.mark.parametrize("fault", [{"refuses": ("read", "write")}, {"way_back": math.inf}])
async def test_a_leader_rides_out_a_short_outage(pair, server, fault, autojump_clock):
    leader, _ = pair
    await next_write(server)
    for name, value in fault.items():
        setattr(leader, name, value)
    await trio.sleep(8.5 if leader.refuses else 5)
    leader.refuses, leader.way_back = (), 0.001
    await trio.sleep(30)
    assert (leader.term.is_held, leader.steps) == (True, ["sweep", "work"])


async def test_a_stopped_leader_lets_its_requests_land_and_then_hands_over(pair, autojump_clock):
    leader, standby = pair
    leader.scope.cancel()
    await trio.sleep(0.9)
    assert (leader.term.is_held, leader.is_working, standby.term.is_held) == (False,) * 3
    assert await until(lambda: standby.term.is_held) < 1


async def test_a_stop_releases_a_lease_that_was_won_unheard(join, server, autojump_clock):
    candidate = join("a", way_back=1)
    await until(lambda: server.lease.holder)
    await candidate.stop()
    assert server.lease.holder is None


async def test_a_stop_never_releases_anothers_lease_or_waits_long_for_the_server(
    pair, server, autojump_clock
):
    leader, standby = pair
    server.put("another", 15)
    await leader.stop()
    assert server.lease.holder == "another"
    standby.way_there = math.inf
    with trio.fail_after(4):
        await standby.stop()


async def test_a_replica_that_is_behind_does_not_take_the_lease(join, server, autojump_clock):
    behind = join("a", live=False)
    await trio.sleep(60)
    assert server.lease.holder is None
    behind.live = True
    assert await until(lambda: behind.term.is_held) < 1


async def test_a_leader_that_loses_the_relay_hands_over_after_30_s(pair, autojump_clock):
    leader, standby = pair
    leader.live = False
    assert 28 <= await until(lambda: standby.term.is_held) <= 35
    assert not leader.is_working


async def test_a_new_label_does_not_end_a_term_but_a_new_holder_does(pair, server, autojump_clock):
    leader, _ = pair
    server.lease = evolve(server.lease, version="1000")
    await trio.sleep(30)
    assert (leader.term.is_held, leader.steps) == (True, ["sweep", "work"])
    server.put("another", 15)
    assert await until(lambda: not leader.term.is_held) < 2.1


@pytest.mark.parametrize("duration", [0, 15], ids=["made anew", "edited"])
async def test_a_lease_that_is_blanked_is_not_free_while_its_leader_may_go_on(
    pair, server, duration, autojump_clock
):
    leader, standby = pair
    leader.way_there = math.inf
    server.put(None, duration)
    assert await until(lambda: standby.term.is_held) >= 15


@pytest.mark.parametrize(("theirs", "wait"), [(60, 60), (0, 15)])
async def test_a_holder_gets_the_longer_of_its_duration_and_ours(
    join, server, theirs, wait, autojump_clock
):
    server.put("another", theirs)
    candidate = join("a")
    assert wait <= await until(lambda: candidate.term.is_held) <= wait + 1


async def test_a_lasting_refusal_is_one_line_and_so_is_its_end(join, lines, autojump_clock):
    candidate = join("a", refuses=("write",))
    await trio.sleep(60)
    assert [line["problem"] for line in lines] == ["cannot use the lease: may not write"]
    candidate.refuses = ()
    await until(lambda: candidate.is_working)
    assert [line["event"] for line in lines[1:]] == [
        "the lease is out of trouble",
        "we hold the lease",
    ]


async def test_services_that_share_a_lease_by_mistake_are_told(pair, join, autojump_clock):
    other = join("c", services="verifier")
    await until(lambda: other.election.holder)
    assert "give each its own standby.lease" in other.election.problem
    assert pair[1].election.problem is None


@pytest.mark.parametrize("seed", range(3))
async def test_no_two_terms_overlap_under_random_faults(join, server, seed, autojump_clock):
    rng, leaders = Random(seed), set()
    candidates = [join(host) for host in "abc"]
    await until(lambda: all(candidate.election.holder for candidate in candidates))
    for _ in range(60):
        victim = rng.choice([*candidates, *(c for c in candidates * 3 if c.term.is_held)])
        for candidate in candidates:
            candidate.way_there = candidate.way_back = 0.001
        setattr(victim, rng.choice(["way_there", "way_back"]), rng.choice([1, 2.9, math.inf]))
        if rng.random() < 0.1:
            server.put(None, 0)
        for _ in range(rng.randrange(50)):
            await trio.sleep(0.5)
            held = [candidate for candidate in candidates if candidate.term.is_held]
            assert len(held) <= 1
            leaders.update(held)
    assert len(leaders) > 1
