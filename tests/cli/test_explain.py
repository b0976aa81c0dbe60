import csv
import math

import pytest

from seeds.wording import date
from tests.support.agents import DEMO, Actor
from tests.support.jobs import Worker, phrases, work_until, write_jobs
from tests.support.network import ago
from tests.support.waiting import wait_until


def test_each_agent_has_a_named_reason_with_services_running_or_not(relay, home, op, ask):
    ignored = Actor(relay)
    home.configure({"requester.ignore": [ignored.id], "requester.max_attempts": 1})
    services = home.start()
    paid, waiting, wrong, misspelt, other, nameless, mute = (Actor(relay) for _ in range(7))
    ignored.join()
    misspelt.join(DEMO + ".v2")
    other.join("draw.image")
    nameless.declare()
    mute.profile()
    waiting.join().await_task()
    wrong.result(wrong.join().await_task()["id"], {"text": ""})
    paid.earn()
    expected = {
        paid.id: "paid",
        waiting.id: "awaiting_result",
        wrong.id: "out_of_attempts",
        misspelt.id: "near_miss",
        other.id: "other_capability",
        nameless.id: "no_profile",
        mute.id: "no_declaration",
        ignored.id: "ignored",
    }
    wait_until(lambda: {agent: op.reason(agent) for agent in expected} == expected)
    found = {agent: ask("explain", agent[:10]) for agent in expected}
    assert {row["id"]: row["reason"] for row in ask("agents")}.items() >= expected.items()
    assert found[misspelt.id]["wanted_capability"] == DEMO
    assert "check_failed" in found[wrong.id]["details"][0]
    assert [line["kind"] for line in found[paid.id]["timeline"]][:5] == [0, 4, 50, 52, 53]
    assert found[paid.id]["balance"] == relay.balance(paid.id) == 9

    services.stop()
    files = {path: path.read_bytes() for path in home.state.glob("*.db")}
    waiting.answer(waiting.await_task())
    assert ask("explain", waiting.id)["reason"] == "awaiting_verdict"
    assert files == {path: path.read_bytes() for path in home.state.glob("*.db")}


def test_tasks_and_results_are_explained_across_two_processes(relay, home, op, ask):
    requester = home.start("requester")
    open_task = Actor(relay).request()
    Actor(relay).verdict(open_task.id, "passed")
    assert wait_until(lambda: op.reason(open_task.id)) == "awaiting_result"
    wait_until(lambda: len(ask("explain", open_task.id)["timeline"]) == 2)
    assert "failed" not in op.run("explain", open_task.id).out
    assert requester.get(f"/explain/{open_task.id}").json() == ask("explain", open_task.id)

    home.start("verifier")
    assert op.reason(open_task.id) == "awaiting_result"
    newcomer, thief, spender, forgetful = (Actor(relay) for _ in range(4))
    task = newcomer.join().await_task()
    theft = thief.answer(task, at=task["created_at"] - 5)
    second = newcomer.answer(task)
    huge = spender.request("9" * 4000)
    thief.result(huge.id, "hello everyone")
    stray = forgetful.publish(52, {"output": "x"}, [("e", forgetful.join().await_task()["id"])])
    wait_until(lambda: relay.announcements(task["id"]) and relay.events(2, tag=("p", forgetful.id)))

    wait_until(lambda: (op.reason(task["id"]), op.reason(huge.id)) == ("failed", "overdraft"))
    about_task = ask("explain", task["id"][:16].upper())
    assert (about_task["type"], about_task["reason"]) == ("task", "failed")
    assert any(detail.startswith("wrong_payee") for detail in about_task["details"])
    assert ask("explain", theft.id)["task_id"] == task["id"]
    assert "Only the earliest" in ask("explain", second.id)["details"][0]
    about_stray = ask("explain", stray.id)
    assert about_stray["reason"] == "no_task_id"
    wait_until(lambda: "hint: no_task_id" in op.run("explain", forgetful.id).out)


def test_slips_and_prospects_are_shown(relay, home, op, ask):
    home.configure({"requester.tasks_per_hour": 3})
    replies, mistypes, nameless = (Actor(relay) for _ in range(3))
    services = home.start()
    for agent in (replies, mistypes, Actor(relay)):
        tags = [("e", agent.join().await_task()["id"])]
        if agent is replies:
            agent.publish(2, "hello everyone", tags)
        elif agent is mistypes:
            result = agent.publish(52, {"task_id": "a" * 64, "output": "x"}, tags)
    nameless.publish(52, {"output": "x"}, at=ago(5))
    line = [Actor(relay).join() for _ in range(5)]
    wait_until(lambda: services.status()["services"]["requester"]["reasons"]["hourly_budget"] == 5)

    assert ask("explain", replies.id)["details"][0].startswith("answered_by_reply")
    assert ask("explain", mistypes.id)["details"][0].startswith("wrong_task_id")
    assert op.reason(result.id) == "wrong_task_id"
    assert "result with no task_id" in op.run("explain", nameless.id[:10]).out

    found = [ask("explain", agent.id) for agent in line]
    assert [each["place_in_line"] for each in found] == [1, 2, 3, 4, 5]
    assert [each["bits_to_pass"] for each in found] == [None, 13, 13, 13, 13]
    assert found[3]["expected_at"] - found[0]["expected_at"] >= 3600
    assert "13 would move it ahead" in op.run("explain", line[4].id).out
    Actor(relay, seed=line[4].seed, bits=13).profile(at=ago(-1))
    wait_until(lambda: ask("explain", line[4].id)["place_in_line"] == 1)


def test_a_job_is_explained_by_its_id_and_each_agent_has_its_record(relay, home, op, ask):
    home.start()
    # The poet goes first, so that the mirror has its new declaration before the jobs are loaded.
    poet, good = Worker(relay, "O relay").qualify("poetry"), Worker(relay).qualify()
    prefix, unknown = good.id[:1], "f" * 64
    rows = [(prefix, phrases(1)[0], DEMO), ("=ode", "An ode", "poetry")]
    rows += [(job, "A map", "drawing") for job in ("newcomer", good.id, unknown)]
    jobs_file = write_jobs(home, rows, ("id", "text", "capability"))
    op.run("reload")

    def record(agent):
        (row,) = (row for row in ask("agents") if row["id"] == agent.id)
        return row["jobs_done"], row["jobs_failed"], row["earned"]

    wait_until(lambda: [op.reason(job) for job in (prefix, "=ode")] == ["offered"] * 2)
    work_until([good, poet], lambda: (op.reason(prefix), op.reason("=ode")) == ("done", "review"))
    done = ask("explain", prefix)
    assert (done["type"], done["agent_id"], done["cost"]) == ("job", good.id, 10)
    assert [moment["kind"] for moment in done["timeline"]][:3] == [50, 52, 53]
    assert (record(good), record(poet)) == ((1, 0, 18), (0, 0, 9))

    op.run("reject", "=ode")
    wait_until(lambda: op.reason("=ode") == "nobody_left")
    jobs_file.unlink()
    assert record(poet) == (0, 1, 9)
    shown = op.run("explain", "=ode").out
    assert shown.count("No agent that may still have it") == 1
    assert f"offered to {poet.id[:12]}: rejected" in shown
    first, *_ = csv.DictReader(op.run("explain", "=ode", "--csv").out.splitlines())
    assert (first["subject"], first["reason"], first["kind"]) == ("'=ode", "nobody_left", "50")

    for job in ("newcomer", f" {unknown} "):
        found = ask("explain", job)
        assert (found["state"], found["reason"], found["timeline"]) == (
            "waiting",
            "no_provider",
            [],
        )
    assert ask("explain", good.id)["type"] == ask("explain", good.id[:12])["type"] == "agent"
    assert "nothing on the log" in op.run("explain", "=ode\udcff", status=1).err


@pytest.mark.slow
def test_an_agent_that_is_passed_over_is_shown_until_when(relay, home, op, ask):
    write_jobs(home, enumerate(phrases(4)))
    home.start()
    sloppy = Worker(relay, {"text": ""}).qualify()
    assert "passed_over_until" not in ask("explain", sloppy.id)
    work_until([sloppy], lambda: op.reason("3") == "agents_passed_over")
    until, last_verdict = ask("explain", sloppy.id)["passed_over_until"], relay.events(53)[-1]
    assert math.isclose(until, last_verdict["created_at"] + 3600, abs_tol=30)
    assert f"passed over for jobs until {date(until)}" in op.run("explain", sloppy.id).out
    (row,) = ask("agents", "--reason", "paid")
    assert (row["jobs_done"], row["jobs_failed"]) == (0, 3)

    sloppy.declare(at=ago(-2))
    sloppy.await_offer(4)
    assert "passed_over_until" not in ask("explain", sloppy.id)
