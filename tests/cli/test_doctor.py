"""`doctor` passes a sound deployment, and names what is wrong with others."""

import os
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress

import pytest
import trio

from seeds.app.wiring import open_node
from seeds.cli.doctor import host
from seeds.core.domain.policy import Service
from seeds.errors import SetupError
from seeds.settings.loading import load
from tests.support.agents import Actor
from tests.support.network import GOOD, Past, ago, open_network, write_key
from tests.support.proxy import Proxy
from tests.support.relay import free_port
from tests.support.shell import Operator, invoke
from tests.support.tools import require
from tests.support.waiting import wait_until

NGINX = """
pid nginx.pid; daemon off; master_process off; events {{}}
http {{
  access_log off; client_body_temp_path body; proxy_temp_path proxy;
  fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
  proxy_cache_path cache keys_zone=relay:1m; proxy_cache_valid 200 404 120s;
  server {{
    listen 127.0.0.1:{port};
    location / {{ proxy_pass {relay}; {everywhere} }}
    location = /events {{ proxy_pass {relay}; {everywhere} {on_events} }}
    location = /stream {{ proxy_pass {relay}; proxy_buffering off; }}
  }}
}}"""
CACHE, NO_QUERY = "proxy_cache relay;", "proxy_cache relay; proxy_cache_key $uri;"


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """A relay, and the state folder of services that have stopped."""
    with open_network(tmp_path_factory.mktemp("used")) as net:
        net.start({"listen": "127.0.0.1:0"}).actor().earn()
        Operator(net.home).run("approve", Actor().id)
        net.services.stop()
        yield net


@pytest.fixture
def state(used, tmp_path):
    return shutil.copytree(used.home.state, tmp_path / "state")


@pytest.mark.slow
def test_all_is_well_only_until_a_key_is_exposed_or_used_elsewhere(relay, home, op, ask):
    services = home.start()
    Actor(relay).earn()
    results = {check["name"]: check["result"] for check in ask("doctor")["checks"]}
    assert results.pop("dry-run endpoint") == results.pop("model") == "skip"
    assert set(results.values()) == {"ok"}

    (key := home.state / "verifier.key").chmod(0o644)
    Actor(relay, seed=bytes.fromhex(key.read_text())).verdict("0" * 64, "failed", ago(-2))
    wait_until(lambda: services.logs("another process"))
    found = op.findings(status=1)
    assert "chmod 600" in found["verifier key"]
    assert "another process is signing with the verifier's key" in found["services"]


def sql(file, statement):
    def damage(state):
        with closing(sqlite3.connect(state / file)) as db:
            db.executescript(statement)

    return damage


def deleted(*patterns):
    return lambda state: [file.unlink() for p in patterns for file in state.glob(p)]


def overwritten(file, content):
    return lambda state: (state / file).write_text(content)


DAMAGE = {
    "requester.key is missing": deleted("requester.key"),
    "verifier.key is missing": deleted("verifier.key"),
    "requester.former_ids": deleted("requester.key", "*outbox*"),
    "verifier.former_ids": deleted("verifier.key", "*outbox*"),
    "belongs to another key": overwritten("requester.key", "5e" * 32),
    "verifier.key is damaged": overwritten("verifier.key", ""),
    "verifier-outbox.db is corrupt": overwritten("verifier-outbox.db", "no database" * 400),
    "mirror.db is corrupt": lambda state: os.truncate(state / "mirror.db", 9000),
    "newer than this release": sql("mirror.db", "PRAGMA user_version = 99"),
    "no such table: tallies": sql("mirror.db", "DROP TABLE tallies"),
    "an entry is unreadable": sql("requester-outbox.db", "INSERT INTO outbox VALUES (1, '', '')"),
    "an order is unreadable": sql("mirror.db", "UPDATE orders SET body = 'x'"),
    "complete_at is unreadable": sql("mirror.db", "REPLACE INTO meta VALUES ('complete_at', '{')"),
    "verifier.lock is not a file": lambda state: (
        (state / "verifier.lock").unlink() or (state / "verifier.lock").mkdir()
    ),
}


async def open_and_close(settings):
    async with open_node(lambda: settings, list(Service)):
        pass


@pytest.mark.parametrize("complaint", DAMAGE)
def test_whatever_in_the_folder_stops_a_start_is_found(used, state, complaint):
    settings = load(used.home.config, {"ANP2_SEEDS_STATE_DIR": str(state)}, {})
    assert {c.name for c in host.checks(settings) if c.result != "ok"} == {"services", "model"}
    DAMAGE[complaint](state)
    keys = {file: file.read_text() for file in state.glob("*.key")}
    failures = [check.found for check in host.checks(settings) if check.result == "fail"]
    assert complaint in " ".join(failures)
    with pytest.raises(SetupError):
        trio.run(open_and_close, settings)
    invoke("keys", "--config", used.home.config, "--state-dir", state)
    assert {file: file.read_text() for file in state.glob("*.key")} == keys


def test_a_standby_that_is_given_the_new_key_passes_and_its_folder_is_untouched(fresh, tmp_path):
    fresh.start().actor().earn()
    fresh.services.stop()
    standby, op = shutil.copytree(fresh.home.state, tmp_path / "standby"), Operator(fresh.home)
    op.run("rotate", "requester")
    shutil.copy(fresh.home.state / "requester.key", standby)

    def contents():
        return {
            file.name: file.read_bytes() for file in standby.glob("*") if "db-" not in file.name
        }

    before = contents()
    assert op.findings("--state-dir", standby).keys() == {"services"}
    assert contents() == before
    fresh.start({"state_dir": str(standby)})
    (newcomer := fresh.actor()).earn()
    assert fresh.balances(newcomer) == [9]


def test_a_lost_key_is_replaced_once_its_id_is_listed(used, state, tmp_path):
    (state / "requester.key").unlink()
    assert invoke("keys", "--state-dir", state).status == 2
    (config := tmp_path / "seeds.toml").write_text(f'requester.former_ids = ["{used.home.issuer}"]')
    assert invoke("keys", "--state-dir", state, "--config", config).status == 0
    assert (state / "requester.key").exists()


def test_stopped_services_and_a_busy_port_are_not_well(used):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        used.home.configure({"listen": f"127.0.0.1:{taken.getsockname()[1]}"})
        assert "cannot listen" in Operator(used.home).findings()["services"]
    used.home.configure({"listen": "127.0.0.1:0"})
    shown = Operator(used.home).run("doctor").out
    assert ("are stopped" in shown, "All is well" in shown) == (True, False)


@contextmanager
def nginx(folder, relay, everywhere, on_events):
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX.format(**locals()))

    def listens():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    command = [require("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(listens)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("everywhere", "on_events", "named"),
    [("", "", None), (CACHE, "", "/health"), (NO_QUERY, "", "/health"), ("", NO_QUERY, "/events")],
)
def test_a_cache_in_front_of_the_relay_is_named(used, tmp_path, everywhere, on_events, named):
    with nginx(tmp_path, used.relay.url, everywhere, on_events) as url:
        found = Operator(used.home).findings("--relay", url, status=int(bool(named)))
    assert found.keys() - {"services"} == ({"cache"} if named else set())
    assert not named or f"a cache answers {named}" in found["cache"]


def test_a_wrong_path_is_told_from_a_missing_password_and_a_dead_relay(used):
    def fix(url):
        return Operator(used.home).findings("--relay", url, status=1)["relay"]

    with Proxy(used.relay.url, prefix="/api", auth="me:secret") as proxy:
        assert "ANP2_BASIC_AUTH" in fix(proxy.url)
    assert "/api" in fix(used.relay.url + "/wrong")
    assert "Start the relay" in fix("http://127.0.0.1:1")


def test_a_verifier_that_is_absent_mistrustful_or_stopped_is_noticed(relay, home, op, ask):
    past = Past()
    issuer, newcomer = past.actor(), past.actor().join(at=ago(400))
    task = issuer.request(tags=[("bootstrap_for", newcomer.id)], at=ago(350))
    newcomer.result(task.id, GOOD, ago(300))
    relay.load(past.events)
    write_key(home.state / "requester.key", issuer)
    home.start("requester")
    assert newcomer.id[:12] in op.findings()["verdicts"]

    home.configure({"requester.key_file": write_key(home.folder / "other.key", Actor())})
    verifier = home.start("verifier", "--issuer", Actor().id)
    assert "--issuer" in op.findings(status=1)["issuer"]

    verifier.kill()
    report = ask("status", status=1)
    assert not report["ready"]
    assert "the verifier has stopped" in report["problems"][0]
    assert "the verifier has stopped" in op.findings(status=1)["services"]
    (home.state / "verifier.lock").unlink()
    assert ask("status")["ready"]
