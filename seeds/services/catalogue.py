"""The inputs of new tasks. Built-in ones are made on the spot, and a plug-in's are made ahead."""

from collections import deque
from collections.abc import Mapping
from contextlib import aclosing
from random import Random

import trio
from attrs import define, field

from seeds.capabilities.builtin import BUILT_IN, everyday_task
from seeds.economy.reasons import Hold
from seeds.economy.snapshot import Errand, Purpose
from seeds.monitoring.metrics import Metrics
from seeds.plugins.process import PluginError, PluginProcess
from seeds.relay.timing import Signal, backoff
from seeds.services.checker import report_failure
from seeds.services.holds import Holds
from seeds.services.intake import Intake
from seeds.store.cases import Key

_INPUTS_IN_STOCK = 16


@define(eq=False)
class _Shelf:
    maker: PluginProcess
    stock: deque[Mapping[str, object]] = field(factory=deque)
    awaited_by: dict[str, None] = field(factory=dict)
    failures: int = 0
    demand: Signal = field(factory=Signal)


@define(eq=False)
class Catalogue:
    _intake: Intake
    _holds: Holds
    _chores: Signal
    _metrics: Metrics
    _rng: Random
    _shelves: dict[str, _Shelf] = field(init=False, factory=dict)

    def any_name(self) -> str:
        return self._rng.choice(self._intake.policy.capabilities)

    def draw(self, purpose: Purpose) -> Mapping[str, object] | None:
        """A new task's input. If a plug-in has none ready, the subject is held until it has."""
        name, subject = purpose.capability, purpose.subject
        if name in BUILT_IN and purpose.errand is Errand.KEEPALIVE:
            return everyday_task(name, self._rng)  # whoever is about may know no more than that
        if name in BUILT_IN:
            return BUILT_IN[name].make_task(self._rng)
        shelf = self._shelf(name)
        shelf.demand.fire()
        if shelf.stock:
            shelf.awaited_by.pop(subject, None)
            return shelf.stock.popleft()
        hold = Hold.PLUGIN_FAILED if shelf.failures else Hold.PLUGIN_BUSY
        self._holds.place(subject, purpose.reason, hold)
        shelf.awaited_by[subject] = None
        return None

    def output_example(self, name: str) -> Mapping[str, object]:
        if name in BUILT_IN:
            return BUILT_IN[name].output_example
        return self._shelves[name].maker.output_example if name in self._shelves else {}

    async def run(self) -> None:
        started = set(BUILT_IN)
        async with trio.open_nursery() as nursery:
            while True:
                chores = self._chores.upcoming
                for name in self._intake.policy.capabilities:
                    if name not in started:
                        started.add(name)
                        nursery.start_soon(self._keep_stocked, name)
                await chores.wait()

    def _shelf(self, name: str) -> _Shelf:
        if name not in self._shelves:
            self._shelves[name] = _Shelf(PluginProcess(name))
        return self._shelves[name]

    async def _keep_stocked(self, name: str) -> None:
        shelf = self._shelf(name)
        async with aclosing(shelf.maker):
            while True:
                while len(shelf.stock) >= _INPUTS_IN_STOCK:
                    await shelf.demand.upcoming.wait()
                while name not in self._intake.policy.capabilities:
                    await self._chores.upcoming.wait()
                try:
                    shelf.stock.append(await shelf.maker.call("make_task"))
                except PluginError as error:
                    report_failure(name, error, self._metrics)
                    shelf.failures += 1
                    await trio.sleep(backoff(shelf.failures, 1, 60))
                    continue
                shelf.failures = 0
                if subject := next(iter(shelf.awaited_by), None):
                    del shelf.awaited_by[subject]
                    self._holds.release(subject)
                    self._intake.reconcile([Key(subject)])
