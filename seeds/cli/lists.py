"""Rows as a table, as JSON or as CSV. A stranger's name stays text in each."""

import csv
import json
import sys
import time
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from seeds.errors import printable
from seeds.queries.lists import AgentRow, PaymentRow
from seeds.queries.wording import amount, short
from seeds.terminal import say

_DATES = {"first_seen", "paid_at", "created_at", "seen_at"}
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def print_json(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A row a line, which a pager can read and the fast encoder can write."""
    encode = json.JSONEncoder().encode
    lines = ",\n".join(encode(dict(zip(columns, row, strict=True))) for row in rows)
    sys.stdout.write(f"[\n{lines}\n]\n" if lines else "[]\n")


def print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    formats = [_iso if column in _DATES else _cell for column in columns]
    lines = [[form(value) for form, value in zip(formats, row, strict=True)] for row in rows]
    csv.writer(sys.stdout, lineterminator="\n").writerows([columns, *lines])


def print_ids(agents: Iterable[AgentRow]) -> None:
    sys.stdout.write("".join(f"{agent.id}\n" for agent in agents))


def show_agents(agents: Sequence[AgentRow]) -> None:
    width = max(map(len, chain(["Reason"], (agent.reason for agent in agents))))
    say(f"{'Agent':<12}  {'First seen':<20}  {'Reason':<{width}}  Bits  Name", "bold")
    _print(
        f"{short(a.id)}  {_iso(a.first_seen)}  {a.reason:<{width}}  {a.pow_bits:>4}  "
        f"{printable(a.name)}"
        for a in agents
    )
    say(f"{len(agents):,} agent{'s' * (len(agents) != 1)}", "dim")


def show_payments(payments: Sequence[PaymentRow]) -> None:
    say(f"{'Paid':<20}  {'Task':<12}  {'Type':<9}  {'Agent':<12}  Amount  Returned  Name", "bold")
    _print(
        f"{_iso(p.paid_at)}  {short(p.task_id)}  {p.type:<9}  {short(p.agent_id)}  "
        f"{amount(p.amount):>6}  {'yes' if p.returned else 'no':<8}  {printable(p.name)}"
        for p in payments
    )
    agents = {payment.agent_id for payment in payments}
    returned = {payment.agent_id for payment in payments if payment.returned}
    received, fees = (amount(sum(getattr(p, part) for p in payments)) for part in ("amount", "fee"))
    say(
        f"Total: {received} credits and {fees} in fees. Payments: {len(payments):,}. "
        f"Agents: {len(agents):,}, of whom {len(returned):,} returned.",
        "bold",
    )


def _print(lines: Iterable[str]) -> None:
    sys.stdout.write("".join(f"{line}\n" for line in lines))


def _iso(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(seconds, 0), 2**35)))


def _cell(value: object) -> object:
    if type(value) is str:
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
    return ("false", "true")[value] if type(value) is bool else value
