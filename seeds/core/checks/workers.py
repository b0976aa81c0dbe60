"""Run the checks that cannot be made at once: those that need a plug-in, the model or a fetch.

Each capability has a worker of its own, and so has the model, so a slow one delays no other.
A check that raises is reported and tried again with back-off. Until it succeeds, its result is
saved as unsure, so that the rules can let the buyer decide or give the newcomer another task.
"""

from contextlib import aclosing

import trio
from attrs import asdict, define

from seeds.capabilities import Assessment
from seeds.capabilities.builtin import BUILT_IN
from seeds.capabilities.model import ModelNeeded
from seeds.capabilities.plugins import CheckRequest, ProvisionalAssessment
from seeds.core.checks.model_worker import Judge, ModelWorker
from seeds.core.checks.process import PluginError, PluginProcess
from seeds.core.checks.runner import check_here, check_request, rank_of
from seeds.core.domain.ledger import Settlement
from seeds.core.domain.reasons import BlockedReason
from seeds.core.engine import retries
from seeds.core.engine.parts import Engine
from seeds.core.following.receiver import look_up
from seeds.core.logs import log
from seeds.core.metrics import Metrics
from seeds.core.relay.responses import RelayError
from seeds.core.store.checks import Queue
from seeds.core.store.work_items import ItemKey
from seeds.protocol.events import Cause

_RAISED = ProvisionalAssessment.unsure("The check broke on this result, and will be tried again.")


@define(eq=False)
class CheckWorkers:
    _engine: Engine

    async def run(self) -> None:
        started: set[str] = set()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(ModelWorker(self._engine, self._take).run)
            while True:
                for capability in sorted({*self._engine.config.policy.capabilities} - started):
                    started.add(capability)
                    nursery.start_soon(self._work, capability)
                await self._engine.signals.work_available.upcoming.wait()

    async def check_built_in(self) -> None:
        """Run the waiting checks that need no child process, for a command that reads the log."""
        for capability in BUILT_IN:
            while task_id := self._engine.mirror.checks.first_in(Queue.CAPABILITY, capability):
                await self._take(task_id, _in_this_process)

    async def _content_of(self, event_id: str) -> str:
        """Return an event's content, from the cache or else from the relay.

        Raise `RelayError` if the relay does not give the event.
        """
        if (content := self._engine.contents.get(event_id)) is not None:
            return content
        if event := await look_up(self._engine, event_id):
            return event.content
        raise RelayError(Cause.BAD_RESPONSE, f"the relay does not give event {event_id}")

    async def _work(self, capability: str) -> None:
        engine, checks = self._engine, self._engine.mirror.checks

        async def in_the_plug_in(_task: Settlement, request: CheckRequest) -> Assessment:
            return Assessment(**await process.call("check", check=asdict(request)))

        judge = _in_this_process if capability in BUILT_IN else in_the_plug_in
        async with aclosing(PluginProcess(capability)) as process:
            while True:
                if task_id := engine.loop.live and checks.first_in(Queue.CAPABILITY, capability):
                    await self._take(task_id, judge)
                else:
                    await engine.signals.work_available.upcoming.wait()

    async def _take(self, task_id: str, judge: Judge) -> None:
        """Check a task's result, take the task out of its queue, and have it decided again.

        A check that breaks is given a time for a retry. One that turns out to need the model
        leaves the task in the model's queue, and undecided.
        """
        await trio.lowlevel.checkpoint()
        key, subject = ItemKey(task_id, is_task=True), retries.check_subject(task_id)
        blocked: BlockedReason | None = BlockedReason.DECISION_FAILED
        with self._engine.isolation.catching(key):
            try:
                blocked = await self._check(task_id, judge)
            except ModelNeeded:
                self._engine.signals.work_available.fire()
                return
        if blocked:
            self._engine.retries.place(subject, BlockedReason.CHECKING, blocked)
        else:
            self._engine.retries.release(subject)
        with self._engine.mirror.transaction():
            self._engine.mirror.checks.withdraw(task_id)
            self._engine.loop.reconcile([key])

    async def _check(self, task_id: str, judge: Judge) -> BlockedReason | None:
        """Check the task's earliest result, and save the finding.

        Return the reason why the check must be tried again, or None if it need not be.

        If the check needs the model, move the task to the model's queue and raise `ModelNeeded`.
        Any other error of the check is saved as a provisional unsure finding. Nothing is saved if
        the policy changes while the check runs.
        """
        policy, checks = self._engine.config.policy, self._engine.mirror.checks
        task = self._engine.settlement(task_id)
        if task is None or task.result is None or not checks.is_due(task.result.id):
            return None
        try:
            asked, answered = [await self._content_of(i) for i in (task.id, task.result.id)]
        except RelayError as error:
            log.warning("cannot fetch what a check needs", task=task_id, error=str(error))
            return BlockedReason.FETCHING
        capability, blocked = task.thread.task.body.checked_as, None
        try:
            assessment = await judge(task, check_request(task, asked, answered, policy))
        except ModelNeeded:
            checks.withdraw(task_id)  # After a crash here, the next start asks for the check again.
            checks.request(task, Queue.MODEL, rank_of(task, self._engine.mirror, policy))
            raise
        except PluginError as error:
            report_failure(capability, error, self._engine.metrics)
            assessment, blocked = _RAISED, BlockedReason.PLUGIN_FAILED
        except Exception as error:
            self._engine.isolation.report(task_id, error)
            assessment, blocked = _RAISED, BlockedReason.DECISION_FAILED
        # If a reload has changed the policy meanwhile, the finding may no longer hold.
        if policy is self._engine.config.policy:
            checks.save(task.result.id, assessment)
        return blocked


async def _in_this_process(task: Settlement, request: CheckRequest) -> Assessment:
    return check_here(task, request)


def report_failure(capability: str, error: PluginError, metrics: Metrics) -> None:
    metrics.plugin_failures.inc()
    log.error("a plug-in failed", capability=capability, error=str(error))
