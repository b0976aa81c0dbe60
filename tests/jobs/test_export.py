"""Jobs go in from a file, and come back with the answers that were judged, on the real relay."""

import csv
import io
import json
import secrets
from datetime import datetime

import openpyxl
import pytest

from seeds.jobs.assignment import JobReason
from tests.support.agents import DEMO
from tests.support.jobs import Worker, job_of, work_until, write_jobs
from tests.support.network import DAY, Past, ago
from tests.support.shell import Operator, invoke
from tests.support.waiting import wait_until

HEADER = ("id", "text", "capability", "reward")
FRENCH, ENGLISH = "Merci beaucoup", "Thank you very much"


class Batch:
    """Jobs with ids and a capability of their own, so that tests can share a network."""

    def __init__(self, net):
        self.net, self.op, self.tag = net, Operator(net.home), secrets.token_hex(4)
        self.capability = f"write.poem.{self.tag}"

    def translates(self):
        self.capability = f"{DEMO}.by_{self.tag}"
        return self

    def put_up(self, *texts, reward=10):
        self.ids = [f"job {self.tag}, #{number}" for number in range(len(texts))]
        rows = [
            (id_, text, self.capability, reward) for id_, text in zip(self.ids, texts, strict=True)
        ]
        write_jobs(self.net.home, rows, HEADER)
        self.op.run("reload")
        return self.ids[0]

    def worker(self, output=None):
        return Worker(self.net.relay, output).qualify(self.capability)

    def rows(self):
        return [row for row in self.op.ask("jobs") if self.tag in row["job"]]

    def row(self, **wanted):
        """Wait until the first job's row has these values."""
        return wait_until(lambda: [r for r in self.rows()[:1] if wanted.items() <= r.items()])[0]

    def answer(self, worker, *outputs):
        """Have the worker answer its next offers, and return the last task and result."""
        for output in outputs:
            task = worker.await_offer(len(worker.answered) + 1)["id"]
            worker.answered.add(task)
            result = worker.result(task, output).id
        wait_until(
            lambda: [r for r in self.rows() if r["result_id"] == result and r["state"] != "offered"]
        )
        return task, result


@pytest.fixture
def batch(net):
    return Batch(net)


def sheet(path):
    header, *rows = openpyxl.load_workbook(path).active.iter_rows(values_only=True)
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_a_translation_is_exported_as_the_check_read_it(batch):
    markup = "<p>Salt &amp; pepper</p>"
    batch.translates().put_up(FRENCH, FRENCH, "<p>Sel &amp; poivre</p>")
    chatty = f'Sure! Here is the translation: "{ENGLISH}" Let me know if you need anything else.'
    outputs = [{"result": "Task completed", "text": ENGLISH}, {"text": chatty}, {"text": markup}]
    batch.answer(batch.worker(), *outputs)
    first, second, third = batch.rows()
    assert (first["state"], first["answer"]) == ("done", ENGLISH)
    assert second["answer"] == ENGLISH or second["state"] == "review"
    assert third["answer"] == markup


def test_a_result_that_is_backdated_after_the_payment_is_not_the_answer(batch, net):
    batch.translates().put_up(FRENCH)
    task, paid = batch.answer(worker := batch.worker(), {"text": ENGLISH})
    spam = worker.result(task, {"text": "Buy my pills"}, at=ago(600)).id
    net.drain()
    (row,) = batch.rows()
    assert (row["state"], row["answer"], row["result_id"]) == ("done", ENGLISH, paid)
    assert "was not judged by" in batch.op.run("accept", spam, status=1).err


@pytest.mark.slow
def test_a_strangers_failed_on_a_month_old_job_leaves_its_answer(fresh):
    past, then = Past(), ago(30 * DAY)
    agent, issuer = past.actor(), past.actor(seed=fresh.former.seed)
    task = issuer.request(tags=[("job", "old"), ("p", agent.id)], at=then)
    result = agent.result(task.id, {"text": "hello everyone"}, then + 1)
    past.actor().verdict(task.id, "passed", then + 2)
    fresh.relay.load(past.events)
    write_jobs(fresh.home, [("old", "bonjour tout le monde")])
    op = Operator(fresh.start().home)
    assert op.ask("jobs")[0]["state"] == "done"
    fresh.actor().verdict(task.id, "failed")
    for _ in ("as it happens", "after a lost mirror"):
        fresh.drain()
        (row,) = op.ask("jobs")
        assert (row["answer"], row["result_id"]) == ("hello everyone", result.id)
        fresh.lose_state()
        fresh.start()


def test_odd_answers_stay_what_they_are_in_every_format(batch, tmp_path):
    texts = ["=1+1", "-3 degrés", "#N/A", " Où ?\nIci.", "-4.5", "007"]
    nested = json.loads("[" * 900 + "]" * 900)
    others = [-4.5, {"mean": float("nan"), "n": 2}, 10**20, "a\x1b[2J_x0041_", "x" * 40_000, nested]
    outputs = [{"text": value} for value in (*texts, *others)]
    batch.put_up(*"abcdefghijkl")
    worker = batch.worker()
    batch.answer(worker, *outputs[:8])
    batch.op.run("accept", *batch.ids[:8])
    batch.answer(worker, *outputs[8:])

    rows = json.loads(batch.op.run("jobs", "--json").out, parse_constant=pytest.fail)
    assert [row["answer"] for row in rows[:8]] == [*texts, -4.5, {"mean": "NaN", "n": 2}]
    header, *lines = csv.reader(io.StringIO(batch.op.run("jobs", "--csv").out))
    assert " ".join(header) == (
        "job capability input state task_id agent_id name answer score cost reward reason result_id"
    )
    as_csv = ["'=1+1", "'-3 degrés", "#N/A", " Où ?\nIci.", "-4.5", "007", "-4.5"]
    assert [line[7] for line in lines[:7]] == as_csv
    assert "\x1b" not in batch.op.run("jobs").out

    batch.op.run("jobs", "--xlsx", out := tmp_path / "answers.xlsx")
    *answers, long, _ = (row["answer"] for row in sheet(out)[:12])
    escaped = "a_x001B_[2J_x005F_x0041_"  # A spreadsheet shows this as it was written.
    assert answers == [*texts, -4.5, '{"mean": "NaN", "n": 2}', str(10**20), escaped]
    assert (len(long), long.endswith("has it whole.]")) == (32_767, True)
    cells = (cell for row in openpyxl.load_workbook(out).active.iter_rows() for cell in row)
    assert {cell.data_type for cell in cells if cell.value is not None} == {"s", "n"}


@pytest.mark.slow
def test_a_failed_answer_shows_with_its_reason_even_after_a_lost_mirror(fresh):
    batch = Batch(fresh.start()).translates()
    batch.put_up(FRENCH)
    task, result = batch.answer(batch.worker(), {"text": FRENCH})
    (reason,) = wait_until(lambda: fresh.relay.events(53, tag=("e", task)))[0]["body"]["reasons"]
    lie = {"task_id": task, "verdict": "failed", "reasons": ["A stranger's reason."]}
    fresh.actor().publish(53, lie, [("e", task, "root")], at=ago(60))
    for _ in ("as it happens", "after a lost mirror"):
        row = batch.row(state="waiting", answer=FRENCH, result_id=result, cost=0)
        assert row["reason"].startswith(reason)
        assert "stranger" not in row["reason"]
        fresh.lose_state()
        fresh.start()


def test_the_table_shows_answers_in_review_whole_and_sums_up_the_rest(batch, net):
    long = "Il était une fois, dans un pays lointain, un boulanger qui ne dormait jamais."
    batch.translates().put_up(long, *(f"Phrase {number}" for number in range(50)))
    first = "Once upon a time, in a far country, there was a baker"
    _, result = batch.answer(batch.worker(), {"text": f"{first}\nwho never slept."})
    doubt = batch.row(state="review")["reason"]
    assert "model" in doubt
    shown = batch.op.run("jobs").out
    for whole in (long, first, "who never slept.", doubt, result):
        assert f" | {whole}\n" in shown
    assert "Phrase 29 " in shown
    assert "Phrase 30 " not in shown
    assert "more, which --state and --xlsx list" in shown
    assert result in batch.op.run("jobs", "--state", "review", "--ids").out.split()
    assert {row["state"] for row in batch.op.ask("jobs", "--state", "waiting")} == {"waiting"}
    assert "Phrase 49 " in batch.op.run("jobs", "--state", "waiting").out


def test_a_workbook_comes_back_with_its_own_columns_and_is_never_overwritten(batch, net, tmp_path):
    book, day = openpyxl.Workbook(), datetime(2026, 1, 2)
    book.active.append(["SKU", "Text", "capability", "input.tone", "state", "due"])
    book.active.append([42, f"Une ode\nà {batch.tag}", batch.capability, "grave", "Ohio", day])
    book.active["A2"].number_format = "00000"
    book.save(path := tmp_path / "jobs.xlsx")
    net.home.configure({"requester.jobs": str(path)})
    shown = batch.op.run("reload").out
    assert "Columns used: Text, capability, input.tone. Ignored: SKU, state, due." in shown
    task = (worker := batch.worker({"text": "O relay"})).await_offer()
    assert task["body"]["input"] == {"text": f"Une ode\nà {batch.tag}", "tone": "grave"}
    assert "Ohio" not in json.dumps(task)
    work_until([worker], lambda: batch.op.ask("jobs")[0]["state"] == "review")

    batch.op.run("jobs", "--xlsx", out := tmp_path / "answers.xlsx")
    row = sheet(out)[0]
    assert list(row.values())[:6] == [cell.value for cell in book.active[2]]
    assert (row["anp2_state"], row["answer"], row["job"]) == ("review", "O relay", job_of(task))
    saved = openpyxl.load_workbook(out).active
    assert (saved["A2"].number_format, saved.row_dimensions[2].height) == ("00000", 2 * 15)

    (link := tmp_path / "link.xlsx").symlink_to(path)
    before = path.read_bytes()
    for name in (path, link):
        assert "is the jobs file" in batch.op.run("jobs", "--xlsx", name, status=2).err
    assert path.read_bytes() == before
    assert "cannot write" in batch.op.run("jobs", "--xlsx", tmp_path / "no/a.xlsx", status=1).err


def test_each_row_that_was_never_offered_says_why_it_waits(batch, net):
    rows = [("a", "Un", "x.y", 5), ("b", "Deux", "x.y", 5), ("c", "Trois", "x.y", 10**9)]
    write_jobs(net.home, rows, HEADER)
    net.home.configure({"requester.max_supply": 10**8})
    batch.op.run("reload")
    write_jobs(net.home, [*rows, ("d", "Quatre", "x.y", 5)], HEADER)
    waits = (JobReason.NO_PROVIDER,) * 2 + (JobReason.MAX_SUPPLY, JobReason.NOT_LOADED)
    assert [(row["job"], row["reason"]) for row in batch.op.ask("jobs")[:4]] == [
        (job, f"{wait.meaning} {wait.next_step}") for job, wait in zip("abcd", waits, strict=True)
    ]


def test_a_removed_job_is_listed_while_it_is_in_review(batch, net):
    job = batch.put_up("Une ode")
    batch.answer(batch.worker(), {"text": "O relay"})
    write_jobs(net.home, [], HEADER)
    assert [(r["job"], r["input"], r["answer"]) for r in batch.rows()] == [
        (job, "Une ode", "O relay")
    ]


def test_json_lines_come_back_as_a_workbook(batch, net, tmp_path):
    lines = [{"id": "a", "text": "Oui", "tags": ["x"]}, {"input": {"n": 1}, "sku": 7}]
    path = tmp_path / "jobs.jsonl"
    path.write_text("".join(json.dumps(ln | {"capability": "nobody.has"}) + "\n" for ln in lines))
    net.home.configure({"requester.jobs": str(path)})
    batch.op.run("jobs", "--xlsx", out := tmp_path / "answers.xlsx")
    own = [(row["id"], row["tags"], row["input"], row["sku"]) for row in sheet(out)[:2]]
    assert own == [("a", '["x"]', None, None), (None, None, '{"n": 1}', 7)]


@pytest.mark.slow
def test_reload_and_the_start_say_what_they_made_of_the_file(fresh):
    header, op = ("Job ID", "text", "Reward (credits)", "reward"), Operator(fresh.home)
    write_jobs(
        fresh.home, [("a", "Un", 99, 5), ("b", "Deux", 99, 5), ("c", "Trois", 99, 5)], header
    )
    fresh.start()
    (line,) = wait_until(lambda: fresh.services.logs("loaded the jobs"))
    columns = {
        "columns_used": ["text", "reward"],
        "columns_ignored": ["Job ID", "Reward (credits)"],
    }
    assert (columns | {"added": 3, "cost": 15}).items() <= line.items()

    write_jobs(
        fresh.home, [("", "Quatre", "", ""), ("", "Deux", "", 2000), ("", "Un", "", 5)], header
    )
    assert op.run("reload").out.splitlines() == [
        "jobs: 3 -> 3",
        "Columns used: text, reward. Ignored: Job ID, Reward (credits).",
        "Jobs: 1 added, 1 changed, 1 removed. The 3 unfinished would cost 2,015 credits.",
    ]
    write_jobs(fresh.home, [("", "Un", "", 5)], header)
    report = op.ask("reload")
    assert (report["changed"], report["jobs"]["removed"]) == ({"jobs": {"from": 3, "to": 1}}, 2)


@pytest.mark.slow
def test_rewritten_ids_are_not_bought_again_even_after_a_lost_mirror(fresh):
    write_jobs(fresh.home, [(f"00{number}", FRENCH) for number in (1, 2, 3)])
    op, worker = Operator(fresh.home), Worker(fresh.start().relay).qualify()
    work_until([worker], lambda: fresh.services.metric("jobs", state="done") == 3)
    write_jobs(fresh.home, [(number, FRENCH) for number in (1, 2, 3)])
    cause = "the id '1' is the earlier job '001', rewritten as a number"
    assert cause in op.run("reload", status=2).out
    fresh.lose_state()
    fresh.start()
    assert cause in wait_until(lambda: fresh.services.logs("no job is offered"))[0]["error"]
    assert cause in op.run("jobs", status=2).err

    write_jobs(fresh.home, [(id_, FRENCH) for id_ in ("001", "002", "003", "4")])
    op.run("reload")
    work_until([worker], lambda: fresh.services.metric("jobs", state="done") == 4)
    assert sorted(map(job_of, worker.offers())) == ["001", "002", "003", "4"]


@pytest.mark.slow
def test_finished_jobs_stay_done_when_the_order_of_capabilities_changes(fresh):
    write_jobs(fresh.home, [(FRENCH,)], ["text"])
    op, worker = Operator(fresh.home), Worker(fresh.start().relay).qualify()
    work_until([worker], lambda: fresh.services.metric("jobs", state="done") == 1)
    before = op.ask("jobs")
    fresh.home.configure({"capabilities": ["util.time.now", DEMO]})
    assert "0 added, 0 changed, 0 removed. The 0 unfinished" in op.run("reload").out
    fresh.lose_state()
    fresh.start()
    assert wait_until(lambda: fresh.services.logs("loaded the jobs"))[0]["unfinished"] == 0
    assert op.ask("jobs") == before


@pytest.mark.parametrize("content", ["id,text\na,Un\na,Deux\n", None], ids=["bad", "missing"])
@pytest.mark.slow
def test_a_bad_jobs_file_stops_jobs_and_nothing_else(fresh, content):
    batch = Batch(fresh.start())
    batch.put_up("Un", "Deux")
    worker, path = batch.worker(), fresh.home.folder / "jobs.csv"
    task, good = worker.await_offer()["id"], path.read_text()
    fresh.services.stop()
    path.write_text(content) if content else path.unlink()

    fresh.start()
    wait_until(lambda: fresh.services.metric("last_reload_failed") == 1)
    assert str(path) in fresh.services.logs("no job is offered")[0]["error"]
    wait_until(lambda: str(path) in invoke("status", "--config", fresh.home.config).out)
    result = worker.result(task, {"text": "One"}).id
    fresh.complete(fresh.actor().join(), 1)
    batch.op.run("accept", result)
    fresh.await_announcement(task, "release")
    fresh.drain()
    assert len(worker.offers()) == 1

    path.write_text(good)
    batch.op.run("reload")
    worker.await_offer(2)
    assert fresh.services.metric("last_reload_failed") == 0
