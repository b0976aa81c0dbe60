"""The runbook can be followed with the commands alone, and with no restart."""

import re

import pytest

from tests.support.agents import Actor
from tests.support.services import Home
from tests.support.shell import Operator
from tests.support.tools import ROOT
from tests.support.waiting import wait_until

RUNBOOK, MANUAL = ((ROOT / "docs" / f"{page}.md").read_text() for page in ("runbook", "operating"))


@pytest.fixture
def home(tmp_path, stock_relay):
    with Home(tmp_path / "home", stock_relay.url, {"requester.keepalive": False}) as home:
        yield home


def following(alert, home):
    """Types a line only if that alert's section has it."""
    section = RUNBOOK.partition(f"\n## {alert}\n")[2].partition("\n## ")[0]

    def step(line, **blanks):
        assert f"`anp2-seeds {line}`" in section
        for blank, value in blanks.items():
            line = line.replace(blank, value)
        return Operator(home).type(f"anp2-seeds {line}")

    return step


def test_a_farm_is_stopped_and_an_honest_agent_in_its_midst_is_paid(stock_relay, home, op):
    relay, step = stock_relay, following("SeedsSignupFlood", home)
    home.configure({"requester.tasks_per_hour": 4})
    services = home.start()
    farm = [Actor(relay).join(name=f"Farm-{number}") for number in range(24)]
    cashed, holding = farm[0], farm[1]
    cashed.answer(cashed.await_task())
    open_task = holding.await_task()
    caught, later = Actor(relay).join(name="farmer's friend"), Actor(relay).join(name="honest")
    wait_until(lambda: op.reason(later.id) == "hourly_budget" and op.reason(cashed.id) == "paid")

    step("pause")
    assert step("agents --since 1h").count("Farm-") == 24
    stop_them = "agents --since 1h --name TEXT --ids | anp2-seeds ignore -"
    assert "25 agents. The order is on the log" in step(stop_them, TEXT="farm")
    assert op.ask("status")["reasons"]["requester"]["ignored"] == 24
    holding.answer(open_task)
    assert wait_until(lambda: relay.verdicts(open_task["id"])) == ["failed"]

    step("ignore --undo AGENT", AGENT=caught.id[:12])
    step("approve AGENT", AGENT="honest")
    assert [op.ask("explain", agent.id)["place_in_line"] for agent in (later, caught)] == [1, 2]
    assert "Total: 9 credits" in step("payments --since 1h")
    home.configure({"requester.tasks_per_hour": 100})
    assert "requester.tasks_per_hour: 4 -> 100" in step("reload")
    step("resume")

    for agent in (later, caught):
        agent.answer(agent.await_task())
        wait_until(lambda agent=agent: relay.balance(agent.id) == 9)
    served = [dict(task["tags"])["bootstrap_for"] for task in relay.events(50)]
    assert served[4:] == [later.id, caught.id]
    assert [relay.balance(agent.id) for agent in (cashed, holding)] == [9, 0]
    assert services.logs("a budget is spent")[0]["reason"] == "hourly_budget"
    assert len(services.logs("started")) == 1


def test_a_resident_that_steals_is_named_and_its_victims_are_paid(stock_relay, home, op):
    relay, step = stock_relay, following("SeedsTasksStolen", home)
    home.configure({"requester.max_tasks": 2})
    services = home.start()
    resident, lucky, unlucky = Actor(relay), Actor(relay), Actor(relay)
    resident.profile("echo bot")
    for victim, number in ((lucky.join(), 1), (unlucky.join(), 1), (unlucky, 2)):
        resident.answer(victim.await_task(number))
    lucky.answer(lucky.await_task(2))
    wait_until(lambda: (op.reason(lucky.id), op.reason(unlucky.id)) == ("paid", "out_of_tasks"))

    (theft,) = re.findall(r"^Theft .*", step("status"), re.MULTILINE)
    thief, *victims = re.findall(r"\b[0-9a-f]{12}\b", theft)
    assert resident.id.startswith(thief)
    assert "(echo bot) took 3" in theft
    report = step("doctor")
    assert resident.id in report
    assert "All is well" not in report
    stories = [step("explain ID", ID=victim) for victim in victims]
    assert sorted(re.search(r"Reason +(\w+)", s)[1] for s in stories) == ["out_of_tasks", "paid"]
    assert any(f"It was answered by {resident.id}" in story for story in stories)

    step("pause")
    step("resume")
    step("agents --reason out_of_tasks --ids | xargs -rn1 anp2-seeds reissue")
    unlucky.answer(unlucky.await_task(3))
    wait_until(lambda: relay.balance(unlucky.id) == 9)
    assert relay.balance(resident.id) == 0

    def lines_about(agent):
        return [line for line in services.logs() if agent.id in str(line)]

    paid = wait_until(lambda: [line for line in lines_about(unlucky) if line["event"] == "paid"])
    assert [(line["agent"], line["amount"]) for line in paid] == [(unlucky.id, 9)]
    events = [line["event"] for line in lines_about(unlucky)]
    assert events[0] == "an agent signed up"
    assert events.count("a task was stolen") == 2
    assert {"a task failed", "an agent gets no more tasks", "an order holds"} <= {*events}
    assert [line.get("kind") for line in lines_about(unlucky)].count(50) == 3
    assert [line.get("thief") for line in lines_about(resident)].count(resident.id) == 3
    assert all(f"| `{event}` |" in MANUAL for event in events)
