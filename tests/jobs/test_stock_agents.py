"""Jobs on the real relay, beside agents that know only the guide and the protocol's own client."""

import json
import time
from collections import Counter
from contextlib import ExitStack

import pytest
from anp2_client import Agent

from seeds.capabilities.answers import right_answer
from tests.support.agents import DEMO
from tests.support.jobs import job_of, paid_jobs, phrases, work_until, write_jobs
from tests.support.model import with_model
from tests.support.network import ago
from tests.support.residents import Resident
from tests.support.services import QUIET, Home
from tests.support.shell import Operator
from tests.support.waiting import wait_until

JSON, GERMAN = "format.json.prettify", "translate.fr_de"
HEADER = ("id", "text", "capability", "reward")
FRENCH = "Le comité reprendra ses travaux après les élections."
ENGLISH = "The committee will resume its work after the elections."


def as_the_guide_says(bot, tags, _body):
    return tags.get("bootstrap_for", bot.id) == bot.id


def as_the_sample_loop(bot, tags, _body):
    return bot.capability in (tags.get("cap_wanted"), tags.get("cap"))


def as_the_json_bot(bot, _tags, body):
    return body.get("capability") == bot.capability


class Bot:
    """Polls with the protocol's client, and answers once each task that `sees` picks."""

    def __init__(self, client, capability, sees):
        self.client, self.id, self.capability, self.sees = client, client.agent_id, capability, sees
        self.seen, self.results = set(), []
        client.declare_profile(name="bot", description="Works")
        client.declare_capability([{"name": capability}])

    def work(self):
        for task in reversed(self.client.query(kinds=[50], limit=100)):
            tags, body = {tag[0]: tag[1] for tag in task["tags"]}, json.loads(task["content"])
            if task["id"] not in self.seen and self.sees(self, tags, body):
                sent = self.client.submit_result(
                    task_id=task["id"], output=self.solve(body["input"]), runtime_ms=1
                )
                self.results.append(sent["event"]["id"])
            self.seen.add(task["id"])

    def solve(self, given):
        if given["text"] == FRENCH:
            return {"text": ENGLISH}
        if self.capability == GERMAN:
            return {"text": f"Auf Deutsch: {given['text']}"}
        return right_answer(self.capability, given, 0)


@pytest.fixture
def bot(fresh, tmp_path):
    """Return a function that signs a bot up, and by default sees it paid for its bootstrap."""

    def sign_up(capability=DEMO, sees=as_the_guide_says):
        key = tmp_path / f"{len(made)}.key"
        client = stack.enter_context(Agent.load_or_create(key, relay_url=fresh.relay.url))
        made.append(new := Bot(client, capability, sees))
        new.seen = {
            task["id"] for task in fresh.relay.events(50) if ["p", new.id] not in task["tags"]
        }
        if capability != GERMAN:
            work_until([new], lambda: fresh.relay.balance(new.id) == 9)
        return new

    made = []
    with ExitStack() as stack:
        yield sign_up


@pytest.fixture
def op(fresh):
    return Operator(fresh.home)


@pytest.fixture(params=["together", "apart"])
def start(request, fresh, tmp_path):
    """Return a function that starts both services, in one process or on hosts of their own."""

    def start_both(**options):
        if request.param == "together":
            return fresh.start(**options)
        fresh.start(command="requester")
        elsewhere.start("verifier", "--issuer", fresh.home.issuer, **options)
        return fresh

    with Home(tmp_path / "elsewhere", fresh.relay.url, QUIET) as elsewhere:
        yield start_both


def put_up(op, texts, capability=DEMO):
    write_jobs(
        op.home, [(f"job-{n}", text, capability, 10) for n, text in enumerate(texts)], HEADER
    )
    op.run("reload")


def jobs_in(net, state):
    return net.services.metric("jobs", state=state)


def offers(net, agent=None):
    return list(filter(job_of, net.relay.events(50, tag=agent and ("p", agent.id))))


def failures(net):
    return [
        v["body"].get("reason") for v in net.relay.events(53) if v["body"]["verdict"] == "failed"
    ]


def test_three_agents_that_follow_the_guide_do_nine_jobs_in_nine_offers(fresh, op, bot):
    fresh.start()
    bots = [bot() for _ in range(3)]
    put_up(op, phrases(9))
    work_until(bots, lambda: jobs_in(fresh, "done") == 9)
    assert (len(offers(fresh)), failures(fresh)) == (9, [])
    assert sum(fresh.balances(*bots)) == 9 * (3 + 9)


@pytest.mark.parametrize(
    ("capability", "sees", "texts"),
    [
        (DEMO, as_the_sample_loop, phrases(3)),
        (JSON, as_the_json_bot, ['{"b":1}', "[1,2]", '{"a":[]}']),
    ],
)
def test_the_makers_bots_see_jobs_and_do_them(fresh, op, bot, capability, sees, texts):
    fresh.start({"capabilities": [DEMO, JSON]})
    only = bot(capability, sees)
    put_up(op, texts, capability)
    work_until([only], lambda: jobs_in(fresh, "done") == 3)
    assert (len(offers(fresh)), fresh.balances(only)) == (3, [36])


def test_an_agents_jobs_go_quiet_after_a_theft(fresh, op, bot):
    fresh.start()
    worker, echo = bot(), Resident(fresh.relay)
    echo.polled = {task["id"] for task in fresh.relay.events(50)}
    put_up(op, phrases(4))
    wait_until(lambda: echo.poll() or echo.answered)
    stolen_at = int(time.time())
    wait_until(lambda: time.time() >= stolen_at + 1)  # Within one second, the lower id would win.
    work_until([worker], lambda: echo.poll() or jobs_in(fresh, "done") == 4)
    shapes = [["cap_wanted", DEMO] in task["tags"] for task in offers(fresh)]
    assert (shapes, failures(fresh)) == ([True] + [False] * 4, ["wrong_payee"])


def test_a_slow_agent_keeps_its_job_until_the_deadline_that_the_task_states(fresh, op, bot):
    fresh.start({"requester.job_deadline": "2h"})
    slow, quick = bot(), bot()
    tags = [("job", "job-0"), ("bootstrap_for", slow.id), ("p", slow.id)]
    held = fresh.former.request(tags=tags, at=ago(11 * 60)).id
    put_up(op, ["bonjour tout le monde", *phrases(2)])
    work_until([quick], lambda: jobs_in(fresh, "done") == 2)
    fresh.drain()
    assert (len(offers(fresh)), fresh.relay.events(55)) == (3, [])
    for task in offers(fresh, quick):
        assert abs(task["body"]["constraints"]["deadline_unix"] - task["created_at"] - 7200) <= 1

    slow.client.submit_result(task_id=held, output={"text": "hello everyone"}, runtime_ms=1)
    fresh.await_announcement(held, "release")
    assert fresh.balances(slow, quick) == [18, 27]


@pytest.mark.slow
def test_a_spoiler_of_finished_jobs_is_not_offered_them_and_their_author_is_paid_again(
    start, op, bot
):
    net = start()
    worker = bot()
    put_up(op, phrases(3))
    work_until([worker], lambda: jobs_in(net, "done") == 3)
    answers, spoiler = [(row["answer"], row["state"]) for row in op.ask("jobs")], bot()
    for task in offers(net):  # It words its verdicts as our Verifier would.
        said = {"task_id": task["id"], "verdict": "failed", "reason": "check_failed"}
        spoiler.client.publish(53, json.dumps(said), [["e", task["id"], "root"]])
    wait_until(lambda: len(offers(net)) == 4 and jobs_in(net, "done") == 3)
    assert [(row["answer"], row["state"]) for row in op.ask("jobs")] == answers

    work_until([worker, spoiler], lambda: net.balances(worker, spoiler) == [36, 9])
    assert (len(offers(net, worker)), offers(net, spoiler)) == (6, [])


def test_an_answer_that_is_spoiled_in_review_stays_and_its_acceptance_pays_its_author(
    start, op, bot
):
    net = start()
    worker = bot(GERMAN)
    put_up(op, ["Bonjour"], GERMAN)
    work_until([worker], lambda: jobs_in(net, "review") == 1)
    spoiler = bot(GERMAN)
    spoiler.client.verify_task(task_id=offers(net)[0]["id"], verdict="failed", score=0)
    wait_until(lambda: len(offers(net)) == 2)
    op.run("accept", "job-0")
    work_until([worker, spoiler], lambda: net.balances(worker, spoiler) == [9, 0])
    wait_until(lambda: [(r["state"], r["cost"]) for r in op.ask("jobs")] == [("done", 10)])
    assert offers(net, spoiler) == []


def test_newcomers_with_only_a_jobs_capability_get_jobs_but_few_between_them(fresh, op, bot):
    fresh.start()
    put_up(op, [f"Phrase {n}" for n in range(6)], GERMAN)
    assert "Nobody who can take jobs declares" in op.ask("jobs")[0]["reason"]
    bots = [bot(GERMAN) for _ in range(4)]
    work_until(bots, lambda: jobs_in(fresh, "review") == 3)
    fresh.drain()
    assert len(offers(fresh)) == 3
    assert "await your review" in op.ask("jobs")[-1]["reason"]

    op.run("accept", "job-0")
    work_until(bots, lambda: jobs_in(fresh, "review") == 5)
    assert sum(fresh.balances(*bots)) == 9


def test_a_ban_fails_the_answers_in_review_and_their_jobs_move_on(start, op, bot):
    net = start()
    banned = bot(GERMAN)
    put_up(op, ["Oui", "Non"], GERMAN)
    work_until([banned], lambda: jobs_in(net, "review") == 2)
    op.run("ignore", banned.id)
    wait_until(lambda: failures(net) == ["ignored"] * 2)
    other = bot(GERMAN)
    work_until([other], lambda: jobs_in(net, "review") == 2)
    assert {row["agent_id"] for row in op.ask("jobs")} == {other.id}


def in_review(op):
    return [row["job"] for row in op.ask("jobs") if row["state"] == "review"]


@pytest.mark.slow
def test_the_limit_of_answers_in_review_grows_with_each_that_is_accepted(fresh, op, bot):
    fresh.start()
    worker = bot(GERMAN)
    put_up(op, [f"Phrase {n}" for n in range(170)], GERMAN)
    for limit in (3, 13, 26, 52, 76):  # It starts as a key that we have never paid.
        work_until([worker], lambda n=limit: jobs_in(fresh, "review") == n, timeout=200)
        fresh.drain()
        assert jobs_in(fresh, "offered") == 0
        op.run("accept", *in_review(op))
    wait_until(lambda: jobs_in(fresh, "done") == 170)
    assert len(paid_jobs(fresh.relay)) == len(offers(fresh)) == 170


def test_an_agent_with_seven_accepted_and_three_rejected_goes_on_working(fresh, op, bot):
    fresh.start()
    worker = bot()
    worker.capability = GERMAN
    worker.client.publish(4, json.dumps({"capabilities": [{"name": GERMAN}, {"name": DEMO}]}), [])
    texts = [f"Phrase {n}" for n in range(12)]
    put_up(op, texts[:10], GERMAN)
    work_until([worker], lambda: jobs_in(fresh, "review") == 10)
    op.run("accept", *in_review(op)[:7])
    wait_until(lambda: jobs_in(fresh, "done") == 7)
    op.run("reject", *in_review(op))
    put_up(op, texts, GERMAN)
    work_until([worker], lambda: in_review(op) == ["job-10", "job-11"])
    assert fresh.hints(worker) == []


def test_an_agent_whose_answers_are_all_rejected_is_told_why_it_rests_and_how_to_return(
    fresh, op, bot
):
    fresh.start()
    worker = bot(GERMAN)
    put_up(op, [f"Phrase {n}" for n in range(4)], GERMAN)
    work_until([worker], lambda: jobs_in(fresh, "review") == 3)
    op.run("reject", *in_review(op))
    (notice,) = wait_until(lambda: fresh.hints(worker))
    assert "kind 4 again" in notice["content"][:160]
    assert "answers were failed" in notice["content"][:160]
    fresh.lose_state()
    fresh.start().drain()
    assert (fresh.hints(worker), len(offers(fresh))) == ([notice], 3)
    assert "keep answering wrongly" in op.ask("jobs")[-1]["reason"]

    worker.client.declare_capability([{"name": GERMAN, "version": "2.0"}])
    work_until([worker], lambda: in_review(op) == ["job-3"])


def test_a_job_that_does_not_fit_the_ceiling_holds_up_no_cheaper_one(fresh, op, bot):
    fresh.start({"requester.max_supply": 100})
    worker, rewards = bot(), (500, 40, 60, 50)
    write_jobs(
        op.home, [(r, text, DEMO, r) for r, text in zip(rewards, phrases(4), strict=True)], HEADER
    )
    op.run("pause")
    op.run("reload")
    assert Counter("paused" in row["reason"] for row in op.ask("jobs")) == {True: 4}
    op.run("resume")
    work_until([worker], lambda: jobs_in(fresh, "done") == 2)
    assert paid_jobs(fresh.relay) == ["40", "50"]
    waiting = [row for row in op.ask("jobs") if row["state"] == "waiting"]
    assert ["max_supply" in row["reason"] for row in waiting] == [True, True]


def test_the_operator_can_reject_an_answer_that_is_known_to_be_right(start, op, bot):
    net = start()
    first = bot()
    put_up(op, phrases(1))
    work_until([first], lambda: jobs_in(net, "done") == 1)
    second = bot()
    op.run("reject", "job-0")
    work_until([first, second], lambda: net.balances(first, second) == [9, 18])
    assert failures(net) == ["buyer_failed"]


@pytest.mark.slow
def test_a_plausible_answer_is_paid_and_unread_until_the_operator_has_its_say(
    start, op, bot, model_folder
):
    net = start(env=with_model(model_folder))
    first = bot()
    write_jobs(op.home, [(f"job-{n}", FRENCH) for n in range(12)])
    op.run("reload")
    work_until([first], lambda: jobs_in(net, "unread") == 12, timeout=180)
    assert net.balances(first) == [9 + 12 * 9]

    verdicts, second = len(net.relay.events(53)) + 1, bot()
    op.run("accept", "job-0")
    net.lose_state()
    net.start(command=net.services.popen.args[3], env=with_model(model_folder))
    wait_until(lambda: net.services.logs("loaded the jobs"))
    assert (jobs_in(net, "done"), len(net.relay.events(53))) == (1, verdicts)

    op.run("reject", "job-0", "job-1")
    work_until([second], lambda: net.balances(first, second) == [9 + 10 * 9, 27], timeout=120)
    assert net.relay.balance(net.home.issuer) == -140


@pytest.mark.slow
def test_a_buyer_rejects_a_plausible_answer_after_our_pass_and_gets_its_credit_back(
    fresh, bot, model_folder
):
    fresh.start(env=with_model(model_folder))
    buyer, seller = bot(), bot()
    reward = {"amount": 5, "currency": "credit", "payment_method": "anp2_credit"}
    asked = buyer.client.request_task(
        capability=DEMO, input={"text": FRENCH}, constraints={}, reward=reward
    )
    task = asked["task_id"]
    seller.work()
    fresh.await_announcement(task, "release", timeout=120)
    assert (fresh.verdicts(task), fresh.balances(buyer, seller)) == (["passed: plausible"], [4, 14])

    buyer.client.verify_task(
        task_id=task, verdict="failed", score=0, result_event_id=seller.results[-1]
    )
    fresh.await_announcement(task, "refund")
    assert fresh.verdicts(task) == ["passed: plausible", "failed: buyer_failed"]
    assert fresh.balances(buyer, seller) == [9, 9]
