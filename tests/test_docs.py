import re

from seeds.domain.reasons import AgentReason, BlockedReason, HintCause, Notice, TaskReason
from tests.support.tools import ROOT

RULES, _, REASONS = (ROOT / "docs" / "settlement.md").read_text().partition("\n## Reasons\n")
NAMES = [*AgentReason, *TaskReason, *BlockedReason]


def test_the_tables_of_reasons_are_the_codes():
    rows = [line for line in REASONS.splitlines() if line.startswith("| `")]
    assert rows == [f"| `{r.value}` | {r.meaning} | {r.next_step} |" for r in NAMES]


def test_the_tables_of_rules_name_only_real_reasons():
    last_cells = re.findall(r"^\|.*\|.*\|(.*)\|$", RULES, re.MULTILINE)
    named = set(re.findall(r"`(\w+)`", "".join(last_cells)))
    assert len(named) > 15
    assert named <= set(NAMES)


def test_every_hint_and_notice_is_documented():
    page = (ROOT / "docs" / "capabilities.md").read_text()
    assert [cause for cause in (*HintCause, *Notice) if f"`{cause}`" not in page] == []


def test_every_link_between_pages_has_its_target():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings)}

    links = [
        (page.parent / file if file else page, anchor)
        for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
        for file, anchor in re.findall(r"\]\(([\w./@-]*)#?([\w-]*)\)", page.read_text())
    ]
    assert len(links) > 40
    assert [(f, a) for f, a in links if not f.exists() or (a and a not in anchors(f))] == []
