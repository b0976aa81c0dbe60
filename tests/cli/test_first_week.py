"""`init`, house bots, and commands as a new operator types and reads them."""

import json
import re
import time

import pytest

from seeds.cli import options
from seeds.cli.printing import OF_AGENTS, OF_TASKS, plain, show_names, tally
from seeds.core.domain.reasons import AGENT_REASONS
from seeds.errors import SetupError
from seeds.settings.loading import load
from tests.support.agents import Actor
from tests.support.network import GOOD, open_network
from tests.support.services import COMMAND, Process
from tests.support.shell import Operator, invoke
from tests.support.waiting import wait_until

NOWHERE = "http://127.0.0.1:1"


@pytest.fixture
def default_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return tmp_path / "config" / "anp2-seeds" / "seeds.toml"


def test_after_init_no_command_needs_a_flag_and_a_house_bot_is_left_alone(
    relay, home, default_file
):
    bot, other = Actor(relay).join(name='Translator "1"\n'), Actor(relay).join(name="other bot")
    old_issuer = Actor(relay)
    old_issuer.request(tags=[("bootstrap_for", Actor().id)])
    old_issuer.request(tags=[("bootstrap_for", Actor().id)])
    done = invoke("init", "--relay", relay.url, "--house-bot", bot.id[:10])
    assert done.status == 0, done
    assert re.search(rf"{other.id} +0 +other bot\n", done.out)
    assert re.search(rf"Issuer.*\n +{old_issuer.id} +2\n", done.out)
    assert "  anp2-seeds run  " in done.out
    keys = json.loads(invoke("keys", "--json").out)
    assert all(key["id"] in done.out for key in keys.values())

    with default_file.open("a") as file:
        file.write(f'requester.former_ids = ["{old_issuer.id}"]\n')
    services = Process([*COMMAND, "run", "--listen", "127.0.0.1:0"], home.folder / "log")
    home.processes.append(services)
    services.wait_ready()
    other.await_task()
    assert json.loads(invoke("explain", bot.id, "--json").out)["reason"] == "ignored"
    assert bot.tasks() == relay.events(2, tag=("p", bot.id)) == []
    bought = Actor(relay).request(20)
    bot.result(bought.id, GOOD)
    assert wait_until(lambda: relay.verdicts(bought.id)) == ["passed"]

    default_file.write_text(
        default_file.read_text().replace("# requester.max_s", "requester.max_s")
    )
    assert "requester.max_supply: none -> 100000" in invoke("reload").out
    default_file.unlink()
    assert "has no settings" in invoke("reload").out


def test_init_never_overwrites_and_writes_nothing_if_it_cannot_find_a_bot(relay, default_file):
    assert invoke("init", "--relay", relay.url, "--house-bot", "nobody").status == 1
    assert not default_file.exists()
    bot = Actor(relay).join(name="Translator")
    assert invoke("init", "--relay", relay.url, "--house-bot", "translator").status == 0
    assert load(default_file, {}, {}).requester.ignore == (bot.id,)
    written = default_file.read_text()
    again = invoke("init", "--relay", NOWHERE)
    assert (again.status, "exists already" in again.err) == (2, True)
    assert default_file.read_text() == written


def test_init_writes_a_named_file_while_the_relay_is_down(default_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, bot = tmp_path / "new folder" / "seeds.toml", "A" * 64
    url = "http://me:hunter2@127.0.0.1:1"
    done = invoke("init", "--config", file, "--relay", url, "--state-dir", "é", "--house-bot", bot)
    assert (done.status, "does not answer" in done.out, "hunter2" in done.out) == (0, True, False)
    assert f"anp2-seeds run --config '{file}'" in done.out
    assert (file.stat().st_mode & 0o777, default_file.exists()) == (0o600, False)
    assert (tmp_path / "é" / "verifier.key").exists()

    file.write_text(re.sub(r"(?m)^# (?=requester\.)", "", file.read_text()))
    settings = load(file, {}, {})
    assert (settings.relay.url, settings.state_dir) == (url, tmp_path / "é")
    assert (settings.requester.ignore, settings.requester.reward) == ((bot.lower(),), 10)


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    with open_network(tmp_path_factory.mktemp("week")) as net:
        yield net.start()


@pytest.fixture
def op(net):
    return Operator(net.home)


def test_a_strangers_tasks_say_nothing_about_us(net, op):
    stranger = net.actor()
    stranger.request(tags=[("ambient", "keepalive")])
    stranger.request(tags=[("bootstrap_for", Actor().id)])
    report = op.ask("doctor")
    assert {check["name"]: check["result"] for check in report["checks"]}["issuer"] == "ok"
    assert {c["name"] for c in report["checks"] if stranger.id[:12] in str(c)} <= {"issuers"}


def test_doctor_gives_the_cure_for_a_house_bot_that_takes_reserved_tasks(net, op):
    bot = net.actor()
    for _ in range(2):
        bot.answer(net.actor().join().await_task())
    fix = wait_until(lambda: op.findings().get("theft"))
    assert "name it in requester.ignore" in fix
    net.home.configure({"requester.ignore": [bot.id]})
    op.run("reload")
    fix = op.findings()["theft"]
    assert re.search(rf"house bots.*ANP2_ISSUER_AGENT_IDS.*{net.home.issuer}", fix)
    assert "stranger" not in fix


def test_a_bulk_order_shows_whom_it_hit(net, op):
    agents = [net.actor() for _ in range(3)]
    for agent, name in zip(agents, ("farm-1", "farm-2", "pharmacy-farmer\x1b"), strict=True):
        agent.profile(name)
    wait_until(lambda: all(op.reason(agent.id) for agent in agents))
    assert "3 without a capability" in op.run("status").out
    assert op.run("agents", "--reason", "without a capability").out.count("without a") == 3

    ids = op.run("agents", "--name", "farm", "--ids").out
    shown = op.run("ignore", "-", stdin="# a farm, I think\n" + ids.replace("\n", " # é\r\n")).out
    assert "Ignored: 3 agents." in shown
    assert f"  {agents[2].id[:12]}  pharmacy-farmer\\x1b\n" in shown


def test_the_odd_one_leads_a_long_list_of_names(capsys):
    show_names({f"{n:064x}": f"farm-{n}" for n in range(5000)} | {"f" * 64: "pharmacy-farmer"})
    assert capsys.readouterr().out.splitlines() == [
        "  ffffffffffff  pharmacy-farmer",
        "  000000000000  farm-0 and 4,999 more named like it",
    ]


def test_success_has_one_word_and_an_agents_states_can_be_told_apart():
    counts = {"release": 5, "paid": 5, "check_passed": 1, "expired": 0}
    assert tally(counts, OF_TASKS) == "10 paid, 1 awaiting a verdict"
    assert len({plain(reason, OF_AGENTS) for reason in AGENT_REASONS}) == len({*AGENT_REASONS})


MIDNIGHT = 1798243200  # This is the start of 2026-12-26.
NOON = MIDNIGHT + 43200


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("now", NOON),
        ("today", MIDNIGHT),
        ("Yesterday", MIDNIGHT - 86400),
        ("1798286400", NOON),
        ("1798286400.25", NOON + 0.25),
        ("20261226", MIDNIGHT),
        ("2026-12-26 12:00:00Z", NOON),
        ("2026-12-26 12:00 UTC", NOON),
        ("2026-12-26 9:00", NOON - 3 * 3600),
        ("2026-12-26T9:00:05", NOON - 3 * 3600 + 5),
        ("2026-12-26  9:00 +1:00", NOON - 4 * 3600),
        ("2027-1-5 9:30", MIDNIGHT + 10 * 86400 + 9.5 * 3600),
        ("1w", NOON - 604800),
        ("2 hours ago", NOON - 7200),
    ],
)
def test_a_time_as_people_type_it(typed, meant):
    assert options.moment("--since", typed)(NOON) == meant


@pytest.mark.parametrize(
    "typed", ["", "7", "01/02/2026", "1798010112000", "2026-12-26 9:5", "1-2-2026", "tomorrow"]
)
def test_a_time_that_would_need_a_guess_is_refused(typed):
    with pytest.raises(SetupError, match="--since must be"):
        options.moment("--since", typed)


@pytest.mark.parametrize("command", ["agents", "payments", "trades"])
def test_a_period_that_ends_before_it_starts_is_refused(op, command):
    for ends in (("1d", "7d"), (int(time.time()), "yesterday")):
        assert "swap them" in op.run(command, "--since", ends[0], "--until", ends[1], status=2).err
