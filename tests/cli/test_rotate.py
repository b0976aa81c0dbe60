"""Changing a key, on the real relay: nobody is paid again, and the old key loses its power."""

import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from seeds.cli import offline, rotate
from seeds.core.domain import messages
from seeds.core.domain.policy import Service
from seeds.core.domain.rotation import retirement
from seeds.core.store.key_files import read_key
from seeds.errors import Fatal
from seeds.protocol.bodies import Order
from tests.support.agents import Actor
from tests.support.jobs import Worker, write_jobs
from tests.support.network import BAD, DAY, GOOD, Network, ago, write_key
from tests.support.services import QUIET, Home
from tests.support.shell import Operator
from tests.support.waiting import wait_until

ORDER = 5050


def run_rotate(home, *args, status=0):
    """Return all that the command prints."""
    done = Operator(home).run("rotate", *args, status=status)
    return done.out + done.err


@pytest.fixture
def net(relay, home):
    return Network(relay, home).start({"requester.former_ids": []})


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


def thief_of(home, service, relay):
    return Actor(relay, seed=bytes.fromhex((home.state / f"{service}.key").read_text()))


def order(actor, verb, agents=(), at=None):
    given = Order(f"{verb}-{time.time_ns()}", time.time() + DAY, verb, [*agents])
    return publish(actor, given, at)


def publish(actor, given, at=None):
    draft = messages.order(given)
    return actor.publish(ORDER, draft.content, draft.tags, at)


def steal(thief, puppet, at=None):
    """Have the stolen key offer its puppet a fortune, which the puppet then claims."""
    task = thief.request(5000, tags=[("bootstrap_for", puppet.id)], at=at)
    puppet.result(task.id, GOOD, at=at)
    return task.id


def paid_newcomer(net):
    newcomer = net.actor().join()
    net.complete(newcomer, 1)
    return newcomer


@pytest.mark.parametrize("mirror", ["kept", "lost"])
@pytest.mark.parametrize("flags", [["--leaked"], []], ids=["leaked", "planned"])
@pytest.mark.slow
def test_the_past_holds_and_the_old_issuer_key_counts_for_nothing(net, op, flags, mirror):
    relay, home = net.relay, net.home
    paid, waiting, unwanted, late, puppet = paid_newcomer(net), *(net.actor() for _ in range(4))
    open_task = waiting.join().await_task()
    op.run("ignore", unwanted.id)
    op.run("pause")
    net.services.stop()
    thief, settings = thief_of(home, "requester", relay), home.config.read_text()

    printed = run_rotate(home, "requester", *flags)
    assert home.issuer != thief.id
    assert home.issuer in printed
    assert (home.state / "requester.key").read_text() not in printed
    assert (home.state / "requester.key").stat().st_mode & 0o777 == 0o600
    assert home.config.read_text() == settings

    stolen = [steal(thief, puppet, at) for at in (None, ago(3 * DAY))]
    thief.request(tags=[("bootstrap_for", late.id)], at=ago(60))
    order(thief, "resume", at=ago(DAY))
    order(thief, "undo_ignore", [unwanted.id])
    order(thief, "ignore", [late.id])
    order(thief, "keep_tasks", stolen)
    publish(puppet, retirement(Service.REQUESTER, thief.key, puppet.id))
    order(puppet, "keep_tasks", stolen)
    unwanted.join()
    late.join()
    assert [row["agent_id"] for row in op.ask("payments")] == [paid.id]
    if mirror == "lost":
        net.lose_state()

    net.start()
    assert [op.reason(agent.id) for agent in (paid, unwanted, late)] == [
        "paid",
        "ignored",
        "paused",
    ]
    waiting.answer(open_task)
    net.await_announcement(open_task["id"], "release")
    op.run("resume")
    net.complete(late, 2)
    stolen.append(steal(thief, puppet))
    net.drain()
    assert [relay.verdicts(task) for task in stolen] == [[], [], []]
    assert net.balances(paid, waiting, late, unwanted, puppet) == [9, 9, 9, 0, 0]
    assert [len(agent.tasks()) for agent in (paid, waiting, unwanted)] == [1, 1, 0]
    assert {row["agent_id"] for row in op.ask("payments")} == {paid.id, waiting.id, late.id}
    assert net.services.status()["credit"]["locked"] == 0


@pytest.mark.slow
def test_what_a_thief_offered_or_dated_ahead_before_the_rotation_is_undone(net, op):
    net.services.stop()
    thief, puppet = thief_of(net.home, "requester", net.relay), net.actor()
    stolen = steal(thief, puppet)
    publish(thief, Order("for ever", 2**52, "pause"))
    assert "issuance is paused" in run_rotate(net.home, "requester", "--leaked")
    net.start()
    op.run("resume")
    paid_newcomer(net)
    net.drain()
    assert (net.relay.verdicts(stolen), net.balances(puppet)) == ([], [0])


@pytest.mark.slow
def test_a_thief_saves_no_offer_by_retiring_a_key_of_its_own(net):
    net.services.stop()
    thief, second, puppet = thief_of(net.home, "requester", net.relay), net.actor(), net.actor()
    stolen = steal(second, puppet)
    order(thief, "keep_tasks", [stolen])
    publish(thief, retirement(Service.REQUESTER, second.key, thief.id))
    run_rotate(net.home, "requester", "--leaked")
    net.start().drain()
    assert (net.relay.verdicts(stolen), net.balances(puppet)) == ([], [0])


@pytest.mark.slow
def test_a_job_in_review_outlives_a_leak_and_waits_for_the_operator_alone(net, op):
    write_jobs(net.home, [("ode", "To a fence", "write.poem")], ("id", "text", "capability"))
    op.run("reload")
    poet = Worker(net.relay).qualify("write.poem")
    task = poet.await_offer()["id"]
    result = poet.result(task, GOOD)
    net.services.stop()
    thief = thief_of(net.home, "requester", net.relay)
    run_rotate(net.home, "requester", "--leaked")
    thief.publish(53, {"task_id": task, "verdict": "passed"}, [("e", result.id, "result")])
    net.start().drain()
    assert (net.verdicts(task), op.ask("jobs")[0]["state"]) == ([], "review")
    op.run("accept", "ode")
    net.await_announcement(task, "release")
    assert (net.balances(poet), len(poet.offers())) == ([18], 1)


@pytest.mark.slow
def test_a_leak_needs_no_jobs_file_and_spares_only_the_jobs_last_loaded(net, op):
    file = write_jobs(net.home, [("ode", "To a fence", "write.poem")], ("id", "text", "capability"))
    op.run("reload")
    poet = Worker(net.relay).qualify("write.poem")
    honest = poet.await_offer()["id"]
    net.services.stop()
    thief, puppet = thief_of(net.home, "requester", net.relay), net.actor()
    for job, reward in (("ode", 5000), ("made-up", 10)):
        thief.request(reward, tags=[("job", job), ("p", puppet.id), ("bootstrap_for", puppet.id)])
    file.unlink()
    assert "The jobs file cannot be read" in run_rotate(net.home, "requester", "--leaked")
    orders = [event["body"] for event in net.relay.events(ORDER, net.home.issuer)]
    tasks = {task["id"] for task in net.relay.events(50, thief.id)}
    assert {task for task in tasks if task in str(orders)} == {poet.tasks()[0]["id"], honest}


@pytest.mark.slow
def test_a_disowned_task_that_we_had_failed_brings_its_key_no_hint(net):
    thief = thief_of(net.home, "requester", net.relay)
    task = thief.request(tags=[("cap_wanted", "transform.text.demo")]).id
    net.actor().result(task, BAD)
    net.await_announcement(task, "refund")
    net.services.stop()
    run_rotate(net.home, "requester", "--leaked")
    net.start().drain()
    buyer = net.actor()
    net.actor().result(buyer.request(tags=[("cap_wanted", "transform.text.demo")]).id, BAD)
    wait_until(lambda: net.hints(buyer), "a true buyer's hint")
    assert net.hints(thief) == []


@pytest.mark.slow
def test_credit_that_a_thief_moves_with_a_friend_uses_none_of_our_supply(net):
    net.services.stop()
    thief, puppet = thief_of(net.home, "requester", net.relay), net.actor()
    run_rotate(net.home, "requester", "--leaked")
    net.actor().verdict(steal(thief, puppet), "passed")
    net.start({"requester.max_supply": 10})
    assert net.balances(paid_newcomer(net), puppet) == [9, 4500]
    assert net.services.status()["credit"]["supply"] == 10


@pytest.mark.slow
def test_a_payment_that_the_leaked_key_revokes_is_made_good_once(net):
    paid = paid_newcomer(net)
    net.services.stop()
    thief = thief_of(net.home, "requester", net.relay)
    run_rotate(net.home, "requester", "--leaked")
    net.start()
    thief.revoke(paid.tasks()[0]["id"])
    assert net.balances(paid) == [0]
    net.complete(paid, 2)
    net.drain()
    assert (net.balances(paid), len(paid.tasks())) == ([9], 2)


@pytest.mark.parametrize("mirror", ["kept", "lost"])
@pytest.mark.slow
def test_a_leaked_verifier_keys_earlier_passes_stand_and_its_new_ones_do_not(net, mirror):
    paid, cheat = paid_newcomer(net), net.actor().join()
    task = cheat.await_task()
    net.services.stop()
    thief = thief_of(net.home, "verifier", net.relay)
    run_rotate(net.home, "verifier", "--leaked")
    if mirror == "lost":
        net.lose_state()
    net.start().drain()
    net.services.stop()
    result = cheat.result(task["id"], BAD, at=time.time() + 2)
    tags = [("e", task["id"], "root"), ("e", result.id, "result")]
    thief.publish(53, {"task_id": task["id"], "verdict": "passed"}, tags, at=time.time() + 2)
    net.start()
    assert wait_until(lambda: net.verdicts(task["id"])) == ["failed: check_failed"]
    assert net.verdicts(paid.tasks()[0]["id"]) == []
    assert net.balances(paid, cheat) == [9, 0]


@pytest.mark.slow
def test_a_leaked_verifier_key_that_revokes_its_verdicts_gains_and_spoils_nothing(net):
    paid, robbed, robber = paid_newcomer(net), net.actor().join(), net.actor()
    stolen = robbed.await_task()["id"]
    robber.result(stolen, GOOD)
    net.complete(robbed, 2)
    net.actor().verdict(stolen, "passed")
    net.services.stop()
    thief = thief_of(net.home, "verifier", net.relay)
    run_rotate(net.home, "verifier", "--leaked")
    for task in (paid.tasks()[0]["id"], stolen):
        thief.revoke(net.relay.events(53, thief.id, ("e", task))[0]["id"])
    assert net.balances(paid, robber) == [0, 9]
    net.start().drain()
    assert (net.balances(paid, robbed, robber), len(paid.tasks())) == ([9, 9, 0], 1)


@pytest.mark.slow
def test_listing_a_retired_key_in_the_settings_gives_it_no_power_back(net):
    net.services.stop()
    thief, puppet = thief_of(net.home, "requester", net.relay), net.actor()
    for _ in range(2):
        run_rotate(net.home, "requester", "--leaked")
    stolen = steal(thief, puppet)
    order(thief, "pause")
    net.lose_state()
    net.start({"requester.former_ids": [thief.id], "verifier.issuers": [thief.id]}).drain()
    assert net.balances(paid_newcomer(net), puppet) == [9, 0]
    assert net.relay.verdicts(stolen) == []


@pytest.mark.slow
def test_a_relay_restored_to_before_the_rotation_is_told_of_it_again(net, tmp_path):
    paid, relay = paid_newcomer(net), net.relay
    net.services.stop()
    copy_database(relay.db, tmp_path / "backup.db")
    for service in ("requester", "verifier"):
        run_rotate(net.home, service, "--leaked")
    net.start().drain()
    orders = {event["content"] for event in relay.events(ORDER)}
    relay.kill()
    copy_database(tmp_path / "backup.db", relay.db)
    relay.start()
    wait_until(lambda: {event["content"] for event in relay.events(ORDER)} == orders)
    net.lose_state()
    net.start().drain()
    assert (net.balances(paid), len(paid.tasks())) == ([9], 1)


@pytest.mark.slow
def test_a_verifier_that_runs_apart_follows_the_issuer_and_no_thief(relay, home, tmp_path):
    requester = home.start("requester")
    with Home(tmp_path / "apart", relay.url, QUIET | {"verifier.issuers": [home.issuer]}) as apart:
        net = Network(relay, apart).start({"requester.former_ids": []}, "verifier")
        newcomers, puppet, stolen = [paid_newcomer(net)], net.actor(), []
        for _ in range(2):
            requester.stop()
            thief = thief_of(home, "requester", relay)
            run_rotate(home, "requester", "--leaked")
            requester = home.start("requester")
            newcomers.append(paid_newcomer(net))
            publish(puppet, retirement(Service.REQUESTER, thief.key, puppet.id), at=ago(DAY))
            stolen += [steal(thief, puppet), steal(puppet, net.actor())]
        net.drain_verifier()
        net.lose_state()
        net.start(command="verifier")
        newcomers.append(paid_newcomer(net))
        net.drain_verifier()
        assert [relay.verdicts(task) for task in stolen] == [[]] * 4
        assert net.balances(*newcomers, puppet) == [9, 9, 9, 9, 0]


@pytest.mark.slow
def test_a_verifier_with_a_new_key_follows_the_issuer_again(relay, home, tmp_path):
    home.start("requester").stop()
    with Home(tmp_path / "apart", relay.url, QUIET | {"verifier.issuers": [home.issuer]}) as apart:
        run_rotate(home, "requester")
        home.start("requester")
        net = Network(relay, apart).start({"requester.former_ids": []}, "verifier")
        first, lost = paid_newcomer(net), apart.verifier
        net.services.stop()
        (apart.state / "verifier.key").unlink()
        net.start({"verifier.former_ids": [lost]}, "verifier")
        assert net.balances(first, paid_newcomer(net)) == [9, 9]


@pytest.mark.slow
def test_a_verifier_that_finds_two_claims_waits_until_it_is_told(relay, home, tmp_path):
    home.start("requester").stop()
    thief, puppet = thief_of(home, "requester", relay), Actor(relay)
    publish(puppet, retirement(Service.REQUESTER, thief.key, puppet.id))
    assert "--leaked" in run_rotate(home, "requester", status=2)
    assert "verifier.issuers" in run_rotate(home, "requester", "--leaked")
    home.start("requester")
    with Home(tmp_path / "apart", relay.url, QUIET | {"verifier.issuers": [thief.id]}) as apart:
        verifier = apart.start("verifier", ready=False)
        wait_until(lambda: "2 keys claim" in verifier.get("/readyz").text)
        apart.configure({"verifier.issuers": [thief.id, home.issuer]})
        Operator(apart).run("reload")
        newcomer = Actor(relay)
        newcomer.earn()
        assert relay.balance(newcomer.id) == 9


@pytest.mark.slow
def test_a_standbys_folder_refuses_the_old_key_and_accepts_the_new(net, tmp_path):
    paid = paid_newcomer(net)
    net.services.stop()
    with Home(tmp_path / "standby", net.relay.url, QUIET) as standby:
        shutil.copytree(net.home.state, standby.state)
        for service in ("requester", "verifier", "requester"):
            run_rotate(net.home, service, "--leaked")
        stale = standby.start(ready=False)
        assert stale.popen.wait(60) == 2
        assert "has been replaced by" in stale.output
        for key in net.home.state.glob("*.key"):
            shutil.copy(key, standby.state)
        Network(net.relay, standby).start().drain()
        assert net.balances(paid_newcomer(net), paid) == [9, 9]
        assert len(paid.tasks()) == 1


@pytest.mark.slow
def test_a_key_that_is_managed_elsewhere_is_left_for_the_operator(relay, home, tmp_path):
    old, mounted = Actor(), tmp_path / "requester.key"
    mounted.symlink_to(write_key(secret := tmp_path / "secret" / "key", old))
    net = Network(relay, home).start({"requester.key_file": str(mounted)})
    paid = paid_newcomer(net)
    net.services.stop()
    printed, saved = run_rotate(home, "requester"), home.state / "requester.next-key"
    assert str(saved) in printed
    assert read_key(mounted).id == old.id != read_key(saved).id
    assert run_rotate(home, "requester") == printed
    secret.write_text(saved.read_text())
    net.start().drain()
    assert (net.balances(paid_newcomer(net), paid), len(paid.tasks())) == ([9, 9], 1)
    net.services.stop()
    run_rotate(home, "requester")
    assert read_key(saved).id != read_key(mounted).id


@pytest.mark.parametrize("step", ["the retirement", "the key file", "the state"])
@pytest.mark.slow
def test_a_rotation_that_is_cut_short_is_finished_by_the_same_command(net, op, monkeypatch, step):
    paid, forgiven, send = paid_newcomer(net), net.actor(), offline.send_orders
    op.run("ignore", forgiven.id)
    net.services.stop()

    def die(*_):
        raise Fatal("killed")

    with monkeypatch.context() as patch:
        if step == "the retirement":
            patch.setattr(
                offline, "send_orders", lambda s, k, o, now: send(s, k, o[:-1], now) or die()
            )
        else:
            patch.setattr(rotate, "replace_key" if "key" in step else "_update_state", die)
        assert "killed" in run_rotate(net.home, "requester", "--leaked", status=1)
    if step == "the retirement":  # The old key is still in charge.
        net.start()
        op.run("ignore", "--undo", forgiven.id)
        net.services.stop()
    run_rotate(net.home, "requester", "--leaked")
    net.start()
    forgiven.join()
    net.drain()
    assert len(forgiven.tasks()) == (1 if step == "the retirement" else 0)
    assert (net.balances(paid_newcomer(net), paid), len(paid.tasks())) == ([9, 9], 1)


@pytest.mark.slow
def test_rotate_changes_nothing_beside_a_service_or_without_the_relay(net):
    before = net.home.issuer
    assert "must be stopped" in run_rotate(net.home, "requester", status=2)
    net.services.stop()
    net.relay.kill()
    assert "cannot be read" in run_rotate(net.home, "requester", status=1)
    assert net.home.issuer == before
    assert not list(net.home.state.glob("*next*"))


@pytest.mark.slow
def test_a_retirement_without_the_old_keys_consent_retires_nothing(net):
    stranger = net.actor()
    forged = retirement(Service.REQUESTER, net.actor().key, stranger.id)
    agents = [net.home.issuer, stranger.id]
    publish(stranger, Order(net.home.issuer + forged.id[64:], 0, forged.verb, agents))
    publish(stranger, Order(net.home.issuer, 0, forged.verb, agents[:1]))
    assert net.balances(paid_newcomer(net)) == [9]
