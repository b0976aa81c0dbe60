"""The checks that cannot be made at once: a plug-in's, or one whose content must be fetched.

Each capability has a worker of its own, so a plug-in that hangs delays no other.
"""

from contextlib import aclosing

import trio
from attrs import define

from seeds.capabilities import Assessment
from seeds.capabilities.builtin import BUILT_IN
from seeds.economy.assessing import assess
from seeds.economy.judging import is_issuers
from seeds.economy.ledger import Settlement
from seeds.economy.policy import Policy
from seeds.economy.reasons import Hold
from seeds.monitoring.logs import log
from seeds.monitoring.metrics import Metrics
from seeds.plugins.process import PluginError, PluginProcess
from seeds.protocol.requests import Cause
from seeds.queries.facts import Facts
from seeds.relay.answers import RelayError
from seeds.relay.client import RelayClient
from seeds.relay.receiver import Receiver
from seeds.relay.timing import Signal
from seeds.services import holds
from seeds.services.intake import Intake
from seeds.store.cases import Key
from seeds.store.contents import Contents
from seeds.store.mirror import Mirror


@define(eq=False)
class Checker:
    _mirror: Mirror
    _contents: Contents
    _intake: Intake
    _holds: holds.Holds
    _client: RelayClient
    _receiver: Receiver
    _chores: Signal
    _metrics: Metrics

    async def run(self) -> None:
        started: set[str] = set()
        async with trio.open_nursery() as nursery:
            while True:
                chores = self._chores.upcoming
                for capability in self._intake.policy.capabilities:
                    if capability not in started:
                        started.add(capability)
                        nursery.start_soon(self._work, capability)
                await chores.wait()

    async def check_built_in(self) -> None:
        """All that is waiting, for a command that follows the log itself."""
        for capability in BUILT_IN:
            while task_id := self._mirror.checks.first_requested(capability):
                await self._take(task_id, plugin=None)

    async def content_of(self, event_id: str) -> str:
        content = self._contents.get(event_id)
        if content is None:
            event = self._receiver.looked_up(event_id, await self._client.event(event_id))
            if event is None:
                raise RelayError(Cause.BAD_RESPONSE, f"the relay does not give event {event_id}")
            content = event.content
        return content

    async def _work(self, capability: str) -> None:
        async with aclosing(PluginProcess(capability)) as process:
            while True:
                chores = self._chores.upcoming
                task_id = self._intake.live and self._mirror.checks.first_requested(capability)
                if task_id:
                    await self._take(task_id, None if capability in BUILT_IN else process)
                else:
                    await chores.wait()

    async def _take(self, task_id: str, plugin: PluginProcess | None) -> None:
        await trio.lowlevel.checkpoint()
        policy, checks, hold = self._intake.policy, self._mirror.checks, holds.of_check(task_id)
        task = Facts(self._mirror).settlement(task_id, policy)
        try:
            if task and task.result and not checks.of(task.result.id):
                assessment = await self._assess(task, policy, plugin)
                if policy is self._intake.policy:  # or else a reload has changed the check
                    checks.save(task.result.id, assessment)
                    self._holds.release(hold)
        except PluginError as error:
            assert task is not None
            report_failure(task.thread.task.body.capability, error, self._metrics)
            self._holds.place(hold, Hold.CHECKING, Hold.PLUGIN_FAILED)
        except RelayError as error:
            log.warning("cannot fetch what a check needs", task=task_id, error=str(error))
            self._holds.place(hold, Hold.CHECKING, Hold.FETCHING)
        with self._mirror.transaction():
            checks.withdraw(task_id)
            self._intake.reconcile([Key(task_id, is_task=True)])

    async def _assess(
        self, task: Settlement, policy: Policy, plugin: PluginProcess | None
    ) -> Assessment:
        assert task.result is not None
        asked, answered = await self.content_of(task.id), await self.content_of(task.result.id)
        if plugin is None:
            return assess(task, asked, answered, policy)
        answer = await plugin.call(
            "check",
            task=asked,
            task_date=task.thread.task.created_at,
            bought=not is_issuers(task, policy),
            result=answered,
            result_date=task.result.created_at,
            strictness=policy.strictness,
        )
        return Assessment(**answer)


def report_failure(capability: str, error: PluginError, metrics: Metrics) -> None:
    metrics.plugin_failures.inc()
    log.error("a plug-in failed", capability=capability, error=str(error))
