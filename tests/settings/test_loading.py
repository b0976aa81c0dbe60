import pwd
import subprocess
import sys
from pathlib import Path

import pytest

from seeds.errors import SetupError
from seeds.settings.loading import load, variable_for
from seeds.settings.table import PARSERS, effective
from tests.support.tools import ROOT

SAMPLE = ROOT / "deploy" / "anp2-seeds.toml"


@pytest.fixture
def from_file(tmp_path):
    def from_file(content, environ=None, flags=None):
        path = tmp_path / "seeds.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path, environ or {}, flags or {})

    return from_file


def test_flags_win_over_our_variables_then_the_ecosystems_then_the_file(from_file):
    file = 'relay.url = "http://127.0.0.1:1"'
    environ = {"ANP2_SEEDS_RELAY_URL": "http://127.0.0.1:3", "ANP2_RELAY": "http://127.0.0.1:2"}
    flags = {"relay.url": ("--relay", "http://127.0.0.1:4/api/")}
    assert from_file(file).relay.url == "http://127.0.0.1:1"
    assert from_file(file, {"ANP2_RELAY": "http://127.0.0.1:2"}).relay.url == "http://127.0.0.1:2"
    assert from_file(file, environ).relay.url == "http://127.0.0.1:3"
    assert from_file(file, environ, flags).relay.url == "http://127.0.0.1:4/api"


def test_variables_give_numbers_durations_switches_and_lists():
    first, second = "a" * 64, "B" * 64
    values = {"REWARD": "25", "GRACE": "1h30m", "HINTS": "false", "IGNORE": f"{first}, {second}"}
    given = load(None, {f"ANP2_SEEDS_REQUESTER_{k}": v for k, v in values.items()}, {}).requester
    assert (given.reward, given.grace, given.hints) == (25, 5400, False)
    assert given.ignore == (first, second.lower())


def test_a_path_in_the_file_is_relative_to_the_file(from_file, tmp_path):
    assert from_file('requester.key_file = "old.key"').requester.key_file == tmp_path / "old.key"
    assert from_file("", {"ANP2_SEEDS_STATE_DIR": "here"}).state_dir == Path("here")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("[requester]\nrewrad = 5", "did you mean requester.reward"),
        ("reward = 5", "did you mean requester.reward"),
        ("[verifer]\noverdraft = 5", "did you mean verifier"),
        ("relay = 5", "must be a table"),
        ("requester.reward = 2.7", "whole number"),
        ("requester.reward = true", "whole number"),
        ("requester.reward = 0", "at least 1"),
        ("requester.deadline = 90", "must be a duration"),
        ('requester.deadline = ""', "must be a duration"),
        ('requester.deadline = "-1h"', "must be a duration"),
        ('requester.deadline = "0s"', "at least 1s"),
        ('verifier.issuers = ["abc"]', "64 hex digits"),
        ('verifier.strictness = "strict"', "structural, known-answer"),
        ('relay.url = "127.0.0.1:8000"', "http or https URL"),
        ('relay.url = "http://127.0.0.1:65536"', "http or https URL"),
        ('relay.url = "http://127.0.0.256"', "http or https URL"),
        ('relay.url = "https://relay..invalid"', "http or https URL"),
        ('relay.url = "http://[::1"', "http or https URL"),
        ('relay.url = "http://:8000"', "http or https URL"),
        ("requester.reserve = 1.01", "from 0 to 1"),
        ("requester.reserve = -0.1", "from 0 to 1"),
        ("requester.reserve = nan", "from 0 to 1"),
        ("requester.reserve = true", "from 0 to 1"),
        ('requester.reserve = "0,5"', "from 0 to 1"),
        ('verifier.former_ids = ["abc"]', "64 hex digits"),
        ('standby.lease = "Seeds"', "Kubernetes name"),
        ('standby.lease = "seeds-.a"', "Kubernetes name"),
        (f'standby.lease = "{"a" * 254}"', "Kubernetes name"),
        ('standby.namespace = "a.b"', "Kubernetes namespace"),
        ('listen = "http://127.0.0.1:9464"', "HOST:PORT"),
        ("capabilities = []", "at least one"),
        ("requester.profile.born = 2020-01-01", "no dates"),
        ("requester.reward = ", "not valid TOML"),
        ("requester.reward = 5".encode("utf-16"), "save it as UTF-8"),
        pytest.param("#" * 2**21, "larger than 1 MiB", id="huge"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(from_file, content, complaint):
    with pytest.raises(SetupError, match=complaint):
        from_file(content)


def test_a_misspelt_variable_is_refused():
    with pytest.raises(SetupError, match="did you mean ANP2_SEEDS_REQUESTER_REWARD"):
        load(None, {"ANP2_SEEDS_REQUESTER_REWRAD": "5"}, {})


@pytest.mark.parametrize("blank", ["", " ", "\n", "\t\r\n", '""', "''"])
def test_a_blank_variable_is_unset(from_file, blank):
    file = f'requester.former_ids = ["{"a" * 64}"]\nrelay.basic_auth = "me:secret"'
    names = [*map(variable_for, PARSERS), "ANP2_RELAY", "ANP2_BASIC_AUTH", "ANP2_SEEDS_CONFIG"]
    assert from_file(file, dict.fromkeys(names, blank)) == from_file(file)
    assert load(None, dict.fromkeys(names, blank), {}) == load(None, {}, {})


def test_only_brackets_empty_a_list(from_file):
    file, variable = f'requester.former_ids = ["{"a" * 64}"]', "ANP2_SEEDS_REQUESTER_FORMER_IDS"
    assert from_file(file, {variable: "[]"}).requester.former_ids == ()
    with pytest.raises(SetupError, match=r"write \[\]"):
        from_file(file, {variable: ","})


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_variable_loses_its_line_ending_and_a_password_keeps_its_spaces(ending):
    environ = {
        "ANP2_BASIC_AUTH": "me: secret ",
        "ANP2_RELAY": "http://127.0.0.1:2",
        "ANP2_SEEDS_CONFIG": str(SAMPLE),
        "ANP2_SEEDS_LOG_LEVEL": "debug",
        "ANP2_SEEDS_STATE_DIR": "/state",
    }
    loaded = load(None, {name: value + ending for name, value in environ.items()}, {})
    assert loaded == load(None, environ, {})
    assert loaded.relay.basic_auth == "me: secret "


@pytest.mark.parametrize(
    "service", ["ANP2_SEEDS", "ANP2_SEEDS_REQUESTER", "ANP2_SEEDS_TEST_ENV_2", "ANP2_RELAY"]
)
def test_service_links_are_ignored(service):
    links = {
        "SERVICE_HOST": "127.0.0.1",
        "SERVICE_PORT": "9464",
        "SERVICE_PORT_HTTP_METRICS": "9464",
        "PORT": "tcp://[::1]:9464",
        "PORT_9464_TCP": "tcp://127.0.0.1:9464",
        "PORT_9464_TCP_PROTO": "tcp",
        "PORT_9464_TCP_PORT": "9464",
        "PORT_53_UDP_ADDR": "127.0.0.1",
    }
    docker = {"NAME": "/verifier/anp2-seeds", "ENV_ANP2_SEEDS_LISTEN": "127.0.0.1:1"}
    for variables in (links, links | docker):
        environ = {f"{service}_{name}": value for name, value in variables.items()}
        assert load(None, environ, {}) == load(None, {}, {})


@pytest.mark.parametrize("name", ["PORT", "RELAY_PORT", "RELAY_HOST", "NAME", "ENV_FILE"])
def test_a_guess_that_resembles_a_service_link_is_refused(name):
    with pytest.raises(SetupError, match="unknown variable"):
        load(None, {f"ANP2_SEEDS_{name}": "9464"}, {})


def test_a_variable_that_is_not_utf8_is_refused():
    for name, value in [
        ("ANP2_BASIC_AUTH", "me:\udce9"),
        ("ANP2_SEEDS_VERIFIER_PROFILE", '{"a": "\udce9"}'),
    ]:
        with pytest.raises(SetupError, match=name):
            load(None, {name: value}, {})


def test_a_user_with_no_home_is_asked_for_a_state_folder(monkeypatch):
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    with pytest.raises(SetupError, match="give --state-dir"):
        load(None, {}, {})
    assert load(None, {"ANP2_SEEDS_STATE_DIR": "/state"}, {}).state_dir == Path("/state")


def test_a_deleted_working_directory_matters_only_to_a_relative_path(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    assert load(None, {"ANP2_SEEDS_STATE_DIR": "/state"}, {}).state_dir == Path("/state")
    with pytest.raises(SetupError, match="deleted working directory"):
        load(None, {"ANP2_SEEDS_STATE_DIR": "state"}, {})


@pytest.mark.parametrize(("written", "share"), [("0", 0), ("1", 1), ("0.25", 0.25)])
def test_the_reserve_is_a_share(from_file, written, share):
    assert from_file(f"requester.reserve = {written}").requester.reserve == share
    assert from_file("", {"ANP2_SEEDS_REQUESTER_RESERVE": written}).requester.reserve == share


def test_a_standby_names_its_lease(from_file):
    standby = from_file('[standby]\nlease = "anp2-seeds.v1"\nnamespace = "anp2"').standby
    assert (standby.lease, standby.namespace) == ("anp2-seeds.v1", "anp2")


def test_what_every_command_imports_is_light():
    code = "import sys, seeds.settings, seeds.core.logs; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).split()
    assert not {"httpx", "trio", "structlog", "rich"} & set(loaded)


def test_a_file_saved_on_windows_reads_the_same(from_file):
    clean = SAMPLE.read_text().replace("reward = 10", "reward = 12")
    windows = clean.replace("\n", "\r\n").encode("utf-8-sig")
    assert from_file(windows).requester.reward == 12
    assert from_file(windows) == from_file(clean)


def test_the_sample_file_states_the_defaults():
    assert effective(load(SAMPLE, {}, {})) == effective(load(None, {}, {}))
