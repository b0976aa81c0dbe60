"""A start that cannot work ends with one clear line and exit status 2."""

import pytest

from tests.support.agents import Actor
from tests.support.relay import Relay
from tests.support.services import QUIET, Home
from tests.support.waiting import wait_until

SECRET = "5e" * 32


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path, "http://127.0.0.1:1", {"listen": "127.0.0.1:0"})


def refusal(home, *args, command="run", env=None):
    done = home.cli(command, *args, env=env)
    assert done.returncode == 2, done.stderr
    (line,) = done.stderr.splitlines()
    assert SECRET[:32] not in line
    return line


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"requester.rewrad": 5}, "did you mean requester.reward?"),
        ({"requester.deadline": "soon"}, "requester.deadline"),
        ({"capabilities": ["transform.text"]}, "not one of"),
        ({"verifier.key_file": "missing.key"}, "cannot read the key file"),
        ({"requester.key_file": SECRET}, "looks like the key itself"),
        ({"state_dir": "seeds.toml"}, "cannot use the state folder"),
    ],
)
def test_bad_settings(home, settings, complaint):
    home.configure(settings)
    assert complaint in refusal(home)
    assert not (home.folder / "missing.key").exists()


@pytest.mark.parametrize("content", ["", SECRET[:-1], SECRET + "0", SECRET[:-1] + "g"])
def test_a_damaged_key_file(home, content):
    home.state.mkdir()
    (home.state / "requester.key").write_text(content)
    assert "requester.key is damaged" in refusal(home)
    assert (home.state / "requester.key").read_text() == content


@pytest.mark.parametrize("command", ["run", "requester", "verifier", "keys"])
def test_one_key_for_both_services(home, command):
    (home.folder / "one.key").write_bytes((SECRET + "\r\n").encode("utf-8-sig"))
    home.configure({"requester.key_file": "one.key", "verifier.key_file": "one.key"})
    assert "must differ" in refusal(home, command=command)


def test_a_relay_that_is_down_is_waited_for(tmp_path):
    relay = Relay(tmp_path / "relay")
    with Home(tmp_path / "home", relay.url, QUIET) as home:
        services = home.start(ready=False)
        wait_until(lambda: services.logs("waiting for the relay"))
        assert [services.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        with relay:
            newcomer = Actor(relay)
            newcomer.earn()
            assert relay.balance(newcomer.id) == 9
