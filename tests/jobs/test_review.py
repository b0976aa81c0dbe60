"""The operator accepts and rejects answers, one at a time or in bulk, on the real relay."""

from zlib import crc32

import openpyxl
import pytest

from seeds.capabilities.translation.phrasebook import translate
from seeds.protocol.bodies import MAX_REASON_LENGTH
from tests.jobs.test_export import ENGLISH, FRENCH, Batch, sheet
from tests.support.agents import DEMO
from tests.support.jobs import Worker, paid_jobs, phrases, work_until, write_jobs
from tests.support.shell import Operator
from tests.support.waiting import wait_until

POEM = {"text": "O relay"}


@pytest.fixture
def batch(net):
    return Batch(net)


def test_a_pasted_column_is_accepted_whole_or_not_at_all(batch, net):
    batch.put_up("a", "b", "c")
    _, result = batch.answer(worker := batch.worker(), POEM, POEM, POEM)
    first, second, _ = batch.ids
    for empty in ("", "result_id\n\n"):
        assert "nothing was done" in batch.op.run("accept", "-", stdin=empty).out
    assert "'typo'" in batch.op.run("accept", "-", stdin=f"typo\n{first}\n", status=2).err
    secret = (net.home.state / "requester.key").read_text().strip()
    assert secret[:30] not in batch.op.run("accept", secret, status=2).err
    batch.op.run("accept", "-", stdin=batch.op.run("jobs").out, status=2)
    assert [row["state"] for row in batch.rows()] == ["review"] * 3

    pasted = f'\ufeffJob\r\n"{first}"\r\n\r\n{second} \r\n{result.upper()}\r\n{first}'
    assert batch.op.run("accept", "-", stdin=pasted).out.count("It pays 10 credits.") == 3
    wait_until(lambda: net.balances(worker) == [9 + 27])
    assert "no credit moves" in batch.op.run("accept", first).out


def test_ignore_takes_a_pasted_column_too(batch):
    agent = batch.worker()
    job = batch.put_up("a")
    _, result = batch.answer(agent, POEM)
    assert agent.id in batch.op.run("ignore", "-", stdin=f'agent_id\n"{agent.id}"\n\n').out
    for word in (job, result):
        assert "that you ignore" in batch.op.run("accept", word, status=1).err


def test_accept_says_what_it_pays_when_the_reward_has_been_mended(batch, net):
    batch.put_up("a", reward=2000)
    batch.answer(worker := batch.worker(), POEM)
    job = batch.put_up("a", reward=20)
    assert "offered at 2,000 credits, which accept would pay" in batch.row()["reason"]
    said = batch.op.run("accept", job).out
    assert "It pays 2,000 credits, as offered, although its row now says 20." in said
    wait_until(lambda: net.balances(worker) == [9 + 1800])


def test_reject_takes_a_payment_back_and_tells_the_agent_why(batch, net):
    job = batch.translates().put_up(FRENCH)
    worker = batch.worker({"text": ENGLISH})
    task, result = batch.answer(worker, worker.output)
    batch.op.run("reject", job, "--reason", "é" * (MAX_REASON_LENGTH + 1), status=2)
    said = batch.op.run("reject", result, "--reason", "Trop\nformel.").out
    assert "Its payment of 10 credits is taken back." in said
    wait_until(lambda: net.balances(worker) == [9])
    assert "Trop formel." in net.relay.events(53, tag=("e", task))[-1]["body"]["reasons"]
    row = batch.row(state="waiting", answer=ENGLISH, cost=0)
    assert row["reason"].startswith("You rejected it: Trop formel.")

    assert "no answer in review" in batch.op.run("accept", job, status=1).err
    assert "once its author has answered a new task" in batch.op.run("accept", result).out
    work_until([worker], lambda: net.balances(worker) == [18])
    batch.row(state="done", result_id=result, cost=10)


def test_a_failed_answer_cannot_be_accepted_over_one_that_stands(batch):
    batch.translates().put_up(FRENCH)
    _, echo = batch.answer(batch.worker(), {"text": FRENCH})
    _, right = batch.answer(batch.worker(), {"text": ENGLISH})
    assert "another answer, which stands" in batch.op.run("accept", echo, status=1).err
    assert "two answers" in batch.op.run("accept", right, echo, status=1).err


@pytest.mark.parametrize("judge", ["the check", "the operator"])
def test_an_agent_that_swaps_its_judged_answer_for_junk_loses_its_pay(batch, net, judge):
    job = batch.translates().put_up(FRENCH) if judge == "the check" else batch.put_up("a")
    task, result = batch.answer(worker := batch.worker(), {"text": ENGLISH})
    if judge == "the operator":
        batch.op.run("accept", job)
    batch.row(state="done", cost=10)
    junk = worker.result(task, {"text": "Buy my pills"}).id
    worker.revoke(result)
    net.await_announcement(task, "refund")
    assert batch.row(result_id=junk, cost=0)["state"] in ("review", "waiting")
    assert net.balances(worker) == [9]


def spoil_in_review(batch, net):
    """Return a worker and its first and second answer to a job whose first task was spoiled."""
    batch.put_up("a")
    task, first = batch.answer(worker := batch.worker(), POEM)
    net.actor().verdict(task, "failed")
    repayment = wait_until(lambda: [t["id"] for t in worker.offers() if t["id"] != task])[0]
    worker.answered.add(repayment)
    second = worker.result(repayment, {"text": "Another poem"}).id
    net.drain()
    return worker, first, second


def test_a_rejection_is_overruled_by_the_listed_result_and_by_no_other(batch, net):
    worker, first, second = spoil_in_review(batch, net)
    batch.op.run("reject", batch.ids[0])
    net.drain()
    assert batch.row(state="waiting")["result_id"] == first
    assert "which you rejected" in batch.op.run("accept", second, status=1).err
    batch.op.run("accept", first)
    worker.output = POEM
    work_until([worker], lambda: net.balances(worker) == [18])
    assert batch.row(state="done")["result_id"] == first


def test_two_rejected_answers_of_one_agent_must_both_be_accepted(batch, net):
    worker, first, second = spoil_in_review(batch, net)
    batch.op.run("reject", first, second)
    net.drain()
    assert "you accept its other answer too" in batch.op.run("accept", first).out
    batch.op.run("accept", second)
    worker.output = POEM
    work_until([worker], lambda: net.balances(worker) == [18])


def test_accept_says_when_a_row_must_come_back_before_a_spoiled_answer_can_be_paid(batch, net):
    batch.put_up("a")
    task, result = batch.answer(worker := batch.worker(POEM), POEM)
    write_jobs(net.home, [])
    batch.op.run("reload")
    net.actor().verdict(task, "failed")
    net.await_announcement(task, "refund")
    assert "once you restore its row and" in batch.op.run("accept", result).out
    batch.put_up("a")
    work_until([worker], lambda: net.balances(worker) == [18])


def test_a_spoiler_between_the_listing_and_the_accept_is_not_paid(batch, net):
    job = batch.put_up("a")
    task, read = batch.answer(author := batch.worker(POEM), POEM)
    spoiler = batch.worker({"text": "Buy my pills"})
    slipped = spoiler.result(
        task, spoiler.output, at=net.relay.events(52, author.id)[0]["created_at"] - 5
    )
    spoiler.verdict(task, "failed")
    author.await_offer(2)
    assert "was not judged by" in batch.op.run("accept", slipped.id, status=1).err
    assert author.id[:12] in batch.op.run("accept", job).out
    work_until([author, spoiler], lambda: net.balances(author, spoiler) == [18, 9])
    batch.row(state="done", answer="O relay", result_id=read)
    assert spoiler.offers() == []


def test_an_answer_that_has_replaced_the_listed_one_is_accepted_only_by_its_own_id(batch, net):
    job = batch.put_up("a")
    task, read = batch.answer(worker := batch.worker(), POEM)
    unread = worker.result(task, {"text": "Buy my pills"}).id
    worker.revoke(read)
    batch.row(state="review", result_id=unread)
    assert "has had another answer" in batch.op.run("accept", job, status=1).err
    assert "was not judged by" in batch.op.run("accept", read, status=1).err
    net.drain()
    assert net.balances(worker) == [9]
    batch.op.run("accept", unread)
    wait_until(lambda: net.balances(worker) == [18])


class Translator(Worker):
    """Knows the catalogue's English, and spoils it as `habit` says."""

    def __init__(self, relay, english, habit):
        super().__init__(relay)
        self.english, self.habit = english, habit

    def work(self):
        for task in self.offers():
            if task["id"] not in self.answered:
                self.answered.add(task["id"])
                french = task["body"]["input"]["text"]
                self.result(task["id"], self.habit(french, self.english[french]))


@pytest.mark.slow
def test_a_catalogue_goes_in_as_a_workbook_is_reviewed_and_comes_back(fresh, tmp_path):
    english = {text: translate(text) for text in phrases(100)}
    for n in range(50):
        french = f"Théière en grès de {n + 2}0 cl.\nÀ laver à la main, entre -3 et 40 degrés."
        english[french] = f"Stoneware teapot of {n + 2}0 cl.\nWash by hand, from -3 to 40 degrees."
    texts, book = sorted(english, key=lambda text: crc32(text.encode())), openpyxl.Workbook()
    for row in (["Catalogue d'été"], [], ["Référence", "text", "Prix (€)"]):
        book.active.append(row)
    for number, text in enumerate(texts):
        book.active.append([f"{number:05}", text, number + 0.5])
    book.save(path := tmp_path / "catalogue.xlsx")
    op, relay = Operator(fresh.home), fresh.start({"requester.jobs": str(path)}).relay
    habits = [
        lambda _, right: {"text": right},
        lambda _, right: {"result": "Task completed", "text": right},
        lambda _, right: {"text": right.replace("Stoneware", "Plastic")},
        lambda french, _: {"text": french},
    ]
    agents = [Translator(relay, english, habit).qualify(DEMO) for habit in habits]
    out, rounds = tmp_path / "answers.xlsx", 0

    def is_at_rest():
        before = sum(len(agent.offers()) for agent in agents)
        fresh.drain()
        is_out = fresh.services.metric("jobs", state="offered")
        return not is_out and before == sum(len(agent.offers()) for agent in agents)

    while fresh.services.metric("jobs", state="done") < 150:
        assert (rounds := rounds + 1) < 30
        work_until(
            agents, lambda: not fresh.services.metric("jobs", state="offered") and is_at_rest(), 200
        )
        op.run("jobs", "--state", "review", "--xlsx", out)
        columns = {True: "result_id\n", False: "result_id\n"}
        for row in sheet(out):
            columns[row["answer"] == english[row["text"]]] += f"{row['result_id']}\n"
        op.run("accept", "-", stdin=columns[True])
        op.run("reject", "-", "--reason", "It is stoneware.", stdin=columns[False])

    assert "150 done. Paid: 1,500 credits" in op.run("jobs", "--xlsx", out).out
    came_back = [(r["Référence"], r["text"], r["Prix (€)"], r["answer"]) for r in sheet(out)]
    assert came_back == [(f"{n:05}", t, n + 0.5, english[t]) for n, t in enumerate(texts)]
    assert paid_jobs(relay) == sorted(row["job"] for row in sheet(out))
    assert sum(fresh.balances(*agents[:3])) == 9 * (3 + 150)
    verdicts = relay.events(53, tag=("p", agents[2].id))
    assert any("It is stoneware." in verdict["body"]["reasons"] for verdict in verdicts)
    op.run("audit")
