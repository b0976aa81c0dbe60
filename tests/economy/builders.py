"""Facts for the pure decisions, written by the field."""

from seeds.economy.facts import Record
from seeds.economy.policy import Policy
from tests.support.agents import DEMO

NOW = 1_800_000_000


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


def record(author, body, at=NOW):
    return Record(f"{author} {type(body).__name__} {at}", author, at, at, body)
