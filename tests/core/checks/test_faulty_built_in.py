"""A bug in a built-in check stays with the one result that triggers it."""

import sys
from datetime import datetime

import pytest

from seeds.capabilities.translation.phrasebook import translate
from tests.support.jobs import Worker, job_of, phrases, write_jobs
from tests.support.network import GOOD
from tests.support.shell import Operator
from tests.support.waiting import wait_until

# This runs the real command, with a translation check that raises on a poisoned output until the
# file that the first argument names exists.
FAULTY = """
import os, sys
from seeds.capabilities.translation.capability import Translation
from seeds.cli.main import main

mended, check = sys.argv.pop(1), Translation.check

def faulty(self, task, result, strictness):
    if "poison" in result.output and not os.path.exists(mended):
        raise ZeroDivisionError("a planted bug")
    return check(self, task, result, strictness)

Translation.check = faulty
main()
"""
POISONED = GOOD | {"poison": True}


@pytest.fixture
def mended(tmp_path):
    return tmp_path / "mended"


@pytest.fixture
def net(fresh, mended):
    return fresh.start(program=[sys.executable, "-c", FAULTY, mended])


def failures(net):
    return net.services.logs("a decision failed")


@pytest.mark.slow
def test_it_is_logged_counted_and_retried_with_back_off_while_others_are_served(net, mended):
    newcomer, buyer, seller = net.actor().join(), net.actor(), net.actor()
    asked, purchase = newcomer.await_task(), buyer.request().id
    bootstrap, right = asked["id"], translate(asked["body"]["input"]["text"])
    newcomer.result(bootstrap, POISONED | {"text": right})
    seller.result(purchase, POISONED)
    net.complete(net.actor().join(), 1)

    def tries():
        return [line for line in failures(net) if line["key"] == bootstrap]

    wait_until(lambda: len(tries()) >= 4, "the retries")
    first, *_, fourth = (datetime.fromisoformat(line["timestamp"]) for line in tries()[:4])
    assert (fourth - first).total_seconds() > 3
    assert {line["error"] for line in failures(net)} == {"ZeroDivisionError: a planted bug"}
    assert net.services.metric("decision_failures_total") >= 4
    wait_until(lambda: Operator(net.home).reason(bootstrap) == "decision_failed")
    assert net.verdicts(bootstrap) == net.verdicts(purchase) == []

    mended.touch()
    for task in (bootstrap, purchase):
        net.await_announcement(task, "release", timeout=90)
        assert net.verdicts(task) == ["passed: check_passed"]


def test_its_buyer_can_settle_the_purchase_meanwhile(net):
    buyer, seller = net.actor(), net.actor()
    task = buyer.request().id
    seller.result(task, POISONED)
    wait_until(lambda: failures(net))
    buyer.verdict(task, "passed")
    net.await_announcement(task, "release")
    assert (net.verdicts(task), net.balances(seller)) == (["passed: buyer_passed"], [9])


def test_a_job_goes_to_review_meanwhile(net):
    worker, op = Worker(net.relay).qualify(), Operator(net.home)
    write_jobs(net.home, [("only", *phrases(1))])
    op.run("reload")
    (task,) = wait_until(lambda: list(filter(job_of, net.relay.events(50))))
    worker.result(task["id"], POISONED)
    wait_until(lambda: op.ask("jobs")[0]["state"] == "review")
    op.run("accept", "only")
    net.await_announcement(task["id"], "release")
    assert net.balances(worker) == [18]
