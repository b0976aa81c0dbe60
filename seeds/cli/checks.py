"""Print what `doctor`, `audit` and `probe` found."""

import re
from typing import Any

from seeds.domain.wording import short, span
from seeds.terminal import Styled, say, table

_COLOURS = {"ok": "green", "skip": "dim", "warn": "yellow", "fail": "bold red"}
_FINDINGS_SHOWN = 40


def show_doctor(report: dict[str, Any]) -> None:
    rows: list[tuple[object, ...]] = []
    for check in report["checks"]:
        rows.append(
            (Styled(check["result"], _COLOURS[check["result"]]), check["name"], check["found"])
        )
        if check["fix"]:
            rows.append(("", "", Styled(f"Fix: {check['fix']}", "bold")))
    table(rows)
    if not report["ok"]:
        say("Something is wrong.", "bold red")
    elif any(check["result"] == "warn" for check in report["checks"]):
        say("Nothing fails, but see the warnings.", "bold yellow")
    else:
        say("All is well.", "bold green")


def show_audit(audit: dict[str, Any]) -> None:
    for note in audit["notes"]:
        say(note, "yellow")
    findings = sorted(audit["findings"], key=lambda finding: finding["history"])
    if findings:
        table(
            (
                Styled(f["name"], "dim" if f["history"] else "red"),
                re.sub(r"\b[0-9a-f]{64}\b", lambda m: short(m[0]), f"{f['subject']}: {f['text']}"),
                "history" if f["history"] else "",
            )
            for f in findings[:_FINDINGS_SHOWN]
        )
    if len(findings) > _FINDINGS_SHOWN:
        say(f"and {len(findings) - _FINDINGS_SHOWN} more, which --json lists")
    compared = f"{audit['accounts_compared']} of {audit['accounts']} accounts"
    zero_sum = "sum to zero" if audit["zero_sum"] else "do not sum to zero"
    say(f"Checked {audit['tasks_checked']} tasks, and {compared} against the relay.")
    say(f"Balances {zero_sum}.")
    say(*(("Clean.", "bold green") if audit["ok"] else ("Not clean.", "bold red")))


def show_probe(report: dict[str, Any]) -> None:
    if report["agent"]:
        say(f"newcomer {report['agent']}")
        table((step["step"], span(step["seconds"])) for step in report["steps"])
    if not report["ok"]:
        say(f"Not paid. {report['problem']}", "bold red")
    elif report["balance"] is None:
        say("Passed. The relay's credit endpoint gave no balance to confirm it.", "bold yellow")
    else:
        say(f"Paid: the relay's ledger reads {report['balance']}.", "bold green")
