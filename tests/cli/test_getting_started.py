"""The getting-started page works when its commands are typed into a shell, in order."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.jobs.test_export import sheet
from tests.support.agents import Actor
from tests.support.services import clean_env
from tests.support.tools import ROOT
from tests.support.waiting import wait_until

PAGE = (ROOT / "docs" / "getting-started.md").read_text()


class Reader:
    """Types the page's shell blocks one after another, in an empty home folder."""

    def __init__(self, home, relay):
        self.home, self.background = home, []
        self.page = PAGE.replace("http://127.0.0.1:8000", relay.url)
        self.blocks = self.fenced("sh")
        self.env = clean_env(
            HOME=str(home),
            XDG_CONFIG_HOME=str(home / ".config"),
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            PYTHONPATH=str(ROOT),
            ANP2_SEEDS_LISTEN="127.0.0.1:0",
        )

    def fenced(self, language):
        return re.findall(rf"^```{language}\n(.*?)^```", self.page, re.MULTILINE | re.DOTALL)

    def next_block(self, word):
        block = self.blocks.pop(0)
        assert word in block
        return block

    def run(self, script):
        argv = ["bash", "-e", "-o", "pipefail", "-c", script]
        return subprocess.run(argv, cwd=self.home, env=self.env, capture_output=True, text=True)

    def type(self, script):
        done = self.run(script)
        assert done.returncode == 0, done
        return done.stdout

    def type_next(self, word):
        return self.type(self.next_block(word))

    def repeat(self, script, until):
        wait_until(lambda: until in self.run(script).stdout, until, timeout=90)

    def leave_running(self, line):
        argv = ["bash", "-c", f"exec {line.strip().removesuffix('&')}"]
        self.background.append(subprocess.Popen(argv, cwd=self.home, env=self.env))


@pytest.fixture
def reader(tmp_path, stock_relay):
    (tmp_path / "user").mkdir()
    reader = Reader(tmp_path / "user", stock_relay)
    yield reader
    for process in reader.background:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_the_first_week(reader, stock_relay):
    relay, home = stock_relay, reader.home
    reader.next_block("anp2-relay")  # The fixture has started it, on a free port.
    assert "no other bots or issuers" in reader.type_next("init")
    reader.leave_running(reader.next_block("run"))
    reader.repeat("anp2-seeds status", until="is ready")
    assert "1 paid" in reader.type_next("probe")

    (home / "ada.py").write_text(reader.fenced("python")[0])
    start, ask = reader.next_block("ada.py").split("\n", 1)
    reader.leave_running(start)
    reader.repeat(ask, until="The ledger has paid")
    ada = reader.type("anp2-seeds agents --name Ada --ids").strip()
    assert relay.balance(ada) == 9
    assert "All is well" in reader.type_next("doctor")

    settings, (house_bots,) = home / ".config/anp2-seeds/seeds.toml", reader.fenced("toml")
    settings.write_text(settings.read_text().replace("requester.ignore = [\n]\n", house_bots))
    assert "requester.ignore: [] -> " in reader.type_next("reload")

    assert "jobs: 0 -> 2" in reader.type_next("jobs.csv")
    reader.repeat(reader.next_block("--xlsx"), until="1 in review, 1 done")
    header, _, *shown = (row.split(" | ") for row in re.findall(r"^\| (.*) \|$", PAGE, re.M))
    assert [[row[name] for name in header] for row in sheet(home / "answers.xlsx")] == shown
    assert "It pays 20 credits." in reader.type_next("accept")
    reader.repeat("anp2-seeds jobs", until="Jobs: 2 done")
    assert relay.balance(ada) == 9 + 9 + 18
    assert not (home / ".cache").exists()  # No model was fetched.

    assert "Total: 45 credits" in reader.type_next("market")
    assert "Issuance is on" in reader.type_next("pause")

    for name in ("farm-1", "farm-2", "pharmacy-farmer"):
        Actor(relay).join(name=name)
    reader.repeat("anp2-seeds agents", until="pharmacy-farmer")
    assert "pharmacy-farmer" in reader.type_next("ignore").partition("Ignored: 3 agents")[2]

    reader.type_next("keys")
    saved = {file.name for file in (home / "anp2-keys").iterdir()}
    assert saved == {"requester.key", "verifier.key"}
    assert reader.blocks == []


def test_the_files_that_the_page_names_are_in_the_repository():
    named = re.findall(r"\b(?:deploy|dashboards)/[\w./]+\w", PAGE)
    assert len(named) == 2
    assert [name for name in named if not (ROOT / name).is_file()] == []
