"""A key that is new to a log waits if another key has paid newcomers there."""

import pytest

from tests.support.agents import Actor
from tests.support.network import GOOD, Network
from tests.support.services import QUIET, Home
from tests.support.shell import Operator
from tests.support.waiting import wait_until


def pose_as_issuer(relay):
    poser, puppet = Actor(relay), Actor(relay)
    task = poser.request(tags=[("bootstrap_for", puppet.id)])
    puppet.result(task.id, GOOD)
    Actor(relay).verdict(task.id, "passed")
    return poser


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
        wait_until(lambda: relay.events(4, home.issuer))
        pose_as_issuer(relay)
        net.lose_state()
        newcomer = net.start().actor()
        newcomer.earn()
        assert net.balances(newcomer) == [9]
