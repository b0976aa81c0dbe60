"""`probe`: one throwaway newcomer through the real loop, with the time that each step took."""

from contextlib import aclosing
from typing import Any

import trio

from seeds.capabilities.builtin import BUILT_IN
from seeds.cli.newcomer import Lookout, Newcomer, open_lookout
from seeds.cli.terminal import say, span, table
from seeds.errors import SetupError
from seeds.monitoring.metrics import Metrics
from seeds.protocol.events import Kind
from seeds.relay.client import RelayClient, RelayError
from seeds.settings import Settings

_CREDIT_TIMEOUT = 5


async def gather(settings: Settings, seconds: int) -> dict[str, Any]:
    capability = next((name for name in settings.capabilities if name in BUILT_IN), None)
    if capability is None:
        raise SetupError("probe can answer only built-in capabilities, and none is configured")
    report: dict[str, Any] = {"ok": False, "agent": None, "balance": None, "steps": []}
    report["problem"] = "The relay did not answer in time."
    try:
        with trio.move_on_after(seconds):
            client = RelayClient(settings.relay, Metrics())
            async with aclosing(client), open_lookout(client) as lookout:
                await _earn(lookout, capability, report)
    except* RelayError as errors:
        report["problem"] = f"The relay failed: {errors.exceptions[0]}"
    return report | {"paid": report["ok"], "problem": None if report["ok"] else report["problem"]}


async def _earn(lookout: Lookout, capability: str, report: dict[str, Any]) -> None:
    newcomer = Newcomer(lookout, "anp2-seeds probe")
    report["agent"], last = newcomer.id, trio.current_time()

    def step(name: str, problem_from_now: str) -> None:
        nonlocal last
        now = trio.current_time()
        report["steps"].append({"step": name, "seconds": round(now - last, 4)})
        report["problem"], last = problem_from_now, now

    await newcomer.register()
    step("profile", report["problem"])
    await newcomer.declare(capability)
    report["problem"] = "No task came. Is the requester running, unpaused and within its budget?"
    while not report["ok"]:  # a spoiled task is followed by another
        task = await newcomer.next_task()
        step("task", "No verdict came. Is the verifier running, and does it trust the issuer?")
        try:
            await newcomer.answer(task, newcomer.solve(task, capability))
        except ValueError:
            continue
        verdict = await newcomer.hear(Kind.VERDICT, task)
        step("verdict", "The task did not pay, and no other task paid in time.")
        if verdict.get("verdict") == "passed":
            await _confirm(lookout.client, newcomer.id, report)
            step("ledger", report["problem"])


async def _confirm(client: RelayClient, agent: str, report: dict[str, Any]) -> None:
    try:
        balance = (await client.get_json(f"agents/{agent}/credit", _CREDIT_TIMEOUT)).get("balance")
    except RelayError:
        report["ok"] = True  # that endpoint is often too slow or broken, so the verdict must do
    else:
        report["balance"] = balance if isinstance(balance, int) else 0
        report["ok"] = report["balance"] > 0


def show(report: dict[str, Any]) -> None:
    if report["agent"]:
        say(f"newcomer {report['agent']}")
        table((step["step"], span(step["seconds"])) for step in report["steps"])
    if not report["ok"]:
        say(f"Not paid. {report['problem']}", "bold red")
    elif report["balance"] is None:
        say("Passed. The relay's credit endpoint gave no balance to confirm it.", "bold yellow")
    else:
        say(f"Paid: the relay's ledger reads {report['balance']}.", "bold green")
