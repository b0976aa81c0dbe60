"""The capabilities in use. Built-in ones run inline. Nothing ever waits on a plug-in."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from importlib.metadata import entry_points
from random import Random

import trio

from seeds.capabilities import Assessment
from seeds.capabilities.builtin import BUILT_IN
from seeds.economy.ledger import Settlement
from seeds.economy.outcomes import Service
from seeds.economy.reasons import Reason
from seeds.errors import SetupError
from seeds.monitoring.logs import log
from seeds.relay.publisher import Link
from seeds.relay.timing import Signal, backoff
from seeds.services.plugin_host import ENTRY_POINT_GROUP
from seeds.services.plugin_process import PluginError, PluginProcess
from seeds.services.reviewer import Reviewer

_INPUTS_IN_STOCK = 16


def plugins_among(names: Sequence[str]) -> list[str]:
    plugins = [name for name in names if name not in BUILT_IN]
    installed = entry_points(group=ENTRY_POINT_GROUP).names if plugins else set()
    for name in plugins:
        if name not in installed:
            known = ", ".join(sorted({*BUILT_IN, *installed}))
            raise SetupError(f"capabilities names {name!a}, which is not one of: {known}")
    return plugins


class Catalogue:
    def __init__(self, reviewer: Reviewer, link: Link, rng: Random) -> None:
        self._names = reviewer.inquiry.policy.capabilities
        self._rng = rng
        self._plugins = {n: _Plugin(n, reviewer, link) for n in plugins_among(self._names)}
        self._issues = Service.REQUESTER in reviewer.inquiry.mirror.services
        reviewer.on_unchecked = self._request_check

    def any_name(self) -> str:
        return self._rng.choice(self._names)

    def draw(self, name: str, subject: str, reason: Reason) -> Mapping[str, object] | None:
        """A new task's input. If a plug-in has none ready, the subject is held until it has."""
        plugin = self._plugins.get(name)
        return plugin.draw(subject, reason) if plugin else BUILT_IN[name].make_task(self._rng)

    def output_example(self, name: str) -> Mapping[str, object]:
        if name in BUILT_IN:
            return BUILT_IN[name].output_example
        return self._plugins[name].maker.output_example if name in self._plugins else {}

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            for plugin in self._plugins.values():
                nursery.start_soon(plugin.check_results)
                if self._issues:
                    nursery.start_soon(plugin.keep_stocked)

    def _request_check(self, task: Settlement, subject: str) -> None:
        self._plugins[task.thread.task.body.capability].request_check(task, subject)


class _Plugin:
    def __init__(self, name: str, reviewer: Reviewer, link: Link) -> None:
        self._name = name
        self._reviewer = reviewer
        self._link = link
        self.maker = PluginProcess(name)
        self._stock: deque[Mapping[str, object]] = deque()
        self._awaiting_stock: dict[str, None] = {}
        self._failures = 0
        self._demand = Signal()
        self._unchecked: tuple[dict[str, set[str]], ...] = ({}, {})
        """Issuers' tasks, then open ones, each with the cases that wait on it."""

    def draw(self, subject: str, reason: Reason) -> Mapping[str, object] | None:
        self._demand.fire()
        if self._stock:
            self._awaiting_stock.pop(subject, None)
            return self._stock.popleft()
        hold = Reason.PLUGIN_FAILED if self._failures else Reason.PLUGIN_BUSY
        self._reviewer.holds.place(subject, reason, hold, self._link.clock.now())
        self._awaiting_stock[subject] = None
        return None

    def request_check(self, task: Settlement, subject: str) -> None:
        is_open = task.thread.task.author not in self._reviewer.inquiry.policy.issuers
        self._unchecked[is_open].setdefault(task.id, set()).add(subject)
        self._demand.fire()

    async def keep_stocked(self) -> None:
        async with aclosing(self.maker):
            while True:
                while len(self._stock) >= _INPUTS_IN_STOCK:
                    await self._demand.upcoming.wait()
                try:
                    self._stock.append(await self.maker.call("make_task"))
                except PluginError as error:
                    self._report(error)
                    self._failures += 1
                    await trio.sleep(backoff(self._failures, 1, 60))
                else:
                    self._failures = 0
                    self._release_first_in_line()

    def _release_first_in_line(self) -> None:
        if subject := next(iter(self._awaiting_stock), None):
            del self._awaiting_stock[subject]
            self._reviewer.holds.release(subject)
            self._reviewer.review_case(Service.REQUESTER, subject, self._link.clock.now())
            self._link.changed.fire()

    async def check_results(self) -> None:
        async with aclosing(PluginProcess(self._name)) as checker:
            while True:
                while not any(self._unchecked):
                    await self._demand.upcoming.wait()
                queue = next(filter(None, self._unchecked))
                task_id = next(iter(queue))
                checked = await self._check(checker, task_id)
                now = self._link.clock.now()
                subjects = queue.pop(task_id)
                for subject in () if checked else subjects:
                    self._reviewer.holds.place(subject, Reason.CHECKING, Reason.PLUGIN_FAILED, now)
                self._reviewer.review_case(Service.VERIFIER, task_id, now)
                self._link.changed.fire()

    async def _check(self, checker: PluginProcess, task_id: str) -> bool:
        inquiry = self._reviewer.inquiry
        task = inquiry.settlement(task_id)
        if task is None or task.result is None or inquiry.check(task):
            return True
        try:
            answer = await checker.call(
                "check",
                task=inquiry.mirror.log.content(task.id),
                task_date=task.thread.task.created_at,
                result=inquiry.mirror.log.content(task.result.id),
                result_date=task.result.created_at,
                strictness=inquiry.policy.strictness,
            )
        except PluginError as error:
            self._report(error)
            return False
        inquiry.mirror.cases.save_plugin_check(task.result.id, Assessment(**answer))
        return True

    def _report(self, error: PluginError) -> None:
        self._link.metrics.plugin_failures.inc()
        log.error("a plug-in failed", capability=self._name, error=str(error))
