"""Capabilities from other packages: the docs' example, and plug-ins that misbehave."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from seeds.core.checks.process import PluginError, PluginProcess
from tests.support.agents import DEMO
from tests.support.network import open_network
from tests.support.services import QUIET, Home
from tests.support.shell import Operator
from tests.support.tools import ROOT
from tests.support.waiting import wait_until

EXAMPLE = ROOT / "tests" / "plugin_example"
WORD_COUNT, OBEDIENT = "count.text.words", "test.obedient"
FAULTY = {
    OBEDIENT: "faulty_plugins:Obedient",
    "test.barren": "faulty_plugins:Barren",
    "test.slow": "faulty_plugins:Slow",
    "test.unimportable": "no_such_module:Plugin",
    "test.misnamed": "faulty_plugins:Obedient",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Make a folder for PYTHONPATH, with the example installed by pip beside the faulty ones."""
    site = tmp_path_factory.mktemp("site")
    options = ["--quiet", "--no-build-isolation", "--no-deps", "--no-index", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, EXAMPLE], check=True)

    shutil.copy(Path(__file__).with_name("faulty_plugins.py"), site)
    record = site / "faulty_plugins-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty-plugins\nVersion: 1\n")
    entries = "".join(f"{name} = {target}\n" for name, target in FAULTY.items())
    (record / "entry_points.txt").write_text(f"[anp2_seeds.capabilities]\n{entries}")
    return site


def with_plugins(site):
    """Return variables with which a plug-in's process finds the plug-ins and this checkout."""
    return {"PYTHONPATH": f"{site}:{ROOT}"}


@pytest.fixture(scope="module")
def net(tmp_path_factory, site):
    with open_network(tmp_path_factory.mktemp("network")) as network:
        yield network.start({"capabilities": [DEMO, OBEDIENT]}, env=with_plugins(site))


def tell_plugin_to(net, deed):
    newcomer = net.actor().join(OBEDIENT)
    task = newcomer.await_task(timeout=90)["id"]
    return newcomer, task, newcomer.result(task, deed)


def errors(net):
    return [line["error"] for line in net.services.logs("a plug-in failed")]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("apart", [False, True], ids=["together", "apart"])
@pytest.mark.slow
def test_the_example_package_is_issued_and_judged(fresh, site, tmp_path, apart):
    settings, env = {"capabilities": [WORD_COUNT]}, with_plugins(site)
    fresh.start(settings | {"requester.max_attempts": 1}, "requester" if apart else "run", env=env)
    with Home(tmp_path / "elsewhere", fresh.relay.url, QUIET | settings) as elsewhere:
        if apart:
            elsewhere.start("verifier", "--issuer", fresh.home.issuer, env=env)
        right, wrong = fresh.actor().join(WORD_COUNT), fresh.actor().join(WORD_COUNT)
        for newcomer, error, disposition in ((right, 0, "release"), (wrong, 1, "refund")):
            task = newcomer.await_task(timeout=90)
            assert '"count":"<number of words>"' in task["body"]["instructions"]
            count = len(task["body"]["input"]["text"].split())
            newcomer.result(task["id"], {"count": count + error})
            fresh.await_announcement(task["id"], disposition)
    # The TaskRequester runs the check too, to tell a wrong answer from a spoiled task.
    wait_until(lambda: fresh.standing("agents", "out_of_attempts") == 1)
    assert fresh.relay.events(53)[1]["body"]["reasons"][0].startswith("Send the number of words")
    assert fresh.services.metric("plugin_failures_total") == 0
    assert fresh.balances(right, wrong) == [9, 0]


@pytest.mark.parametrize("file", ["pyproject.toml", "word_count.py"])
def test_the_docs_show_the_example_as_it_is(file):
    assert f"\n{(EXAMPLE / file).read_text()}```" in (ROOT / "docs/capabilities.md").read_text()


@pytest.mark.parametrize("deed", ["print", "read input", "split a character"])
def test_untidy_habits_do_not_spoil_a_plugins_answer(net, deed):
    newcomer, task, _ = tell_plugin_to(net, deed)
    net.await_announcement(task, "release")
    assert len(net.services.logs()) == len(net.services.output.splitlines())
    assert net.balances(newcomer) == [9]


@pytest.mark.parametrize(
    ("deed", "error"),
    [
        ("raise", "RuntimeError: out of order"),
        ("exit", "it exited"),
        ("return nonsense", "must return an Assessment"),
        ("overrate", "'score' must be <= 1"),
        ("ramble", "over 32 KB"),
        pytest.param("hang", "no answer in 5 s", marks=pytest.mark.slow),
    ],
)
def test_a_failing_check_gives_no_verdict_and_harms_nothing_else(net, site, deed, error):
    earlier = len(errors(net))
    newcomer, task, result = tell_plugin_to(net, deed)
    bystander = net.actor()
    bystander.earn()
    wait_until(lambda: any(error in logged for logged in errors(net)[earlier:]), error)
    wait_until(lambda: net.standing("tasks", "plugin_failed") == 1)
    if deed == "hang":
        pids = (site / "hung").read_text().split()
        wait_until(lambda: not any(map(is_running, pids)), "the plug-in and its child to end")

    colleague, colleagues_task, _ = tell_plugin_to(net, "behave")
    net.await_announcement(colleagues_task, "release")
    assert net.verdicts(task) == []
    assert net.services.is_ready()
    assert net.services.metric("plugin_failures_total") > earlier
    assert net.balances(newcomer, bystander, colleague) == [0, 9, 9]
    newcomer.revoke(result.id)  # which ends the retries, and leaves the shared network clean
    net.drain()


def test_an_unsure_plugin_costs_a_newcomer_no_attempt_and_leaves_a_purchase_to_its_buyer(
    fresh, site
):
    fresh.start({"capabilities": [OBEDIENT], "requester.max_attempts": 1}, env=with_plugins(site))
    newcomer, first, _ = tell_plugin_to(fresh, "doubt")
    second = newcomer.await_task(2)["id"]
    newcomer.result(second, "behave")
    fresh.await_announcement(second, "release")
    assert (fresh.verdicts(first), fresh.balances(newcomer)) == (["failed: unsure"], [9])

    purchase = newcomer.request(5, capability=OBEDIENT).id
    fresh.actor().result(purchase, "doubt")
    wait_until(lambda: fresh.standing("tasks", "awaiting_buyer") == 1)
    newcomer.verdict(purchase, "passed")
    fresh.await_announcement(purchase, "release")
    assert (fresh.verdicts(purchase), fresh.balances(newcomer)) == (["passed: buyer_passed"], [4])


def test_reissue_frees_a_newcomer_whose_check_keeps_raising(fresh, site):
    fresh.start({"capabilities": [OBEDIENT]}, env=with_plugins(site))
    newcomer, first, _ = tell_plugin_to(fresh, "raise")
    wait_until(lambda: Operator(fresh.home).reason(first) == "plugin_failed")
    Operator(fresh.home).run("reissue", newcomer.id)
    second = newcomer.await_task(2)["id"]
    newcomer.result(second, "behave")
    fresh.await_announcement(second, "release")
    assert fresh.balances(newcomer) == [9]


@pytest.mark.slow
@pytest.mark.parametrize("apart", [False, True], ids=["together", "apart"])
def test_a_check_that_still_raises_at_the_deadline_earns_the_newcomer_a_new_task(
    fresh, site, tmp_path, apart
):
    env, settings = with_plugins(site), {"capabilities": [OBEDIENT], "requester.grace": "0s"}
    limits = {"requester.deadline": "8s", "requester.max_attempts": 1}
    fresh.start(settings | limits, "requester" if apart else "run", env=env)
    with Home(tmp_path / "elsewhere", fresh.relay.url, QUIET | settings) as elsewhere:
        if apart:
            elsewhere.start("verifier", "--issuer", fresh.home.issuer, env=env)
        newcomer, first, _ = tell_plugin_to(fresh, "raise")
        second = newcomer.await_task(2)["id"]
        newcomer.result(second, "behave")
        fresh.await_announcement(second, "release")
    assert (fresh.relay.verdicts(first), fresh.balances(newcomer)) == (["failed"], [9])


def test_a_buyer_is_told_and_heard_while_the_check_keeps_raising(net):
    buyer, seller = net.actor(), net.actor()
    task = buyer.request(capability=OBEDIENT).id
    seller.result(task, "raise")
    (hint,) = wait_until(lambda: net.hints(buyer))
    assert ["hint", "awaiting_buyer"] in hint["tags"]
    assert Operator(net.home).reason(task) == "awaiting_buyer"
    buyer.verdict(task, "passed")
    net.await_announcement(task, "release")
    assert (net.verdicts(task), net.balances(seller)) == (["passed: buyer_passed"], [9])


def test_a_failed_check_is_tried_again(net, site):
    newcomer, task, _ = tell_plugin_to(net, "recover")
    wait_until(lambda: net.standing("tasks", "plugin_failed") == 1)
    (site / "mended").touch()
    net.await_announcement(task, "release")
    assert net.balances(newcomer) == [9]


@pytest.mark.slow
def test_a_plugin_that_cannot_load_or_make_tasks_holds_up_only_its_own_newcomers(fresh, site):
    broken = {
        "test.barren": "RuntimeError: out of order",
        "test.unimportable": "ModuleNotFoundError",
        "test.misnamed": "is not its entry point's",
    }
    fresh.start({"capabilities": [DEMO, *broken]}, env=with_plugins(site))
    waiting = [fresh.actor().join(name) for name in broken]
    provider, task = fresh.actor(), fresh.actor().request(capability="test.unimportable").id
    provider.result(task, "behave")
    wait_until(lambda: all(error in str(errors(fresh)) for error in broken.values()))
    wait_until(lambda: fresh.standing("tasks", "plugin_failed") == 1)

    bystander = fresh.actor()
    bystander.earn()
    wait_until(lambda: fresh.standing("agents", "plugin_failed") == len(broken))
    assert [newcomer.tasks() for newcomer in waiting] == [[], [], []]
    assert fresh.balances(bystander, provider) == [9, 0]
    assert fresh.services.stop() == 0


@pytest.mark.slow
def test_a_plugin_that_is_still_loading_is_not_said_to_have_failed(fresh, site):
    fresh.start({"capabilities": ["test.slow"]}, env=with_plugins(site))
    waiting = [fresh.actor().join("test.slow") for _ in range(20)]  # more than are kept in stock
    wait_until(lambda: fresh.standing("agents", "plugin_busy") == len(waiting))
    assert "plugin_busy" in fresh.home.cli("explain", waiting[0].id).stdout
    (site / "loaded").touch()
    assert len({newcomer.await_task()["id"] for newcomer in waiting}) == len(waiting)
    assert fresh.services.metric("plugin_failures_total") == 0


async def test_a_process_that_cannot_start_is_the_plugins_failure_alone(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "removed-python"))
    with pytest.raises(PluginError, match="cannot start"):
        await PluginProcess(OBEDIENT).call("make_task")


def test_a_capability_that_is_not_installed_is_refused_at_the_start(fresh):
    fresh.home.configure({"capabilities": [WORD_COUNT]})
    refusal = fresh.home.cli("run", "--listen", "127.0.0.1:0")
    assert refusal.returncode == 2
    assert WORD_COUNT in refusal.stderr and DEMO in refusal.stderr
