import re
from pathlib import Path

import pytest

from seeds.errors import SetupError
from seeds.settings import PARSERS, effective, load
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
        ('listen = "9464"', "HOST:PORT"),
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


def test_a_file_saved_on_windows_reads_the_same(from_file):
    clean = SAMPLE.read_text().replace("reward = 10", "reward = 12")
    windows = clean.replace("\n", "\r\n").encode("utf-8-sig")
    assert from_file(windows).requester.reward == 12
    assert from_file(windows) == from_file(clean)


def test_the_sample_file_states_the_defaults():
    assert effective(load(SAMPLE, {}, {})) == effective(load(None, {}, {}))


def test_the_reference_lists_every_setting_with_its_default():
    page = (ROOT / "docs" / "settings.md").read_text()
    documented = dict(re.findall(r"^\| `([a-z_.]+)` \| ([^|]+) \|", page, re.MULTILINE))
    assert list(documented) == list(PARSERS)
    defaults = effective(load(None, {}, {}))
    for name, cell in documented.items():
        if literal := re.fullmatch("`(.*)`", cell):
            variable = "ANP2_SEEDS_" + name.replace(".", "_").upper()
            assert effective(load(None, {variable: literal[1].strip('"')}, {})) == defaults, name
        else:
            assert defaults[name] is None or name == "relay.treasury"
