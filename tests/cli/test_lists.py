"""`agents`, `payments`, `explain NAME` and `status --watch`, over one log with a past."""

import csv
import json
import os
import signal
import subprocess
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from seeds.cli import printing
from seeds.requester import reports
from tests.support.network import DAY, GOOD, HOUR, Past, ago, open_network
from tests.support.services import COMMAND, clean_env
from tests.support.shell import Operator
from tests.support.waiting import wait_until

FORMULAS = ['=HYPERLINK("x","y")', "+1", "-1", "@SUM(A1)", " =1", "＝1"]
NASTY = "[red]\x1b]0;title\x07\u202e\ud800\r\n\t=1"
MIDNIGHT = ago(3 * DAY) // DAY * DAY


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Nobody gets a task, so the log stands still."""
    with open_network(tmp_path_factory.mktemp("lists")) as net:
        past = Past()
        issuer, verifier = past.actor(seed=net.former.seed), past.actor()

        def paid(name, at):
            agent = past.actor().join(at=at - 60, name=name)
            task = net.reserve(agent, at - 30, issuer)
            agent.result(task, GOOD, at)
            verifier.verdict(task, "passed", at)
            return agent

        asks, answers = paid("Straße", MIDNIGHT - 1), paid("Ida", MIDNIGHT)
        hasty = paid("=cmd", MIDNIGHT + HOUR)
        wanted = asks.request(1, at=MIDNIGHT + DAY)
        answers.result(wanted.id, GOOD, MIDNIGHT + DAY)
        hasty.request(1, at=MIDNIGHT + DAY)
        for name in (*FORMULAS, NASTY, "a;=1", "twin", "Twin ", asks.id[:12]):
            past.actor().profile(name, ago(2 * HOUR))
        crowd = [past.actor().join(at=ago(300 - n), name=f"crowd {n}") for n in range(25)]
        net.relay.load(past.events)
        net.start({"requester.tasks_per_hour": 0, "requester.hints": False})
        wait_until(lambda: net.services.status()["services"]["requester"]["reasons"]["ours"] == 2)
        yield SimpleNamespace(**locals())


@pytest.fixture
def op(world):
    return Operator(world.net.home)


def names(rows):
    return [row["name"] for row in rows]


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def test_agents_are_those_that_status_counts(op):
    counts = op.ask("status")["reasons"]["requester"]
    assert counts["hourly_budget"] == 25
    for reason in filter(counts.get, counts):
        assert len(op.run("agents", "--reason", reason, "--ids").out.split()) == counts[reason]
    assert len(op.ask("agents")) == sum(counts.values())


def test_agents_are_narrowed_by_name_time_crowd_and_number(world, op):
    def listed(*args):
        return names(op.ask("agents", *args))

    assert listed("--name", "STRASS") == listed("--name", "aße") == ["Straße"]
    assert listed("--name", "%") == []
    assert listed("--name", "CROWD", "--limit", "2") == ["crowd 24", "crowd 23"]
    assert listed("--crowd") == [f"crowd {n}" for n in (24, 23, 22, 21)]
    assert len(listed("--since", "3h", "--until", "1h")) == len(FORMULAS) + 5
    (row,) = op.ask("agents", "--name", "ida")
    assert (row["id"], row["first_seen"]) == (world.answers.id, MIDNIGHT - 60)


@pytest.mark.parametrize("few", [0, 500])
def test_agents_have_their_earnings_and_last_event_after_the_released_columns(
    world, op, monkeypatch, few
):
    monkeypatch.setattr(reports, "_FEW", few)
    rows = {row["name"]: (row["earned"], row["last_seen"]) for row in op.ask("agents")}
    assert rows["Straße"] == (9, MIDNIGHT + DAY)
    assert rows["crowd 0"][0] == 0
    header, line = op.run("agents", "--name", "aße", "--csv").out.splitlines()
    assert header.endswith(",approved,ignored,jobs_done,jobs_failed,earned,last_seen")
    assert line.endswith(f",false,0,0,9,{iso(MIDNIGHT + DAY)}")
    header, line, _ = op.run("agents", "--name", "aße").out.splitlines()
    assert header.startswith("Agent         Jobs done  Failed  Earned  Last seen")
    assert line.split()[:5] == [world.asks.id[:12], "0", "0", "9", iso(MIDNIGHT + DAY)]


def test_the_printer_keeps_any_column_whole_across_batches(capsys):
    columns = ("id", '100% "mine"', "input")
    rows = [(str(n), "=1,2" if n == 1500 else "", {"a": [n, "x\ny"]}) for n in range(2001)]
    printing.print_json(columns, rows)
    out = capsys.readouterr().out
    assert json.loads(out) == [dict(zip(columns, row, strict=True)) for row in rows]
    assert len(out.splitlines()) == len(rows) + 2
    printing.print_csv(columns[:2], [row[:2] for row in rows])
    header, *lines = csv.reader(capsys.readouterr().out.splitlines())
    assert header == [*columns[:2]]
    assert lines == [[n, text and f"'{text}"] for n, text, _ in rows]


def test_payments_say_who_returned_and_periods_that_meet_share_nothing(world, op, monkeypatch):
    rows = op.ask("payments")
    assert [(row["agent_id"], row["amount"], row["paid_at"], row["returned"]) for row in rows] == [
        (world.hasty.id, 9, MIDNIGHT + HOUR, False),
        (world.answers.id, 9, MIDNIGHT, True),
        (world.asks.id, 9, MIDNIGHT - 1, True),
    ]
    assert "Total: 27 credits and 3 in fees" in op.run("payments").out
    assert op.ask("status")["issuance"]["funnel"]["returned"] == 2

    day = iso(MIDNIGHT)[:10]
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "FAR-9")
        time.tzset()
        for moment in (day, f"{day} 00:00", f"{day}T02:00+02:00", iso(MIDNIGHT).lower()):
            assert names(op.ask("payments", "--since", moment)) == ["=cmd", "Ida"]
            assert names(op.ask("payments", "--until", moment)) == ["Straße"]
    time.tzset()


@pytest.mark.parametrize("command", ["agents", "payments"])
def test_csv_has_the_columns_of_json_and_rows_alone(op, command):
    rows, cells = op.ask(command), list(csv.DictReader(op.run(command, "--csv").out.splitlines()))
    date = "first_seen" if command == "agents" else "paid_at"
    assert [list(row) for row in cells] == [list(row) for row in rows]
    assert [row[date] for row in cells] == [iso(row[date]) for row in rows]
    assert op.run(command, "--csv", "--until", "2001-01-01").out == ",".join(rows[0]) + "\n"
    assert op.ask(command, "--until", "2001-01-01") == []


def test_a_name_stays_text_in_a_spreadsheet_and_on_a_terminal(op):
    spelt_out = r"[red]\x1b]0;title\x07\u202e\ud800\r\n\t=1"
    cells = names(csv.DictReader(op.run("agents", "--csv").out.splitlines()))
    assert {*(f"'{formula}" for formula in FORMULAS), spelt_out, "a;'=1"} <= {*cells}
    assert ",'=cmd," in op.run("payments", "--csv").out
    assert {*FORMULAS} <= {*names(op.ask("agents"))}
    (agent,) = op.run("agents", "--name", "title", "--ids").out.split()
    for args in (["agents"], ["explain", agent], ["explain", agent, "--csv"]):
        shown = op.run(*args).out
        assert spelt_out in shown
        assert shown.replace("\n", "").isprintable()


def test_explain_takes_a_name_and_does_not_guess_among_several(world, op):
    assert op.ask("explain", "IDA")["id"] == world.answers.id
    assert op.ask("explain", world.asks.id[:12])["name"] == "Straße"
    assert sorted(names(op.ask("explain", "twin", status=2))) == ["Twin ", "twin"]
    assert "2 agents have that name" in op.run("ignore", "twin", status=2).err
    assert "nothing on the log has the name" in op.run("explain", "twi", status=1).err
    assert "not an agent" in op.run("explain", "f" * 64, status=1).err
    assert "more than one id" in op.run("explain", _shared_digit(op), status=2).err


def _shared_digit(op):
    digits = [agent[0] for agent in op.run("agents", "--ids").out.split()]
    return max(digits, key=digits.count)


def test_the_route_answers_as_explain_does(world, op):
    services, (payment, *_) = world.net.services, op.ask("payments")
    result = world.net.relay.events(52)[0]["id"]
    for some_id in (world.asks.id, world.crowd[23].id, payment["task_id"], result):
        assert services.get(f"/explain/{some_id}").json() == op.ask("explain", some_id)
    for unknown in ("f" * 64, world.asks.id[:12], "Ida"):
        assert services.get(f"/explain/{unknown}").status_code == 404


@pytest.mark.parametrize(
    "args",
    [
        ["agents", "--since", "last spring"],
        ["payments", "--until", "2026-02-30"],
        ["agents", "--reason", "waiting"],
        ["agents", "--name", "", "--ids"],
        ["agents", "--json", "--ids"],
        ["explain", " "],
    ],
)
def test_bad_input_is_one_line_and_lists_nobody(op, args):
    done = op.run(*args, status=2)
    assert (done.out, len(done.err.splitlines())) == ("", 1)


def start(world, *args, **options):
    argv = [*COMMAND, *args, "--config", world.net.home.config]
    return subprocess.Popen(argv, env=clean_env(), stderr=subprocess.PIPE, text=True, **options)


def test_a_reader_that_has_gone_or_a_full_disk_gives_no_traceback(world):
    reader, writer = os.pipe()
    os.close(reader)
    full = os.open("/dev/full", os.O_WRONLY)
    for output, lines in ((writer, 0), (full, 1)):
        process = start(world, "agents", "--ids", stdout=output)
        os.close(output)
        assert (len(process.communicate()[1].splitlines()), process.returncode) == (lines, 1)


def test_watch_refreshes_until_it_is_stopped(world):
    with start(world, "status", "--watch", "--json", stdout=subprocess.PIPE) as process:
        try:
            counts = (json.loads(line)["relay"]["mirror_events"] for line in process.stdout)
            first = next(counts)
            world.net.actor().publish(2, "hello")
            assert any(count > first for count in counts)
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.communicate()[1], process.returncode) == ("", 0)
