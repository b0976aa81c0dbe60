"""A key that is new to a log waits if another key issues there, or is about to."""

from contextlib import ExitStack

import pytest

from tests.support.agents import Actor
from tests.support.network import GOOD, Network, ago, write_key
from tests.support.services import QUIET, Home
from tests.support.shell import Operator
from tests.support.waiting import wait_until


def pose_as_issuer(relay):
    poser, puppet = Actor(relay), Actor(relay)
    task = poser.request(tags=[("bootstrap_for", puppet.id)])
    puppet.result(task.id, GOOD)
    Actor(relay).verdict(task.id, "passed")
    return poser


def announce(actor, at=None):
    return actor.declare("coordinate.task.bootstrap", at=at)


def waits_on(process, key):
    return f"{key} has announced itself" in process.get("/readyz").text


def events_on(relay):
    return relay.http.get("/health").json()["events"]


@pytest.mark.parametrize("commands", [["run"], ["requester", "verifier"]])
def test_a_second_copy_publishes_nothing_until_it_is_given_the_first_key(
    relay, home, tmp_path, commands
):
    first, paid = Network(relay, home).start(), Actor(relay).join()
    first.complete(paid, 1)
    first.services.stop()
    waiting, before = Actor(relay).join(), events_on(relay)
    with Home(tmp_path / "copy", relay.url, home.settings) as copy:
        copy.configure({"state_dir": str(copy.state)})
        for command in commands:
            process = copy.start(command, ready=False)
            (line,) = wait_until(lambda process=process: process.logs("nothing is published"))
            for part in (f"ignore {home.issuer}", "requester.former_ids"):
                assert part in line["event"]
                assert part in process.get("/readyz").text
            assert not process.is_ready()
        assert home.issuer in Operator(copy).ask("status", status=1)["problems"][0]
        assert events_on(relay) == before

        copy.configure({"requester.former_ids": [home.issuer]})
        Operator(copy).run("reload")
        first.complete(waiting, 1)
        first.drain()
        assert (first.balances(paid, waiting), len(paid.tasks())) == ([9, 9], 1)


def test_a_stranger_who_poses_as_an_issuer_is_dismissed_with_ignore(relay, home):
    poser = pose_as_issuer(relay)
    services = home.start(ready=False)
    wait_until(lambda: poser.id in services.get("/readyz").text)
    Operator(home).run("ignore", poser.id)
    newcomer = Actor(relay)
    newcomer.earn()
    assert (relay.balance(newcomer.id), services.is_ready()) == (9, True)


def test_a_poser_cannot_stop_a_service_that_has_run_even_after_a_lost_mirror(relay, tmp_path):
    with Home(tmp_path / "home", relay.url, QUIET) as home:
        net = Network(relay, home).start()
        wait_until(lambda: relay.events(0, home.issuer))
        announce(Actor(relay), ago(600))
        pose_as_issuer(relay)
        net.lose_state()
        newcomer = net.start().actor()
        newcomer.earn()
        assert net.balances(newcomer) == [9]


def test_a_copy_waits_on_a_requester_that_has_paid_nobody_yet(relay, home, tmp_path):
    first = Network(relay, home).start()
    wait_until(lambda: relay.events(4, home.issuer))
    with Home(tmp_path / "copy", relay.url, QUIET) as copy:
        second = copy.start(ready=False)
        wait_until(lambda: waits_on(second, home.issuer))
        newcomer = first.actor()
        newcomer.earn()
        first.drain()
        assert (first.balances(newcomer), len(newcomer.tasks())) == ([9], 1)
        assert relay.events(4, copy.issuer) == relay.events(4, copy.verifier) == []


def test_of_two_copies_that_have_both_announced_themselves_exactly_one_pays(relay, tmp_path):
    """Each has sent its declaration in the same second, before it could see the other's."""
    keys, at = sorted((Actor(relay), Actor(relay)), key=lambda key: key.id), ago(2)
    with ExitStack() as stack:
        homes = [stack.enter_context(Home(tmp_path / k.id, relay.url, QUIET)) for k in keys]
        for key, home in zip(keys, homes, strict=True):
            write_key(home.state / "requester.key", key)
            announce(key, at)
        newcomer = Actor(relay).join()
        copies = [home.start(ready=False) for home in homes]
        won = [key.id for key in keys].index(newcomer.await_task()["agent_id"])
        net, lost = Network(relay, homes[won]), 1 - won
        net.complete(newcomer, 1)
        copies[lost].kill()
        again = homes[lost].start(ready=False)
        wait_until(lambda: keys[won].id in again.get("/readyz").text)
        assert (net.balances(newcomer), len(newcomer.tasks())) == ([9], 1)
        assert copies[won].is_ready()


def test_a_copy_whose_declaration_is_overtaken_on_its_way_gives_way(relay, home, proxy):
    rival, newcomer = Actor(relay), Actor(relay).join()

    def overtake(request):
        wait_until(lambda: home.processes)
        announce(rival)
        wait_until(lambda: waits_on(home.processes[0], rival.id))
        return proxy.forward(request)

    proxy.intercept(overtake, kind=4, times=1)
    process = home.start("requester", ready=False)
    wait_until(lambda: waits_on(process, rival.id) and relay.events(4, home.issuer))
    wait_until(lambda: process.metric("events_total", kind="4") == 3)
    assert waits_on(process, rival.id)
    assert (relay.events(0, home.issuer), newcomer.tasks()) == ([], [])


@pytest.mark.slow
def test_doctor_names_a_key_that_issues_bootstraps_but_none_of_ours(fresh):
    op, stranger = Operator(fresh.start().home), fresh.actor()
    fresh.actor().earn()
    fresh.reserve(fresh.actor())  # This is a former key's.
    stranger.request()
    fresh.drain()
    assert "issuers" not in op.findings()

    fresh.reserve(fresh.actor(), issuer=stranger)
    wait_until(lambda: fresh.services.metric("problems", problem="issuers") == 1)
    assert stranger.id in op.findings()["issuers"]
    assert fresh.services.is_ready()
    op.run("ignore", stranger.id)
    assert "issuers" not in op.findings()
