"""How `explain` prints an answer."""

from typing import Any

from seeds.domain.wording import date, short
from seeds.terminal import Styled, say, table

_GOOD = ("paid", "passed")


def show(found: dict[str, Any]) -> None:
    for note in found["notes"]:
        say(note, "yellow")
    say(f"{found['type']} {found['id']}", "bold")
    colour = "green" if found["reason"] in _GOOD else "yellow"
    rows: list[tuple[str, object]] = [("Name", found["name"])] if found.get("name") else []
    rows.append(("Reason", Styled(f"{found['reason']}: {found['meaning']}", colour)))
    rows += [("", detail) for detail in found["details"]]
    rows.append(("Next", found["next"]))
    if "place_in_line" in found:
        rows += _queue_estimate(found)
    elif found["look_again_at"]:
        rows.append(("Until", date(found["look_again_at"])))
    if "balance" in found:
        rows.append(("Balance", found["balance"]))
    table((Styled(name, "bold"), value) for name, value in rows)
    say()
    table(
        ((date(e["created_at"]), e["kind"], short(e["id"]), e["what"]) for e in found["timeline"]),
        *("Dated", "Kind", "Event", "What"),
    )


def _queue_estimate(found: dict[str, Any]) -> list[tuple[str, object]]:
    expected, bits = found["expected_at"], found["bits_to_pass"]
    when = (
        f"about {date(expected)}, if nobody moves ahead"
        if expected
        else "not until the operator acts"
    )
    rows: list[tuple[str, object]] = [
        ("In line", f"place {found['place_in_line']}"),
        ("Expected", when),
    ]
    if bits:
        advice = f"its kind 0 proves {found['pow_bits']} bits, and {bits} would move it ahead"
        rows.append(("Work", advice))
    return rows
