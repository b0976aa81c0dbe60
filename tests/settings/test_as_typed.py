"""Settings as people type them give the value that was meant, or a line that names the cause."""

import json
from pathlib import Path

import pytest

from seeds.errors import SetupError
from seeds.settings.loading import load, loader, variable_for

A, B = "a" * 64, "b" * 64


@pytest.fixture
def from_file(tmp_path):
    def from_file(text):
        (tmp_path / "seeds.toml").write_text(text)
        return load(tmp_path / "seeds.toml", {}, {})

    return from_file


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("requester.deadline", "1w", 604800),
        ("requester.deadline", "10min", 600),
        ("requester.deadline", "1h 30m", 5400),
        ("requester.deadline", "1.5H", 5400),
        ("requester.deadline", "2 days, 1 hour", 176400),
        ("requester.grace", "0s", 0),
        ("requester.reserve", "25%", 0.25),
        ("requester.hints", "Off", False),
        ("requester.keepalive", "yes", True),
        ("requester.keepalive", 0, False),
        ("listen", ":9464", ":9464"),
        ("listen", "*:9464", ":9464"),
        ("listen", "[::]:9464", "[::]:9464"),
        ("listen", 9464, "127.0.0.1:9464"),
        ("log_level", "INFO", "info"),
        ("log_level", "Warn", "warning"),
        ("verifier.strictness", "known_answer", "known-answer"),
        ("requester.ignore", f"# ours\n{A}  # it's the translator, v2\n{B};", (A, B)),
        ("state_dir", "$HOME/seeds", Path("/home/me/seeds")),
        ("state_dir", "${HOME}/a$$b", Path("/home/me/a$b")),
        ("verifier.model", "~/model", "/home/me/model"),
        ("verifier.model", "maker/model", "maker/model"),
    ],
)
def test_a_value_reads_alike_in_the_file_and_in_a_variable_with_its_quotes(
    from_file, monkeypatch, name, typed, meant
):
    monkeypatch.setenv("HOME", "/home/me")
    assert from_file(f"{name} = {json.dumps(typed)}").get(name) == meant
    for quote in ("", '"', "'"):
        assert load(None, {variable_for(name): f"{quote}{typed}{quote}"}, {}).get(name) == meant


@pytest.mark.parametrize(
    "typed", ["90", "1:30", "1M", "1h30", "500ms", "1,5h", "1e5", "h", "9" * 30 + "d"]
)
def test_a_duration_that_would_need_a_guess_is_refused(from_file, typed):
    with pytest.raises(SetupError, match="must be a duration"):
        from_file(f'requester.deadline = "{typed}"')


def test_a_path_with_an_unset_variable_is_refused(from_file, monkeypatch):
    monkeypatch.setenv("DATA", "")
    with pytest.raises(SetupError, match=r"uses \$DATA, which is not set"):
        from_file('state_dir = "$DATA/seeds"')


def test_a_password_loses_the_quotes_around_it_and_keeps_its_own():
    for typed, meant in [('"me:se#cret"', "me:se#cret"), ('me:"x"', 'me:"x"')]:
        assert load(None, {"ANP2_BASIC_AUTH": typed}, {}).relay.basic_auth == meant


def test_the_mcp_servers_variable_names_the_relay():
    environ = {"ANP2_RELAY_URL": "http://127.0.0.1:1"}
    assert load(None, environ, {}).relay.url == "http://127.0.0.1:1"
    assert load(None, environ | {"ANP2_RELAY": "http://127.0.0.1:2"}, {}).relay.url[-1] == "2"


def test_a_models_folder_starts_at_the_settings_file(from_file, tmp_path):
    (tmp_path / "models" / "mini").mkdir(parents=True)
    for typed in ("models/mini", "./absent"):
        assert from_file(f'verifier.model = "{typed}"').verifier.model == str(tmp_path / typed)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("[requester.profile]\nmax_supply = 0", r"requester.max_supply .* under \[requester\]"),
        ("[requester.profile]\nmax-suply = 0", "requester.max_supply"),
        ("[requester.profile]\nrequester.max_supply = 0", "requester.max_supply"),
        ("[requester.profile.links]\nmax_supply = 0", "requester.max_supply"),
        ("[verifier.profile]\nformer_ids = []", r"verifier.former_ids .* under \[verifier\]"),
        ("[verifier.profile]\nbasic_auth = 'me:hunter2'", r"under \[relay\]"),
        ("[verifier.profile]\nurl = 'http://me:hunter2@127.0.0.1:1'", r"under \[relay\]"),
        ("[verifier.profile]\nlog_level = 'debug'", "above the first"),
        ("[verifier]\nstate_dir = '/state'", "above the first"),
        ("[verifier]\nmax_supply = 0", r"under \[requester\]"),
    ],
)
def test_a_misplaced_setting_is_told_where_it_belongs(from_file, text, place):
    with pytest.raises(SetupError, match=place) as refusal:
        from_file(text)
    assert "hunter2" not in str(refusal.value)


def test_a_profile_keeps_its_own_fields(from_file):
    fields = {"url": "https://example.invalid", "model_family": "none", "human_anchor": "me"}
    text = "[requester.profile]\n" + "".join(f'{k} = "{v}"\n' for k, v in fields.items())
    assert from_file(text).requester.profile == fields


def test_the_default_file_is_read_once_it_exists_unless_another_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    read = loader(None, {}, {})
    assert read().file is None
    (tmp_path / "anp2-seeds").mkdir()
    (tmp_path / "anp2-seeds" / "seeds.toml").write_text("requester.reward = 7")
    assert read().requester.reward == 7
    (other := tmp_path / "other.toml").write_text("requester.max_tasks = 4")
    for named in (loader(other, {}, {}), loader(None, {"ANP2_SEEDS_CONFIG": str(other)}, {})):
        assert (named().requester.reward, named().requester.max_tasks) == (10, 4)
