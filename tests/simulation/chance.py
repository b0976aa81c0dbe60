"""Scripts in which the seed picks the settings, the agents and the faults."""

import trio

from seeds.capabilities.builtin import BUILT_IN
from seeds.settings.table import RequesterSettings, Settings, VerifierSettings
from tests.simulation.audit import audit, audit_jobs_done, audit_progress
from tests.simulation.careless import CARELESS_ROLES
from tests.simulation.cast import ROLES, Honest, Sybil
from tests.simulation.changes import CHANGES, leak, other_jobs, pause, rotation
from tests.simulation.faults import FAULTS
from tests.simulation.jobs import JOB_ROLES, Worker, review_jobs, write_jobs
from tests.simulation.traders import TRADERS
from tests.simulation.world import LAYOUTS, STRETCHED, play
from tests.support.agents import DEMO

_AUDITS = 24


def simulate(seed, pace=STRETCHED, trace=lambda line: None):
    scripts = (among_anyone, among_anyone, among_workers, among_anyone, among_the_careless)
    return play(scripts[seed % len(scripts)], seed, pace, trace)


async def among_anyone(world):
    rng = world.rng
    limits = {
        "max_attempts": rng.choice([2, 3]),
        "max_tasks": rng.choice([4, 6]),
        "tasks_per_hour": rng.choice([2, 5, 40, 300]),
        "tasks_per_day": rng.choice([10, 1000, 1000, 1000]),
        "reserve": rng.choice([0, 0.5, 0.5, 0.9]),
        "max_supply": rng.choice([None] * 5 + [rng.randrange(20, 120)]),
        "hints_per_hour": rng.choice([1, 60, 60]),
    }
    roles = ROLES | CARELESS_ROLES | TRADERS
    if rng.random() < 0.5:
        limits["jobs"], roles = _jobs(world), roles | JOB_ROLES | {Worker: 6}
    world.start(_settings(world, **limits), rng.choice(LAYOUTS))
    _plan(world, roles, FAULTS + CHANGES)
    await _watch(world)
    return await world.settle()


async def among_the_careless(world):
    """With the default limits, and nobody who means harm, every honest newcomer ends up paid."""
    world.start(_settings(world), world.rng.choice(LAYOUTS))
    _plan(world, {Honest: 6, **CARELESS_ROLES}, FAULTS)
    await _watch(world)
    await trio.sleep(max(world.healed_at - world.relay.now(), 0) + 3 * world.pace.deadline)
    audit_progress(world)
    return await world.settle()


async def among_workers(world):
    """With the default limits, all jobs get done while one honest agent keeps answering."""
    world.start(_settings(world, jobs=_jobs(world)), world.rng.choice(LAYOUTS))
    world.later(world.rng.choice([0, 60, 900, world.pace.span / 4]), _enter, world, Worker)
    _plan(world, JOB_ROLES, [*FAULTS, rotation, leak, *[pause, other_jobs] * 2], floods=False)
    await _watch(world)
    await trio.sleep(max(world.healed_at - world.relay.now(), 0) + 3 * world.pace.deadline)
    audit_jobs_done(world)
    return await world.settle()


async def _enter(world, role):
    world.enter(role)


def _jobs(world):
    world.later(0, review_jobs, world)
    return write_jobs(world, add=world.rng.randint(2, 10))


def _settings(world, **limits):
    rng, pace, others = world.rng, world.pace, sorted(set(BUILT_IN) - {DEMO})
    return Settings(
        capabilities=(DEMO, *rng.sample(others, rng.choice([0, 0, 1, 3]))),
        requester=RequesterSettings(
            deadline=pace.deadline,
            job_deadline=pace.deadline // 2,
            grace=pace.grace,
            keepalive=rng.random() < 0.6,
            **limits,
        ),
        verifier=VerifierSettings(
            issuers=tuple(world.issuers),
            strictness=rng.choice(["structural", "known-answer"]),
            trust_votes=rng.random() < 0.2,
        ),
    )


def _plan(world, roles, faults, floods=True):
    """Agents come in bursts and faults strike during them, when there is most to lose."""
    rng, span = world.rng, world.pace.span

    async def strike(fault):
        world.seen[f"fault:{fault.__name__}"] += 1
        world.note(f"fault: {fault.__name__}")
        await fault(world)

    # Each seed has its favourites, so that rare meetings are common in some runs.
    role_odds = [odds * rng.choice([0.2, 1, 1, 6]) for odds in roles.values()]
    fault_odds = [rng.choice([0.2, 1, 1, 6]) for _ in faults]
    starts = [0, *(rng.uniform(0, 0.7 * span) for _ in range(2))]
    for start in [*starts, rng.choice(starts) + rng.uniform(30, span / 50)]:
        cast = rng.choices(list(roles), role_odds, k=rng.randint(1, 4))
        cast += (
            [Honest] * 70 if floods and rng.random() < 0.004 else []
        )  # more than a minute's quota
        cast += [Sybil] * 30 if floods and rng.random() < 0.02 else []
        for role in cast:
            world.later(start + rng.uniform(0, 20), _enter, world, role)
        for fault in rng.choices(faults, fault_odds, k=rng.randint(0, 3)):
            world.later(start + rng.uniform(-5, 30), strike, fault)


async def _watch(world):
    for _ in range(_AUDITS):
        await trio.sleep(world.pace.span / _AUDITS)
        if world.is_calm():
            world.seen["audit"] += 1
            audit(world)
