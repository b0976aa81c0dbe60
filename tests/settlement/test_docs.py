import re

from seeds.economy.reasons import Reason
from tests.support.tools import ROOT

RULES, _, REASONS = (ROOT / "docs" / "settlement.md").read_text().partition("\n## Reasons\n")


def test_the_table_of_reasons_is_the_codes():
    rows = [line for line in REASONS.splitlines() if line.startswith("| `")]
    assert rows == [f"| `{r.value}` | {r.meaning} | {r.next_step} |" for r in Reason]


def test_the_tables_of_rules_name_only_real_reasons():
    last_cells = re.findall(r"^\|.*\|.*\|(.*)\|$", RULES, re.MULTILINE)
    named = set(re.findall(r"`(\w+)`", "".join(last_cells)))
    assert len(named) > 15
    assert named <= set(Reason)
