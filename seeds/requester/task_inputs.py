"""Supplies the input of each new task.

A built-in capability makes one when it is needed. A plug-in's inputs are made in advance.
"""

from collections import deque
from collections.abc import Mapping
from contextlib import aclosing
from random import Random

import trio
from attrs import define, field

from seeds.capabilities.builtin import BUILT_IN, everyday_task, keepalive_capabilities
from seeds.core.checks.process import PluginError, PluginProcess
from seeds.core.checks.workers import report_failure
from seeds.core.domain.decisions import EventType, PendingEvent
from seeds.core.domain.reasons import BlockedReason
from seeds.core.engine.parts import Engine
from seeds.core.relay.timing import Signal, backoff
from seeds.core.store.work_items import ItemKey
from seeds.protocol.bodies import base_capability

_INPUTS_IN_STOCK = 16


@define(eq=False)
class _PluginInputs:
    maker: PluginProcess
    ready: deque[Mapping[str, object]] = field(factory=deque)
    awaited_by: dict[str, None] = field(factory=dict)
    failures: int = 0
    demand: Signal = field(factory=Signal)


@define(eq=False)
class TaskInputPool:
    _engine: Engine
    _rng: Random
    _stocks: dict[str, _PluginInputs] = field(init=False, factory=dict)

    def keepalive_name(self) -> str:
        return self._rng.choice(keepalive_capabilities(self._engine.config.policy.capabilities))

    def draw(self, pending: PendingEvent) -> Mapping[str, object] | None:
        """Return a new task's input, or None if a plug-in has none ready yet.

        The agent is then decided again when the plug-in has made one.
        """
        name, subject = base_capability(pending.capability), pending.subject
        if name in BUILT_IN and pending.event_type is EventType.KEEPALIVE:
            # The bots that answer keep-alive tasks may know only a few everyday phrases.
            return everyday_task(name, self._rng)
        if name in BUILT_IN:
            return BUILT_IN[name].make_task(self._rng)
        stock = self._stock_of(name)
        stock.demand.fire()
        if stock.ready:
            stock.awaited_by.pop(subject, None)
            return stock.ready.popleft()
        blocked = BlockedReason.PLUGIN_FAILED if stock.failures else BlockedReason.PLUGIN_BUSY
        self._engine.retries.place(subject, pending.reason, blocked)
        stock.awaited_by[subject] = None
        return None

    def output_example(self, name: str) -> Mapping[str, object]:
        name = base_capability(name)
        if name in BUILT_IN:
            return BUILT_IN[name].output_example
        return self._stocks[name].maker.output_example if name in self._stocks else {}

    async def run(self) -> None:
        started = set(BUILT_IN)
        async with trio.open_nursery() as nursery:
            while True:
                work_available = self._engine.signals.work_available.upcoming
                for name in self._engine.config.policy.capabilities:
                    if name not in started:
                        started.add(name)
                        nursery.start_soon(self._keep_stocked, name)
                await work_available.wait()

    def _stock_of(self, name: str) -> _PluginInputs:
        if name not in self._stocks:
            self._stocks[name] = _PluginInputs(PluginProcess(name))
        return self._stocks[name]

    async def _keep_stocked(self, name: str) -> None:
        stock = self._stock_of(name)
        async with aclosing(stock.maker):
            while True:
                while len(stock.ready) >= _INPUTS_IN_STOCK:
                    await stock.demand.upcoming.wait()
                while name not in self._engine.config.policy.capabilities:
                    await self._engine.signals.work_available.upcoming.wait()
                try:
                    stock.ready.append(await stock.maker.call("make_task"))
                except PluginError as error:
                    report_failure(name, error, self._engine.metrics)
                    stock.failures += 1
                    await trio.sleep(backoff(stock.failures, 1, 60))
                    continue
                stock.failures = 0
                if subject := next(iter(stock.awaited_by), None):
                    del stock.awaited_by[subject]
                    self._engine.retries.release(subject)
                    self._engine.loop.reconcile([ItemKey(subject)])
