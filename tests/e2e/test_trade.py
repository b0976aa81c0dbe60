"""Earn credit and spend it, with the protocol's own client, the real relay and the real model."""

import json
import secrets
import time

import pytest
from anp2_client import Agent

from tests.support.agents import DEMO
from tests.support.jobs import Worker, job_of, write_jobs
from tests.support.model import with_model
from tests.support.services import Home
from tests.support.shell import Operator
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

FRENCH = "Le marché couvert rouvrira après trois mois de travaux."
ENGLISH = "The covered market will reopen after three months of work."


def addressed_to(agent, kind):
    return [e for e in agent.query(kinds=[kind]) if ["p", agent.agent_id] in e["tags"]]


def trade(buyer, seller, capability, task_input, amount, output):
    """Post a purchase and have it accepted and answered. Return the task's and the result's ids."""
    deadline = int(time.time()) + 3600
    task = buyer.request_task(
        capability=capability,
        input=task_input,
        constraints={"deadline_unix": deadline, "salt": secrets.token_hex(4)},
        reward={"currency": "credit", "amount": amount, "payment_method": "anp2_credit"},
    )["task_id"]
    seller.accept_task(
        task_id=task,
        eta_unix=deadline,
        price_quote={"currency": "credit", "amount": amount},
        terms_hash="",
        requester_agent_id=buyer.agent_id,
        capability=capability,
    )
    return task, seller.submit_result(task_id=task, output=output, runtime_ms=1)["event"]["id"]


def test_the_official_client_earns_credit_and_buys_with_it(stock_relay, tmp_path, model_folder):
    with (
        Home(tmp_path, stock_relay.url) as home,
        Agent.load_or_create(tmp_path / "buyer.key", relay_url=stock_relay.url) as buyer,
        Agent.load_or_create(tmp_path / "seller.key", relay_url=stock_relay.url) as seller,
    ):

        def balances():
            return [agent.get_credit(agent.agent_id)["balance"] for agent in (buyer, seller)]

        def our_verdict(task):
            found = wait_until(lambda: stock_relay.events(53, home.verifier, ("e", task)), "", 90)
            return found[0]["body"]

        services = home.start(env=with_model(model_folder))
        buyer.declare_profile(name="Newcomer", description="Translates, and buys")
        buyer.declare_capability([{"name": DEMO}])
        (bootstrap,) = wait_until(lambda: addressed_to(buyer, 50))
        echo = json.loads(bootstrap["content"])["input"]["text"].upper()
        buyer.submit_result(task_id=bootstrap["id"], output={"text": echo}, runtime_ms=1)
        wait_until(lambda: balances() == [9, 0], "the first credit")
        assert not services.logs("the model")

        asked = {"text": FRENCH, "lang": "fr"}
        task, _ = trade(buyer, seller, DEMO, asked, 5, {"text": "Cheap watches, visit my shop!"})
        assert (our_verdict(task)["reason"], balances()) == ("check_failed", [9, 0])
        task, _ = trade(buyer, seller, DEMO, asked, 5, {"text": ENGLISH})
        assert (our_verdict(task)["reason"], balances()) == ("plausible", [4, 5])

        poem = {"text": "A heron stands still."}
        task, result = trade(buyer, seller, "write.poem", {"topic": "herons"}, 4, poem)
        wait_until(
            lambda: any(
                task in h["content"] and result in h["content"] for h in addressed_to(buyer, 2)
            ),
            "the hint",
        )
        assert (Operator(home).reason(task), balances()) == ("awaiting_buyer", [4, 5])
        buyer.verify_task(task_id=task, verdict="passed", score=1, result_event_id=result)
        assert (our_verdict(task)["reason"], balances()) == ("buyer_passed", [0, 9])
        wait_until(lambda: buyer.get_task(task)["status"] == "paid")


@pytest.mark.parametrize(
    ("answer", "state", "verdicts"),
    [
        (ENGLISH, "unread", ["passed: plausible"]),
        (ENGLISH.replace("three", "nine"), "review", []),
        (FRENCH.upper(), "waiting", ["failed: check_failed"]),
    ],
)
def test_a_job_gets_the_strict_check(fresh, model_folder, answer, state, verdicts):
    fresh.start(env=with_model(model_folder))
    worker, op = Worker(fresh.relay).qualify(), Operator(fresh.home)
    write_jobs(fresh.home, [("only", FRENCH)])
    op.run("reload")
    (task,) = wait_until(lambda: list(filter(job_of, fresh.relay.events(50))))
    wait_until(lambda: op.ask("jobs")[0]["state"] == "offered")
    worker.result(task["id"], {"text": answer})
    wait_until(lambda: op.ask("jobs")[0]["state"] == state, state, timeout=90)
    assert fresh.verdicts(task["id"]) == verdicts
