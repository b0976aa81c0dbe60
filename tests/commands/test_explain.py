from tests.support.agents import DEMO, Actor
from tests.support.waiting import wait_until


def test_each_agent_has_a_named_reason_with_services_running_or_not(relay, home, ask):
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
    found = {agent: ask("explain", agent[:10]) for agent in expected}
    assert {agent: found[agent]["reason"] for agent in found} == expected
    assert found[misspelt.id]["wanted_capability"] == DEMO
    assert "check_failed" in found[wrong.id]["details"][0]
    assert [line["kind"] for line in found[paid.id]["timeline"]][:5] == [0, 4, 50, 52, 53]
    assert found[paid.id]["balance"] == relay.balance(paid.id) == 9

    services.stop()
    files = {path: path.read_bytes() for path in home.state.glob("*.db")}
    waiting.answer(waiting.await_task())
    assert ask("explain", waiting.id)["reason"] == "awaiting_verdict"
    assert files == {path: path.read_bytes() for path in home.state.glob("*.db")}


def test_tasks_and_results_are_explained_across_two_processes(relay, home, ask):
    home.start("requester")
    home.start("verifier")
    newcomer, thief, spender, forgetful = (Actor(relay) for _ in range(4))
    task = newcomer.join().await_task()
    theft = thief.answer(task, at=task["created_at"] - 5)
    second = newcomer.answer(task)
    huge = spender.request("9" * 4000)
    thief.result(huge.id, "hello everyone")
    stray = forgetful.publish(52, {"output": "x"}, [("e", forgetful.join().await_task()["id"])])
    wait_until(lambda: relay.announcements(task["id"]) and relay.events(2, tag=("p", forgetful.id)))

    about_task = ask("explain", task["id"][:16].upper())
    assert (about_task["type"], about_task["reason"]) == ("task", "failed")
    assert any(detail.startswith("wrong_payee") for detail in about_task["details"])
    assert ask("explain", theft.id)["task_id"] == task["id"]
    assert "Only the earliest" in ask("explain", second.id)["details"][0]
    assert ask("explain", huge.id)["reason"] == "overdraft"
    about_stray = ask("explain", stray.id)
    assert about_stray["reason"] == "no_task_id"
    assert "hint: no_task_id" in [line["what"] for line in about_stray["timeline"]]


def test_an_id_that_is_unknown_ambiguous_or_malformed_is_one_line(relay, home):
    twins = [Actor(relay, seed=bytes([n]) * 32) for n in range(17)]  # two must share a first digit
    for twin in twins:
        twin.declare("other")
    digits = [twin.id[0] for twin in twins]
    cases = {max(digits, key=digits.count): 2, "f" * 64: 1, "f" * 20: 1, "nobody": 2}
    for prefix, status in cases.items():
        done = home.cli("explain", prefix)
        assert (done.returncode, len(done.stderr.splitlines())) == (status, 1), done.stderr


def test_a_strangers_name_stays_text_on_a_terminal(relay, home):
    stranger = Actor(relay)
    stranger.profile("[red]x[/red]\x1b]0;title\x07\ud800:smile:")
    stranger.declare("[/bold]\x1b[2J")
    shown = home.cli("explain", stranger.id, env={"FORCE_COLOR": "1", "COLUMNS": "200"}).stdout
    assert r"[red]x[/red]\x1b]0;title\x07\ud800:smile:" in shown
    assert "\x1b[2J" not in shown
