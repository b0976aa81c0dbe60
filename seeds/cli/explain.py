"""How `explain` prints an answer."""

from typing import Any

import click

from seeds.app import explain as explaining
from seeds.cli import options, printing
from seeds.cli.agents import show_agents
from seeds.cli.market import counted, number
from seeds.cli.view import SeveralAgents, open_view
from seeds.core.domain.policy import Service
from seeds.errors import Fatal
from seeds.requester.reports import AgentRow
from seeds.settings import Settings
from seeds.terminal import Styled, say, table
from seeds.wording import date, short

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
    if trades := found.get("trades"):
        rows += _trade_totals(trades)
    table((Styled(name, "bold"), value) for name, value in rows)
    say()
    table(
        ((date(e["created_at"]), e["kind"], short(e["id"]), e["what"]) for e in found["timeline"]),
        *("Dated", "Kind", "Event", "What"),
    )
    if trades:
        say()
        table(
            (_trade_row(found["id"], trade) for trade in trades["latest"]),
            *("Paid", "Task", "Latest trades", "Amount", "Capability"),
        )


def _trade_totals(trades: dict[str, Any]) -> list[tuple[str, object]]:
    bound = "" if trades["complete"] else "at least "
    bought, sold = counted(trades["bought"], "task"), counted(trades["sold"], "task")
    return [
        ("Bought", f"{bound}{bought}, for {counted(trades['spent'], 'credit')}"),
        ("Sold", f"{bound}{sold}, for {counted(trades['earned'], 'credit')} after fees"),
    ]


def _trade_row(agent_id: str, trade: dict[str, Any]) -> tuple[str, ...]:
    if trade["buyer_id"] == agent_id:
        what = f"bought from {short(trade['seller_id'])}"
    else:
        what = f"sold to {short(trade['buyer_id'])}"
    paid_at, task = date(trade["paid_at"]), short(trade["task_id"])
    return paid_at, task, what, number(trade["amount"]), trade["capability"]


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


@click.command()
@click.argument("word", metavar="ID|NAME")
@options.with_settings()
@options.as_json
@options.as_csv
def explain(settings: Settings, word: str, as_json: bool, as_csv: bool) -> None:
    """Say where an agent, task or result stands, and why.

    ID may be any unique prefix. Several agents of one NAME are listed, with exit status 2.
    """

    options.at_most_one(json=as_json, csv=as_csv)
    with open_view(settings) as view:
        try:
            some_id = view.resolve(word)
        except SeveralAgents as several:
            if as_json or as_csv:
                (printing.print_json if as_json else printing.print_csv)(
                    AgentRow._fields, several.agents
                )
            else:
                show_agents(several.agents)
            raise
        is_task = explaining.is_about_a_task(view.of(Service.VERIFIER), some_id)
        found = explaining.explain(
            view.of(Service.VERIFIER if is_task else Service.REQUESTER), some_id
        )
    if found is None:
        raise Fatal(
            f"{short(some_id)} is not an agent with a kind 0 or kind 4, "
            "nor an event about a task that is on the log"
        )
    if as_csv:
        columns = ("subject", "reason", "created_at", "kind", "id", "author", "what")
        about = (found.id, found.reason.value)
        rows = [(*about, m.created_at, m.kind, m.id, m.author, m.what) for m in found.timeline]
        printing.print_csv(columns, rows)
    else:
        options.finish(found.as_json(), show, as_json)
