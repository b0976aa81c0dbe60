"""Facts for the pure decisions, written by the field."""

from attrs import evolve

from seeds.capabilities import Assessment
from seeds.core.domain.decisions import Snapshot
from seeds.core.domain.ledger import settle
from seeds.core.domain.orders import Orders
from seeds.core.domain.policy import Policy
from seeds.core.domain.records import Agent, QueuePosition, Record, Submission, Target, Thread
from seeds.protocol.bodies import Declaration, Profile, Request, ResultBody, Verdict
from seeds.requester.rules.onboarding import AgentFacts, decide_agent
from seeds.verifier.rules.entitlement import TaskFacts
from seeds.verifier.rules.judging import decide_task
from tests.support.agents import DEMO

NOW = 1_800_000_000
LIFETIME = 600
RIGHT, WRONG = Assessment(True, 1, ()), Assessment(False, 0, ())
PLAUSIBLE, JUNK = (evolve(check, by_model=True) for check in (RIGHT, WRONG))
UNSURE = Assessment.unsure()


def policy(**changes):
    defaults = {
        "issuers": ["issuer"],
        "verifier": "verifier",
        "treasury": "treasury",
        "capabilities": [DEMO],
        "strictness": "structural",
        "ignore": [],
        "reward": 10,
        "deadline": 6 * 3600,
        "grace": 60,
        "lookback": 7 * 86400,
        "max_attempts": 3,
        "max_tasks": 10,
        "tasks_per_hour": 300,
        "tasks_per_day": 1000,
        "max_supply": None,
        "overdraft": 50,
        "overdraft_with_standing": 500,
        "trust_votes": False,
    }
    return Policy(**defaults | changes)


def snapshot(orders=None, unconfirmed=(), verifier_since=0, **changes):
    return Snapshot(policy(**changes), orders or Orders(), unconfirmed, verifier_since)


def record(author, body, at=NOW, seen_at=None):
    name = f"{author} {type(body).__name__} {at}"
    return Record(name, author, at, at if seen_at is None else seen_at, body)


def result(author="newcomer", at=NOW, seen_at=None):
    return record(author, ResultBody(), at, seen_at)


def verdict(author, says, at=NOW, about=None, reason=""):
    return record(author, Verdict(says, [about.id] if about else [], reason), at)


def task(at=NOW, *, newcomer="newcomer", by="issuer", request=None, **events):
    """`request` changes the task's fields, and `events` are those of its `Thread`."""
    body = Request(DEMO, 10, at + LIFETIME, newcomer, not newcomer)
    asked = evolve(record(by, evolve(body, **request or {}), at), id=f"{at:064x}")
    return settle(Thread(asked, **events), policy())


def job(at=NOW, *, agent="newcomer", **events):
    return task(at, newcomer=agent, request={"job": "menu", "tagged": True}, **events)


def stolen(at=NOW, **request):
    return task(at, request=request, results=[result("resident", at + 1)])


def answer_to_anothers(at):
    return Submission(result(at=at), Target(task(newcomer="another").thread.task, False))


def newcomer(bootstraps=(), submissions=(), in_crowd=False, hints=(), checks=None):
    profile = record("newcomer", Profile("name", ""))
    declaration = record("newcomer", Declaration([DEMO], "", ""))
    agent = Agent("newcomer", [profile], [declaration], hints=hints)
    return AgentFacts(
        agent, bootstraps, submissions, QueuePosition(NOW, NOW, 12, in_crowd), checks or {}
    )


def decide(bootstraps, now, rules=None, **facts):
    return decide_agent(newcomer(bootstraps, **facts), rules or snapshot(), now)


def judge(judged, check=RIGHT, rules=None, now=NOW + 3600, **facts):
    """The reason, and what is published, if anything."""
    if judged.thread.task.author == "issuer" and judged.thread.task.body.reserved_for:
        facts.setdefault("siblings", [judged])
    outcome = decide_task(TaskFacts(judged, check=check, **facts), rules or snapshot(), now)
    return outcome.reason, outcome.action
