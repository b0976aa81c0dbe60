"""Jobs and the model never stop newcomers, and `status`, `doctor` and the gauges say so alike."""

import pytest
import trio
from prometheus_client import generate_latest

from seeds.app import statistics
from seeds.app.endpoints import Pages
from seeds.app.wiring import open_node
from seeds.core.domain.policy import Service
from seeds.jobs.assignment import MAX_IN_REVIEW
from seeds.settings.loading import load
from tests.support.agents import DEMO, Actor
from tests.support.jobs import Worker, phrases, work_until, write_jobs
from tests.support.waiting import wait_until


def assert_told(op, services, problem, *words, doctors_status=0):
    """Check that the gauge, `status` and `doctor` all have the problem, and that payments go on."""
    wait_until(lambda: services.metric("problems", problem=problem), problem)
    for shown in (op.run("status").out, op.findings(status=doctors_status)[problem]):
        assert all(word in shown for word in words), shown
    assert services.is_ready()


def assert_all_is_well(op, services):
    wait_until(lambda: services.metric("problems") == 0)
    assert op.ask("status")["warnings"] == []
    assert "All is well" in op.run("doctor").out


@pytest.mark.slow
def test_a_batch_that_awaits_review_is_stalled_even_while_other_jobs_flow(relay, home, op):
    odes = [(f"ode-{n}", f"An ode to {n}", "poetry") for n in range(MAX_IN_REVIEW + 3)]
    rows = [*odes, *((f"t{n}", text, DEMO) for n, text in enumerate(phrases(2)))]
    services = home.start()
    poet, translator = Worker(relay, {"text": "O!"}).qualify("poetry"), Worker(relay).qualify()
    write_jobs(home, rows, ("id", "text", "capability"))
    op.run("reload")
    translator.await_offer()
    work_until([poet], lambda: services.metric("jobs", state="review") == MAX_IN_REVIEW)

    assert_told(op, services, "jobs", "3 stalled", "await your review")
    assert services.metric("stalled_jobs", reason="awaiting_review") == 3
    assert (services.metric("stalled_jobs"), services.metric("jobs", state="waiting")) == (3, 4)
    op.run("accept", *(job for job, _, _ in odes[:MAX_IN_REVIEW]))
    assert_all_is_well(op, services)


def test_jobs_that_nobody_can_take_are_stalled_unless_the_operator_has_paused(home, op):
    write_jobs(home, [("a", "An ode", "poetry")], ("id", "text", "capability"))
    services = home.start()
    assert_told(op, services, "jobs", "1 stalled", "Nobody")
    op.run("pause")
    wait_until(lambda: op.findings().keys() == {"state"})


def test_a_bad_or_missing_jobs_file_is_named_and_newcomers_are_paid(relay, home, op):
    file = write_jobs(home, [("a", "un"), ("b", "deux"), ("a", "trois")])
    assert f"line 4 of the jobs file {file}" in op.findings(status=1)["jobs_file"]
    services = home.start()
    assert_told(op, services, "jobs_file", "line 4", str(file), doctors_status=1)
    assert op.run("doctor", status=1).out.count("line 4") == 1
    assert services.metric("last_reload_failed") == 1
    (newcomer := Actor(relay)).earn()
    assert relay.balance(newcomer.id) == 9

    file.unlink()
    assert f"cannot read the jobs file {file}" in op.findings(status=1)["jobs_file"]
    write_jobs(home, [("a", *phrases(1))])
    op.run("reload")
    assert_all_is_well(op, services)


def test_a_lost_model_is_told_beside_a_verifier_that_runs_apart(relay, home, op, tmp_path):
    home.configure({"verifier.model": str(tmp_path / "gone")})
    home.start("requester")
    verifier = home.start("verifier")
    assert_told(op, verifier, "model", str(tmp_path / "gone"))
    assert op.run("doctor").out.count("has no config.json") == 1
    (newcomer := Actor(relay)).earn()
    assert relay.balance(newcomer.id) == 9


async def test_a_scrape_leaves_a_long_jobs_file_to_a_thread(home, monkeypatch):
    monkeypatch.setattr(statistics, "SHORT_LOG", 50)

    async def steps_of_a_scrape(jobs):
        write_jobs(home, [(number, f"texte {number}") for number in range(jobs)])
        async with open_node(lambda: load(home.config, {}, {}), [Service.REQUESTER]) as node:
            with trio.fail_after(60):
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(node.run)
                    while node.status().jobs.get("waiting") != jobs or node.problems():
                        await trio.sleep(0.02)
                    nursery.cancel_scope.cancel()
            pages, steps = Pages(node.reader.metrics.registry, node.status, list, None), []
            node.reader.mirror.db._connection.set_progress_handler(lambda: steps.append(1), 1)
            shown = generate_latest(pages).decode()
            assert f'stalled_jobs{{reason="no_provider"}} {jobs}.0' in shown
            return len(steps)

    with_few = await steps_of_a_scrape(100)
    assert await steps_of_a_scrape(3000) < 2 * with_few
