"""The command `explain`, which says where an agent, task, result or job stands.

This module finds out what the command's argument names, and prints the answer. `seeds.app.explain`
works the answer out, for the `/explain` route too.
"""

from collections.abc import Iterator
from typing import Any

import click

from seeds.app.explain import Explanation, explain_across, explain_job
from seeds.cli import options
from seeds.cli.agents import show_agents
from seeds.cli.printing import print_csv, print_json
from seeds.cli.view import SeveralAgents, View, is_full_id, open_view
from seeds.core.domain.policy import Service
from seeds.errors import Fatal
from seeds.requester.reports import AgentRow
from seeds.settings.table import Settings
from seeds.terminal import Styled, say, table
from seeds.wording import counted, date, number, short

_GOOD = ("paid", "passed", "done")
_COLUMNS = ("subject", "reason", "created_at", "kind", "id", "author", "what")


@click.command()
@click.argument("word", metavar="ID|NAME|JOB")
@options.with_settings()
@options.as_json
@options.as_csv
def explain(settings: Settings, word: str, as_json: bool, as_csv: bool) -> None:
    """Say where an agent, task, result or job stands, and why.

    ID may be any unique prefix. Several agents of one NAME are listed, with exit status 2. A JOB's
    exact id wins over a prefix or a name.
    """
    options.at_most_one(json=as_json, csv=as_csv)
    try:
        with open_view(settings) as view:
            found = _find(view, word.strip())
    except SeveralAgents as several:
        if as_json or as_csv:
            (print_json if as_json else print_csv)(AgentRow._fields, several.agents)
        else:
            show_agents(several.agents)
        raise
    if as_csv:
        events = ((m.created_at, m.kind, m.id, m.author, m.what) for m in found.timeline)
        print_csv(_COLUMNS, [(found.id, found.reason.value, *event) for event in events])
    else:
        options.finish(found.as_json(), _show, as_json)


def _find(view: View, word: str) -> Explanation:
    """Explain the job whose id is `word`, or else the agent or event that `word` names.

    A full id means its agent or event first, and a job only if the log has neither.
    """
    requesters, verifiers = view.of(Service.REQUESTER), view.of(Service.VERIFIER)
    job = explain_job(requesters, word)
    if job and not is_full_id(word):
        return job
    some_id = view.resolve(word)
    if found := explain_across(requesters, verifiers, some_id) or job:
        return found
    wanted = "an agent with a kind 0 or kind 4, nor an event about a task that is on the log"
    raise Fatal(f"{short(some_id)} is not {wanted}")


def _show(found: dict[str, Any]) -> None:
    for note in found["notes"]:
        say(note, "yellow")
    say(f"{found['type']} {found['id']}", "bold")
    table((Styled(name, "bold"), value) for name, value in _facts(found))
    if found["timeline"]:
        say()
        rows = (
            (date(e["created_at"]), e["kind"], short(e["id"]), e["what"]) for e in found["timeline"]
        )
        table(rows, "Dated", "Kind", "Event", "What")
    if trades := found.get("trades"):
        say()
        latest = (_trade_row(found["id"], trade) for trade in trades["latest"])
        table(latest, "Paid", "Task", "Latest trades", "Amount", "Capability")


def _facts(found: dict[str, Any]) -> Iterator[tuple[str, object]]:
    if found.get("name"):
        yield "Name", found["name"]
    colour = "green" if found["reason"] in _GOOD else "yellow"
    yield "Reason", Styled(f"{found['reason']}: {found['meaning']}", colour)
    yield from (("", detail) for detail in found["details"])
    yield "Next", found["next"]
    if "place_in_line" in found:
        yield "In line", f"place {found['place_in_line']}"
        when = found["expected_at"] and f"about {date(found['expected_at'])}, if nobody moves ahead"
        yield "Expected", when or "not until the operator acts"
        if bits := found["bits_to_pass"]:
            proven = f"its kind 0 proves {found['pow_bits']} bits"
            yield "Work", f"{proven}, and {bits} would move it ahead"
    elif found["look_again_at"]:
        yield "Until", date(found["look_again_at"])
    if "balance" in found:
        yield "Balance", found["balance"]
    if trades := found.get("trades"):
        bound = "" if trades["complete"] else "at least "
        bought, sold = counted(trades["bought"], "task"), counted(trades["sold"], "task")
        yield "Bought", f"{bound}{bought}, for {counted(trades['spent'], 'credit')}"
        yield "Sold", f"{bound}{sold}, for {counted(trades['earned'], 'credit')} after fees"


def _trade_row(agent_id: str, trade: dict[str, Any]) -> tuple[str, ...]:
    buyer, seller = trade["buyer_id"], trade["seller_id"]
    what = f"bought from {short(seller)}" if buyer == agent_id else f"sold to {short(buyer)}"
    paid_at, task = date(trade["paid_at"]), short(trade["task_id"])
    return paid_at, task, what, number(trade["amount"]), trade["capability"]
