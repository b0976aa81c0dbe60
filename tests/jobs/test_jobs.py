"""The operator's jobs, on the real relay."""

import csv
import io
from collections import Counter

import pytest

from seeds.capabilities.translation.phrasebook import translate
from tests.support.agents import DEMO, Actor
from tests.support.jobs import Worker, job_of, paid_jobs, phrases, work_until, write_jobs
from tests.support.network import DAY, GOOD, Past, ago
from tests.support.residents import Resident, polling
from tests.support.shell import Operator
from tests.support.waiting import wait_until

WRONG = {"text": "The moon is made of green cheese."}
POEM = "write.poem"
HEADER = ("id", "text", "capability", "reward")


@pytest.fixture
def op(fresh):
    return Operator(fresh.home)


def put_up(net, count):
    rows = [(f"job-{number:03}", text) for number, text in enumerate(phrases(count))]
    write_jobs(net.home, rows)
    return dict(rows)


def states(op):
    return {row["job"]: row["state"] for row in op.ask("jobs")}


def done(net):
    return net.services.metric("jobs", state="done")


def is_settled(op):
    return all(row["cost"] for row in op.ask("jobs"))


def offers(net):
    return [task for task in net.relay.events(50) if job_of(task)]


@pytest.mark.slow
def test_three_honest_agents_and_a_wrong_one_do_100_jobs_beside_a_resident(fresh, op):
    relay = fresh.start().relay
    honest = [Worker(relay).qualify() for _ in range(3)]
    wrong = Worker(relay, WRONG).qualify()
    resident, jobs = Resident(relay), put_up(fresh, 100)
    resident.polled = {task["id"] for task in relay.events(50)}  # It leaves the bootstraps alone.
    with polling([resident], 0.2):
        op.run("reload")
        work_until([*honest, wrong], lambda: done(fresh) == 100, timeout=200)
    # A job stays done while a payment that the resident has undone is made again.
    work_until(honest, lambda: sum(fresh.balances(*honest)) == 27 + 900 and is_settled(op))

    assert paid_jobs(relay) == sorted(jobs)
    assert len(offers(fresh)) <= 130
    rows = list(csv.DictReader(io.StringIO(op.run("jobs", "--csv").out)))
    assert {row["job"]: row["answer"] for row in rows} == {j: translate(t) for j, t in jobs.items()}
    shares = Counter(row["agent_id"] for row in rows)
    assert fresh.balances(*honest, wrong) == [9 + 9 * shares[w.id] for w in honest] + [9]
    assert min(shares.values()) >= 20
    assert len(wrong.offers()) <= 4  # The resident may have stolen its first.
    assert sum(int(row["cost"]) for row in rows) == 1000 == -relay.balance(fresh.home.issuer) - 40
    assert len(op.ask("payments")) == 104

    honest[1].result(honest[0].request(5).id, {"text": "hello everyone"})
    wait_until(lambda: op.ask("market")["trades"] == 1)
    market = op.ask("market")
    assert (market["volume"], market["debt"]) == (5, 0)
    assert relay.balance(honest[0].id) == 9 + 9 * shares[honest[0].id] - 5
    op.run("audit")


def test_wrong_answers_still_count_after_a_stranger_dates_its_own_before_them(fresh, op):
    relay = fresh.start().relay
    wrong, stranger = Worker(relay, WRONG).qualify(), Actor(relay)
    put_up(fresh, 3)
    op.run("reload")
    work_until([wrong], lambda: relay.events(2, tag=("hint", "passed_over")))
    for task in wrong.offers():
        stranger.result(task["id"], {"text": "HELLO"}, at=task["created_at"] - 1)
    fresh.drain()
    assert len(wrong.offers()) == 3
    assert set(states(op).values()) == {"waiting"}


def test_a_theft_of_an_earlier_job_makes_the_next_offer_quiet(fresh):
    put_up(fresh, 3)
    worker = Worker(fresh.start().relay).qualify()
    worker.answer(first := worker.await_offer())
    second = worker.await_offer(2)
    fresh.actor().result(first["id"], {"text": "HELLO"}, at=first["created_at"] - 1)
    fresh.await_announcement(first["id"], "refund")
    worker.answer(second)
    shapes = [["cap_wanted", DEMO] in task["tags"] for task in (second, worker.await_offer(3))]
    assert shapes == [True, False]


def test_a_job_is_reserved_and_offered_only_to_a_paid_agent_that_declares_it(fresh, op):
    relay = fresh.start().relay
    worker = Worker(relay).qualify()
    Worker(relay).join().await_task()
    Worker(relay).qualify(POEM)
    op.run("ignore", Worker(relay).qualify().id)
    put_up(fresh, 3)
    op.run("reload")

    task = worker.await_offer()
    fresh.drain()
    assert [t["id"] for t in offers(fresh)] == [task["id"]]
    assert ["job", "job-000"] in task["tags"]
    assert ["bootstrap_for", worker.id] in task["tags"]
    assert f"only for the agent {worker.id}" in task["body"]["instructions"]
    assert states(op) == {"job-000": "offered", "job-001": "waiting", "job-002": "waiting"}
    assert "jobs" in relay.events(53, tag=("p", worker.id))[0]["body"]["next"]
    assert "Nothing." not in op.run("explain", worker.id).out


def test_a_strangers_right_answer_fails_and_an_echo_is_not_paid(fresh, op):
    put_up(fresh, 1)
    relay = fresh.start().relay
    first, thief = Worker(relay).qualify(), Actor(relay)
    stolen = first.await_offer()
    second = Worker(relay).qualify()
    thief.answer(stolen)
    task = first.await_offer(2)
    first.result(task["id"], {"text": task["body"]["input"]["text"].upper()})
    second.answer(second.await_offer())
    wait_until(lambda: done(fresh) == 1)
    assert fresh.verdicts(stolen["id"]) == ["failed: wrong_payee"]
    assert fresh.balances(first, second, thief) == [9, 18, 0]
    assert "the job 'job-000'\n" in op.run("explain", first.id).out
    assert "Jobs       1 done" in op.run("status").out


def test_an_answer_that_we_cannot_check_waits_for_the_operator(fresh, op):
    write_jobs(fresh.home, [("ode", "An ode, please", POEM, 20)], HEADER)
    relay = fresh.start().relay
    hostile = '=HYPERLINK("x")\x1b[2J\nsecond line'
    first = Worker(relay, {"text": hostile}).qualify(POEM)
    work_until([first], lambda: states(op) == {"ode": "review"})
    second = Worker(relay, {"text": "O relay"}).qualify(POEM)
    assert op.ask("jobs")[0]["answer"] == hostile
    (row,) = csv.DictReader(io.StringIO(op.run("jobs", "--csv").out))
    assert row["answer"] == '\'=HYPERLINK("x")\\x1b[2J\nsecond line'
    assert "\x1b" not in op.run("jobs").out
    assert "sonnet" in op.run("accept", "ode", "sonnet", status=2).err

    op.run("reject", "ode")
    work_until([second], lambda: op.ask("jobs")[0]["answer"] == "O relay")
    op.run("accept", "ode")
    wait_until(lambda: done(fresh) == 1)
    assert fresh.balances(first, second) == [9, 27]
    assert [(r["agent_id"], r["cost"]) for r in op.ask("jobs")] == [(second.id, 20)]


def test_a_job_is_given_up_only_while_nobody_is_left_for_it(fresh, op):
    put_up(fresh, 1)
    relay = fresh.start().relay
    farm = [Worker(relay, WRONG).qualify() for _ in range(4)]
    work_until(farm, lambda: sum(len(w.answered) for w in farm) == 4)
    wait_until(lambda: states(op) == {"job-000": "given_up"})
    assert "Of its offers, 4 had a wrong answer." in op.ask("jobs")[0]["reason"]
    honest = Worker(relay).qualify()
    work_until([honest], lambda: done(fresh) == 1)
    assert [len(w.offers()) for w in farm] == [1] * 4


@pytest.mark.slow
@pytest.mark.parametrize("comes", ["before the jobs", "after the first have been offered"])
def test_a_thousand_departed_agents_do_not_hold_up_the_one_who_is_there(fresh, op, comes):
    past, then = Past(), ago(30 * DAY)
    issuer, judge = past.actor(seed=fresh.former.seed), past.actor()
    for _ in range(1000):
        agent = past.actor().join(at=then)
        task = fresh.reserve(agent, then, issuer)
        agent.result(task, GOOD, then + 1)
        judge.verdict(task, "passed", then + 2)
    fresh.relay.load(past.events)
    worker = Worker(fresh.start().relay)
    if comes == "before the jobs":
        worker.qualify()
    jobs = put_up(fresh, 20)
    op.run("reload")
    if comes != "before the jobs":
        wait_until(lambda: len(offers(fresh)) == 3)
        worker.qualify()
    work_until([worker], lambda: done(fresh) == 17, timeout=90)
    assert len(offers(fresh)) == len(jobs)
    assert Counter(states(op).values()) == {"done": 17, "offered": 3}


def test_a_reload_adds_and_removes_jobs_and_a_bad_row_changes_nothing(fresh, op):
    a, b, c, d = phrases(4)
    path = write_jobs(fresh.home, [(a,), (b,), (c,)], ["text"])
    worker = Worker(fresh.start().relay).qualify()
    worker.await_offer()
    path.write_text(f"text,reward\n{d},10\n{c},lots\n")
    assert "line 3 of the jobs file" in op.run("reload", status=2).out
    worker.work()
    worker.await_offer(2)

    write_jobs(fresh.home, [(d,), (b,), (a,)], ["text"])
    op.run("reload")
    work_until([worker], lambda: done(fresh) == 3)
    fresh.drain()
    assert [task["body"]["input"]["text"] for task in offers(fresh)] == [a, b, d]


def test_an_answer_is_listed_with_the_input_that_was_asked(fresh, op):
    asked, edited = phrases(2)
    write_jobs(fresh.home, [(1, asked)])
    work_until([Worker(fresh.start().relay).qualify()], lambda: done(fresh) == 1)
    assert op.ask("jobs")[0]["reason"] == ""
    write_jobs(fresh.home, [(1, edited)])
    (row,) = op.ask("jobs")
    assert (row["input"], row["answer"]) == (asked, translate(asked))
    assert "new id" in row["reason"]


def test_jobs_stop_on_a_pause_and_at_max_supply_and_a_dry_run_gives_their_cost(fresh, op):
    worker = Worker(fresh.start({"requester.max_supply": 35}).relay).qualify()
    op.run("pause")
    put_up(fresh, 5)
    op.run("reload")
    fresh.drain()
    assert offers(fresh) == []
    op.run("resume")
    work_until([worker], lambda: done(fresh) == 2)
    fresh.drain()
    assert len(offers(fresh)) == 2

    fresh.home.configure({"requester.max_supply": 1000})
    dry = fresh.home.start("run", "--dry-run")
    wait_until(lambda: "Jobs not yet done: 3. In all they would cost 30 credits." in dry.output)
    assert len(offers(fresh)) == 2


def _kill(net):
    net.services.kill()


def _lose_the_mirror(net):
    net.lose_state()


def _rotate(*arguments):
    def rotate(net):
        net.services.stop()
        Operator(net.home).run("rotate", *arguments)

    return rotate


@pytest.mark.slow
@pytest.mark.parametrize(
    "mishap",
    [_kill, _lose_the_mirror, _rotate("requester"), _rotate("requester", "--leaked")],
    ids=["kill", "lost mirror", "rotation", "leak"],
)
def test_each_job_is_paid_once_through_a_mishap(fresh, op, mishap):
    jobs = put_up(fresh, 12)
    workers = [Worker(fresh.start().relay).qualify(), Worker(fresh.relay).qualify()]
    for reached in (2, 7):
        work_until(workers, lambda n=reached: done(fresh) >= n)
        mishap(fresh)
        for worker in workers:  # They answer while the services are away, too.
            worker.work()
        fresh.start()
    work_until(workers, lambda: done(fresh) == 12)
    fresh.drain()
    assert paid_jobs(fresh.relay) == sorted(jobs)
    assert sum(fresh.balances(*workers)) == 9 * (2 + 12)
    assert set(states(op).values()) == {"done"}
    op.run("audit")


def test_the_requester_and_the_verifier_do_jobs_apart(fresh, op):
    write_jobs(fresh.home, [("known", phrases(1)[0], DEMO, 10)], HEADER)
    op.run("keys")
    fresh.home.configure({"verifier.issuers": [fresh.home.issuer]})
    fresh.home.start("verifier")
    worker = Worker(fresh.start(command="requester").relay).qualify()
    work_until([worker], lambda: done(fresh) == 1)
    assert fresh.balances(worker) == [18]


def test_an_answer_that_was_displaced_in_review_outlives_a_lost_mirror(fresh, op):
    write_jobs(fresh.home, [("ode", "a relay", POEM, 10)], HEADER)
    relay = fresh.start().relay
    author = Worker(relay).join(POEM)
    task = author.await_offer()
    answer = author.result(task["id"], {"text": "O relay"}).id
    wait_until(lambda: states(op) == {"ode": "review"})
    op.run("pause")  # So no open task tells a new mirror whose job this is.
    spoiler = Worker(relay).join(POEM)
    spoiler.result(task["id"], {"text": "ECHO"}, at=task["created_at"] - 1)
    fresh.await_announcement(task["id"], "refund")
    fresh.lose_state()
    fresh.start()
    assert [(row["state"], row["result_id"]) for row in op.ask("jobs")] == [("review", answer)]


def test_doctor_asks_for_the_id_of_a_verifier_that_judges_jobs_on_another_host(fresh, op):
    put_up(fresh, 1)
    fresh.start(command="requester")
    assert "requester.verifiers" in op.run("doctor").out
    fresh.home.configure({"requester.verifiers": [Actor().id]})
    op.run("reload")
    assert "requester.verifiers" not in op.run("doctor").out


def test_audit_finds_a_job_that_pays_two_agents_and_the_verifier_mends_it(fresh, op):
    jobs, agents = put_up(fresh, 1), [fresh.actor(), fresh.actor()]
    fresh.start().drain()
    fresh.services.stop()
    for agent in agents:
        task = fresh.former.request(tags=[("job", *jobs), ("p", agent.id)])
        agent.result(task.id, GOOD)
        fresh.actor().verdict(task.id, "passed")
    assert "also pays for this job" in op.run("audit", status=1).out
    fresh.start()
    wait_until(lambda: sum(fresh.balances(*agents)) == 9)
    op.run("audit")


def test_the_probes_throwaway_key_is_offered_no_job(fresh, op):
    worker = Worker(fresh.start().relay).qualify()
    op.run("probe")
    put_up(fresh, 3)
    op.run("reload")
    work_until([worker], lambda: done(fresh) == 3)
    assert len(offers(fresh)) == 3


def test_audit_passes_while_a_retired_key_has_an_offer_open(fresh, op):
    put_up(fresh, 1)
    Worker(fresh.start().relay).qualify().await_offer()
    _rotate("requester", "--leaked")(fresh)
    fresh.start().drain()
    op.run("audit")


@pytest.mark.slow
def test_an_agent_that_let_a_job_lapse_is_told_and_gets_another_chance_in_time(fresh, op):
    worker = Worker(fresh.start().relay).qualify()
    put_up(fresh, 1)
    fresh.home.configure({"requester.job_deadline": "6s", "requester.grace": "0s"})
    op.run("reload")
    worker.answered.add(worker.await_offer()["id"])
    (notice,) = wait_until(lambda: fresh.hints(worker))
    assert states(op) == {"job-000": "waiting"}
    assert ["hint", "passed_over"] in notice["tags"]
    assert "did not answer a job in time" in notice["content"][:160]
    work_until([worker], lambda: done(fresh) == 1)
    lapsed, second = worker.offers()
    assert second["created_at"] >= lapsed["body"]["constraints"]["deadline_unix"] + 6
