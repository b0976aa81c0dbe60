"""Write the table in docs/settings.md from the definitions: python -m tests.settings.reference"""

import json
import re

from seeds.settings.table import DEFINITIONS, Settings, effective
from tests.support.tools import ROOT

PAGE = ROOT / "docs" / "settings.md"


def table() -> str:
    rows = ["| Key | Default | Meaning |", "| --- | --- | --- |"]
    for name, default in effective(Settings()).items():
        definition = DEFINITIONS[name]
        shown = "none" if default is None else f"`{json.dumps(default)}`"
        if name == "relay.treasury":
            shown = "the stock relay's"
        mark = " †" if definition.needs_restart else ""
        rows.append(f"| `{name}`{mark} | {shown} | {definition.description} |")
    return "\n".join(rows) + "\n"


def updated_page() -> str:
    page, found = re.subn(r"\| Key \| Default .*\n(\|.*\n)*", lambda _: table(), PAGE.read_text())
    assert found == 1
    return page


if __name__ == "__main__":
    PAGE.write_text(updated_page())
