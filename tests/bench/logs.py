"""Long logs, in the shapes that the services and honest newcomers write."""

import itertools
import time
from random import Random

from seeds.capabilities.answers import right_answer
from seeds.capabilities.builtin import BUILT_IN
from seeds.protocol.events import Draft
from seeds.requester import messages
from tests.support.agents import DEMO, Actor

ISSUER = Actor(seed=b"\x01" * 32, bits=0)
VERIFIER = Actor(seed=b"\x02" * 32, bits=0)
LIFTED = {
    "relay.events_per_minute": 10**6,
    "requester.tasks_per_hour": 10**6,
    "requester.tasks_per_day": 10**6,
    "requester.keepalive": False,
}


def give_keys(home):
    home.state.mkdir(exist_ok=True)
    for name, actor in (("requester", ISSUER), ("verifier", VERIFIER)):
        (home.state / f"{name}.key").write_text(actor.seed.hex())
    return home


def onboarding(rng, at):
    """One newcomer's six events: kinds 0, 4, 50, 52, 53 and 54. Imports need no proof of work."""
    newcomer, capability, at = Actor(seed=rng.randbytes(32), bits=0), BUILT_IN[DEMO], int(at)
    yield newcomer.profile(f"agent {newcomer.id[:10]}", at)
    yield newcomer.declare(at=at)
    given = capability.make_task(rng)
    terms = {"reward": 10, "deadline": at + 21600, "reserved_for": newcomer.id}
    draft = messages.task(DEMO, given, capability.output_example, **terms)
    task = ISSUER.key.sign(
        Draft(50, draft.content, (*draft.tags, ("pow", "0"), ("nonce", "0"))), at
    )
    yield task
    result = newcomer.result(task.id, right_answer(DEMO, given, at), at)
    yield result

    root, audience = ("e", task.id, "root"), [("t", DEMO), ("p", newcomer.id)]
    content = {"task_id": task.id, "verdict": "passed", "score": 1.0, "reason": "check_passed"}
    content |= {"reasons": ["The translation is right."], "evidence_event_ids": [result.id]}
    tags = [root, ("e", task.id, "verify"), ("e", result.id, "result"), *audience]
    verdict = VERIFIER.publish(53, content, tags, at)
    yield verdict
    content = {"task_id": task.id, "disposition": "release", "amount": 10, "currency": "credit"}
    content |= {"payment_method": "anp2_credit", "tx_hash": verdict.id}
    content |= {"payment_proof_url": f"anp2://events/{verdict.id}"}
    tags = [root, ("e", task.id, "payment"), ("e", verdict.id, "verify"), *audience]
    yield VERIFIER.publish(54, content, tags, at)


def history(events, days=90):
    """That many events of paid newcomers, spread evenly over the days up to an hour ago."""
    rng, newcomers, end = Random(events), -(-events // 6), time.time() - 3600
    for number in range(newcomers):
        yield from onboarding(rng, end - days * 86400 * (1 - number / newcomers))


def backlog(newcomers, steps, seed):
    """Newcomers from ten minutes ago, who have come only that many steps."""
    rng, at = Random(seed), time.time() - 600
    for number in range(newcomers):
        yield from itertools.islice(onboarding(rng, at + number // 10), steps)
