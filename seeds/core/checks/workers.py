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
from seeds.core.engine.config import LiveConfig
from seeds.core.engine.loop import ReconcileLoop
from seeds.core.engine.retries import FaultIsolation
from seeds.core.engine.settlements import Settlements
from seeds.core.logs import described, log
from seeds.core.metrics import Metrics
from seeds.core.relay.client import RelayClient
from seeds.core.relay.receiver import Receiver
from seeds.core.relay.responses import RelayError
from seeds.core.relay.timing import Signal
from seeds.core.store.checks import Contents, Queue
from seeds.core.store.mirror import Mirror
from seeds.core.store.work_items import ItemKey
from seeds.protocol.events import Cause

_CHECK_RAISED = ProvisionalAssessment.unsure(
    "The check broke on this result, and will be tried again."
)


@define(eq=False)
class CheckWorkers:
    _mirror: Mirror
    _contents: Contents
    _loop: ReconcileLoop
    _config: LiveConfig
    _isolation: FaultIsolation
    _retries: retries.RetryBackoff
    _client: RelayClient
    _receiver: Receiver
    _work_available: Signal
    _metrics: Metrics

    async def run(self) -> None:
        started: set[str] = set()
        model = ModelWorker(
            self._mirror, self._loop, self._config, self._work_available, self._metrics, self._take
        )
        async with trio.open_nursery() as nursery:
            nursery.start_soon(model.run)
            while True:
                work_available = self._work_available.upcoming
                for capability in self._config.policy.capabilities:
                    if capability not in started:
                        started.add(capability)
                        nursery.start_soon(self._work, capability)
                await work_available.wait()

    async def check_built_in(self) -> None:
        """Run the waiting checks that need no child process, for a command that reads the log."""
        for capability in BUILT_IN:
            while task_id := self._mirror.checks.first_in(Queue.CAPABILITY, capability):
                await self._take(task_id, _in_this_process)

    async def content_of(self, event_id: str) -> str:
        """Return an event's content, from the cache or else from the relay."""
        content = self._contents.get(event_id)
        if content is None:
            event = self._receiver.looked_up(event_id, await self._client.event(event_id))
            if event is None:
                raise RelayError(Cause.BAD_RESPONSE, f"the relay does not give event {event_id}")
            content = event.content
        return content

    async def _work(self, capability: str) -> None:
        async with aclosing(PluginProcess(capability)) as process:

            async def in_the_plug_in(_task: Settlement, request: CheckRequest) -> Assessment:
                return Assessment(**await process.call("check", check=asdict(request)))

            judge = _in_this_process if capability in BUILT_IN else in_the_plug_in
            while True:
                work_available = self._work_available.upcoming
                task_id = self._loop.live and self._mirror.checks.first_in(
                    Queue.CAPABILITY, capability
                )
                if task_id:
                    await self._take(task_id, judge)
                else:
                    await work_available.wait()

    async def _take(self, task_id: str, judge: Judge) -> None:
        """Check a task's result, take the task out of its line, and have it decided again."""
        await trio.lowlevel.checkpoint()
        key, subject = ItemKey(task_id, is_task=True), retries.check_subject(task_id)
        blocked: BlockedReason | None = BlockedReason.DECISION_FAILED
        with self._isolation.catching(key):
            try:
                blocked = await self._check(task_id, judge)
            except ModelNeeded:
                self._work_available.fire()
                return
        if blocked:
            self._retries.place(subject, BlockedReason.CHECKING, blocked)
        else:
            self._retries.release(subject)
        with self._mirror.transaction():
            self._mirror.checks.withdraw(task_id)
            self._loop.reconcile([key])

    async def _check(self, task_id: str, judge: Judge) -> BlockedReason | None:
        """Check the task's earliest result and save the finding, or return why that failed."""
        policy, checks = self._config.policy, self._mirror.checks
        task = Settlements(self._mirror).settlement(task_id, policy)
        if task is None or task.result is None or not checks.is_due(task.result.id):
            return None
        try:
            asked, answered = await self.content_of(task.id), await self.content_of(task.result.id)
        except RelayError as error:
            log.warning("cannot fetch what a check needs", task=task_id, error=str(error))
            return BlockedReason.FETCHING
        capability, blocked = task.thread.task.body.checked_as, None
        try:
            assessment = await judge(task, check_request(task, asked, answered, policy))
        except ModelNeeded:
            with self._mirror.transaction():
                checks.withdraw(task_id)
                checks.request(task, Queue.MODEL, rank_of(task, self._mirror, policy))
            raise
        except PluginError as error:
            report_failure(capability, error, self._metrics)
            assessment, blocked = _CHECK_RAISED, BlockedReason.PLUGIN_FAILED
        except Exception as error:
            log.error("a decision failed, and will be tried again", key=task_id, **described(error))
            self._metrics.decision_failures.inc()
            assessment, blocked = _CHECK_RAISED, BlockedReason.DECISION_FAILED
        if policy is self._config.policy:  # Otherwise a reload has changed the check meanwhile.
            checks.save(task.result.id, assessment)
        return blocked


async def _in_this_process(task: Settlement, request: CheckRequest) -> Assessment:
    return check_here(task, request)


def report_failure(capability: str, error: PluginError, metrics: Metrics) -> None:
    metrics.plugin_failures.inc()
    log.error("a plug-in failed", capability=capability, error=str(error))
