"""The command `probe`, which sends a throwaway newcomer to be paid, and times each step.

`newcomer.py` plays the newcomer.
"""

from contextlib import aclosing, closing, suppress
from typing import Any

import click
import trio

from seeds.app.identity import key_path
from seeds.capabilities.builtin import BUILT_IN
from seeds.cli import options
from seeds.cli.newcomer import Newcomer, open_watcher
from seeds.cli.orders import known_orders
from seeds.cli.view import beside_services, verified
from seeds.core.domain.orders import standing
from seeds.core.domain.policy import Service
from seeds.core.domain.reasons import AgentReason
from seeds.core.metrics import Metrics
from seeds.core.relay.client import Query, RelayClient
from seeds.core.relay.responses import RelayError
from seeds.core.store.folder import StateFolder
from seeds.core.store.key_files import read_key
from seeds.errors import SetupError
from seeds.protocol.bodies import Order
from seeds.protocol.events import Kind
from seeds.protocol.reading import read
from seeds.protocol.work import STOCK_BITS
from seeds.requester.line import Line
from seeds.settings.table import Settings
from seeds.terminal import say, table
from seeds.wording import span

_CREDIT_TIMEOUT = 5
_WITHDRAW_TIMEOUT = 3
_ORDERS = 200


@click.command()
@options.with_settings()
@options.as_json
@options.timeout("How long to wait for the payment.")
def probe(settings: Settings, as_json: bool, timeout: int) -> None:
    """Send a throwaway newcomer through the real loop.

    This spends one reward. Exit 1 if it is not paid.
    """
    options.finish(trio.run(_gather, settings, timeout), _show, as_json)


async def _gather(settings: Settings, seconds: int) -> dict[str, Any]:
    capability = next((name for name in settings.capabilities if name in BUILT_IN), None)
    if capability is None:
        raise SetupError("probe can answer only built-in capabilities, and none is configured")
    report: dict[str, Any] = {"ok": False, "agent": None, "balance": None, "steps": []}
    report["problem"] = "The relay did not answer in time."
    try:
        with trio.move_on_after(seconds):
            async with aclosing(RelayClient(settings.relay, Metrics())) as client:
                if reason := await _reason_to_wait(settings, client):
                    problem = f"No key was made, as it would only wait. {reason.meaning}"
                    report |= {"reason": reason.value, "problem": problem}
                else:
                    await _visit(client, capability, report)
    except* RelayError as errors:
        report["problem"] = f"The relay failed: {errors.exceptions[0]}"
    return report | {"paid": report["ok"], "problem": None if report["ok"] else report["problem"]}


async def _reason_to_wait(settings: Settings, client: RelayClient) -> AgentReason | None:
    """Return why a newcomer would get no task now, or None if we know of no reason.

    If no service is running in the state folder, the only reason that we can see is a pause.
    """
    view = beside_services(settings)
    if view is None:
        orders = known_orders(StateFolder(settings.state_dir))
        orders += await _orders_on_the_log(settings, client)
        return AgentReason.PAUSED if standing(orders).paused else None
    with closing(view):
        state = view.of(Service.REQUESTER)
        wait = Line(state.mirror, state.snapshot, state.now).wait_of_a_new_sign_up(STOCK_BITS)
    return wait.reason if wait else None


async def _orders_on_the_log(settings: Settings, client: RelayClient) -> list[Order]:
    issuers = {*settings.requester.former_ids, *settings.verifier.issuers}
    with suppress(SetupError):
        issuers.add(read_key(key_path(settings, Service.REQUESTER)).id)
    if not issuers:
        return []
    page = await client.page(Query([Kind.ORDER], 0, 2**53, sorted(issuers)), _ORDERS)
    bodies = (read(event).body for event in verified(page.rest) if event.agent_id in issuers)
    return [body for body in bodies if isinstance(body, Order)]


async def _visit(client: RelayClient, capability: str, report: dict[str, Any]) -> None:
    async with open_watcher(client) as watcher:
        newcomer = Newcomer(watcher, "anp2-seeds probe")
        try:
            await _earn(newcomer, capability, report)
        finally:
            # Otherwise the key would be given a task that it will never answer.
            with trio.move_on_after(_WITHDRAW_TIMEOUT, shield=True), suppress(RelayError):
                await newcomer.declare()


async def _earn(newcomer: Newcomer, capability: str, report: dict[str, Any]) -> None:
    report["agent"], last = newcomer.id, trio.current_time()

    def step(name: str, problem_from_now: str) -> None:
        nonlocal last
        now = trio.current_time()
        report["steps"].append({"step": name, "seconds": round(now - last, 4)})
        report["problem"], last = problem_from_now, now

    await newcomer.register()
    step("profile", "No task came. Is the requester running, unpaused and within its budget?")
    while not report["ok"]:  # A spoiled task is followed by another.
        await newcomer.declare(capability)
        task = await newcomer.next_task()
        step("task", "No verdict came. Is the verifier running, and does it trust the issuer?")
        try:
            output = newcomer.solve(task, capability)
        except ValueError:
            continue
        # The key withdraws before it is paid, or it would at once be offered a job, and sit on it.
        await newcomer.declare()
        last = trio.current_time()
        await newcomer.answer(task, output)
        verdict = await newcomer.hear(Kind.VERDICT, task)
        step("verdict", "The task did not pay, and no other task paid in time.")
        if verdict.get("verdict") == "passed":
            await _confirm(newcomer.watcher.client, newcomer.id, report)
            step("ledger", report["problem"])


async def _confirm(client: RelayClient, agent: str, report: dict[str, Any]) -> None:
    try:
        balance = (await client.get_json(f"agents/{agent}/credit", _CREDIT_TIMEOUT)).get("balance")
    except RelayError:
        report["ok"] = True  # That endpoint is often slow or broken, so the verdict must do.
    else:
        report["balance"] = balance if isinstance(balance, int) else 0
        report["ok"] = report["balance"] > 0


def _show(report: dict[str, Any]) -> None:
    if report["agent"]:
        say(f"newcomer {report['agent']}")
        table((step["step"], span(step["seconds"])) for step in report["steps"])
    if not report["ok"]:
        say(f"Not paid. {report['problem']}", "bold red")
    elif report["balance"] is None:
        say("Passed. The relay's credit endpoint gave no balance to confirm it.", "bold yellow")
    else:
        say(f"Paid: the relay's ledger reads {report['balance']}.", "bold green")
