"""The manual agrees with the code, and its links lead somewhere."""

import re
import shlex

from seeds import VERSION
from seeds.core.domain.orders import Verb
from seeds.core.domain.reasons import AgentReason, BlockedReason, HintCause, Notice, TaskReason
from seeds.jobs.states import JobState
from seeds.settings.table import DEFINITIONS
from tests.support.shell import COMMANDS
from tests.support.tools import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]
MANUAL = "\n".join(page.read_text() for page in PAGES)
RULES, _, REASONS = (ROOT / "docs" / "settlement.md").read_text().partition("\n## Reasons\n")
NAMES = [*AgentReason, *TaskReason, *BlockedReason]


def test_the_tables_of_reasons_are_the_codes():
    rows = [line for line in REASONS.splitlines() if line.startswith("| `")]
    assert rows == [f"| `{r.value}` | {r.meaning} |" for r in NAMES]


def test_the_tables_of_rules_name_only_real_reasons():
    last_cells = re.findall(r"^\|.*\|.*\|(.*)\|$", RULES, re.MULTILINE)
    named = set(re.findall(r"`(\w+)`", "".join(last_cells)))
    assert len(named) > 15
    assert named <= set(NAMES)


def test_every_hint_and_notice_is_documented():
    page = (ROOT / "docs" / "hints.md").read_text()
    assert [cause for cause in (*HintCause, *Notice) if f"`{cause}`" not in page] == []


def test_every_link_between_pages_has_its_target():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings)}

    links = [
        (page.parent / file if file else page, anchor)
        for page in PAGES
        for file, anchor in re.findall(r"\]\(([\w./@-]*)#?([\w-]*)\)", page.read_text())
    ]
    assert len(links) > 40
    assert [(f, a) for f, a in links if not f.exists() or (a and a not in anchors(f))] == []


def test_the_readme_links_to_every_page():
    linked = re.findall(r"\]\(([\w./-]+)", PAGES[0].read_text())
    assert {*PAGES[1:]} - {ROOT / file for file in linked} == set()


def test_every_command_line_parses():
    lines = re.findall(
        r"(?:^|`|\| |sudo |xargs -rn1 |seeds )anp2-seeds ([a-z][^`|<>\n]*)", MANUAL, re.M
    )
    typed = [shlex.split(line, comments=True) for line in lines if not line.startswith("starts ")]
    assert len(typed) > 80
    for name, *args in typed:
        COMMANDS[name].make_context(name, args + ["from xargs"] * (name == "reissue"))


def test_the_reference_has_every_command_and_flag():
    page = (ROOT / "docs" / "operating.md").read_text()
    for name, command in COMMANDS.items():
        flags = [flag for option in command.params for flag in option.opts if "--" in flag]
        assert [word for word in (f"`{name}", *flags) if word not in page] == []


def test_every_setting_that_is_named_exists():
    named = set(re.findall(r"`((?:relay|requester|verifier|standby)\.\w+)[` ]", MANUAL))
    assert len(named) > 30
    assert {name for name in named if not name.endswith((".key", ".lock"))} <= DEFINITIONS.keys()


def test_every_state_of_a_job_and_every_order_is_documented():
    for page, names in (("jobs.md", JobState), ("protocol.md", Verb)):
        text = (ROOT / "docs" / page).read_text()
        assert [name for name in names if f"`{name}`" not in text] == []


def test_the_architecture_names_every_folder_and_only_real_files():
    page, source = (ROOT / "docs" / "architecture.md").read_text(), ROOT / "seeds"
    folders = [file.parent.name for file in source.glob("*/__init__.py")]
    assert [folder for folder in folders if f"`{folder}`" not in page] == []
    files = re.findall(r"`(\w+/[\w/]+\.py)`", page)
    assert len(files) > 5
    assert [file for file in files if not (source / file).is_file()] == []


def test_the_changelog_opens_with_this_release():
    assert re.findall(r"^## (.*)", PAGES[1].read_text(), re.MULTILINE)[0] == VERSION
