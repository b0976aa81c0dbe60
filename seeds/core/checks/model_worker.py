"""Check the results that need the language model, in a queue that never holds up a newcomer.

The model's process starts when that queue has a task in it, and exits when it has been idle. While
the model cannot be loaded, each result is saved as unsure, so that its buyer can settle it, and its
task moves to a second queue. Both queues are on disk. Once the model loads, the tasks in the second
queue lose their unsure findings and are decided again.
"""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from typing import Any

import trio
from attrs import Factory, asdict, define

from seeds.capabilities import Assessment
from seeds.capabilities.builtin import READ_BY_THE_MODEL
from seeds.capabilities.language_model import files
from seeds.capabilities.language_model.files import ModelError
from seeds.capabilities.model import ModelNeeded
from seeds.capabilities.plugins import CheckRequest
from seeds.core.checks.process import ChildProcess, PluginError
from seeds.core.domain.ledger import Settlement, own_verdicts
from seeds.core.domain.policy import Service
from seeds.core.engine.parts import Engine
from seeds.core.logs import log
from seeds.core.relay.timing import backoff, beside
from seeds.core.store.checks import Queue
from seeds.core.store.work_items import ItemKey

IDLE_SECONDS = 60
PATIENCE_SECONDS = 60
LONGEST_RETRY_DELAY = 120

NO_MODEL = Assessment.unsure(
    "The language model that reads this answer is not available on this host."
)
UNREADABLE = Assessment.unsure("The language model could not read this answer.")

Judge = Callable[[Settlement, CheckRequest], Awaitable[Assessment]]
"""Runs the check of a task's result, in this process or in a child."""

FETCH_TIMEOUT = 3600
CHECK_TIMEOUT = 120


class ModelProcess(ChildProcess):
    """Runs the built-in checks in a child process that has the model."""

    def __init__(self, model: str | None) -> None:
        super().__init__("seeds.capabilities.language_model.host", model or "")
        self.model = model

    async def load(self) -> None:
        """Start the child, and wait until the model has been fetched and loaded."""
        files.own_folder(self.model)
        await self.start()
        if size := (await self._ask({"call": "prepare"}, FETCH_TIMEOUT))["size"]:
            name = self.model or files.DEFAULT_MODEL
            log.info("fetching the model", model=name, megabytes=round(size / 1e6))
        await self._ask({"call": "load"}, FETCH_TIMEOUT)

    async def check(self, capability: str, request: CheckRequest) -> Assessment:
        message = {"call": "check", "capability": capability, "check": asdict(request)}
        return Assessment(**await self._ask(message, CHECK_TIMEOUT))

    async def _ask(self, message: Mapping[str, object], seconds: int) -> dict[str, Any]:
        try:
            answer = await self.exchange(message, seconds)
        except PluginError as error:
            failure = f"the model's process failed, perhaps for lack of memory: {error}"
            raise ModelError(failure) from None
        if "failure" in answer:
            raise ModelError(answer["failure"])
        return answer


@define(eq=False)
class ModelWorker:
    _engine: Engine
    _take: Callable[[str, Judge], Awaitable[None]]
    """Checks a task's result with the given `Judge`, saves the finding and dequeues the task."""
    _failures: int = 0
    _failed_once: set[str] = Factory(set)

    async def run(self) -> None:
        if Service.VERIFIER not in self._engine.config.services:
            self._engine.mirror.checks.note_model_failure(None)
            while True:  # Only a verdict is worth the model's memory.
                await self._leave_to_buyers()
        while True:
            await self._engine.signals.work_available.until(self._is_needed)
            async with aclosing(ModelProcess(self._engine.config.policy.model)) as process:
                if await self._load(process):
                    await self._recheck()
                    await self._serve(process)
            if self._failures:
                with trio.move_on_after(backoff(self._failures, 2, LONGEST_RETRY_DELAY)):
                    await self._leave_to_buyers()

    def _next(self, queue: Queue = Queue.MODEL) -> str | None:
        return self._engine.mirror.checks.first_in(queue) if self._engine.loop.live else None

    def _is_needed(self) -> bool:
        """Say whether to try loading the model now.

        We try if a task needs the model, if the model's folder is bad, or if the last load failed.
        The last two need no waiting task, so that a missing folder is reported at once, and the
        record of a failure is cleared once its cause has gone.

        We never try if no capability in the settings needs the model. Any recorded failure is then
        erased.
        """
        checks, policy = self._engine.mirror.checks, self._engine.config.policy
        if READ_BY_THE_MODEL.isdisjoint(policy.capabilities):
            if checks.model_failure():
                checks.note_model_failure(None)
            return False
        try:
            files.own_folder(policy.model)
        except ModelError:
            return True
        has_failed = self._engine.loop.live and checks.model_failure()
        return bool(has_failed or self._next() or self._next(Queue.MODEL_UNAVAILABLE))

    async def _load(self, process: ModelProcess) -> bool:
        """Load the model, record any failure, and say whether it loaded.

        If loading takes long, waiting results are saved as unsure so that their buyers can decide.

        If the settings name another model while that goes on, the load is given up, and False is
        returned with no failure recorded.
        """
        checks, failure, loading = self._engine.mirror.checks, None, trio.CancelScope()

        async def lose_patience() -> None:
            await trio.sleep(0 if self._failures else PATIENCE_SECONDS)
            await self._leave_to_buyers()
            loading.cancel()

        try:
            async with beside(lose_patience):
                with loading:
                    await process.load()
        except (ModelError, PluginError) as error:
            failure = str(error)
        if loading.cancelled_caught:  # The settings name another model now.
            return False
        if failure is None:
            log.info("loaded the model")
        elif not self._failures or failure != checks.model_failure():
            log.error("cannot have the model, so buyers decide for now", error=failure)
        self._failures = self._failures + 1 if failure else 0
        checks.note_model_failure(failure)
        return failure is None

    async def _leave_to_buyers(self) -> None:
        """Save each result that awaits the model as unsure, so that its buyer can decide.

        Each such task moves to the `MODEL_UNAVAILABLE` queue, to be checked once the model loads.
        This runs until it is cancelled, or until the settings name another model.
        """
        checks, model = self._engine.mirror.checks, self._engine.config.policy.model
        while model == self._engine.config.policy.model:
            if task_id := self._next():
                task = self._engine.settlement(task_id)
                with self._engine.mirror.transaction():
                    checks.withdraw(task_id)
                    if task and task.result and checks.is_due(task.result.id):
                        checks.save(task.result.id, NO_MODEL)
                        checks.request(task, Queue.MODEL_UNAVAILABLE)
                    self._engine.loop.reconcile([ItemKey(task_id, is_task=True)])
                await trio.lowlevel.checkpoint()
            else:
                await self._engine.signals.work_available.upcoming.wait()
        self._failures = 0

    async def _recheck(self) -> None:
        """Have the results that were saved as unsure for lack of the model checked again.

        A result on which we have already published a verdict is left alone.
        """
        checks = self._engine.mirror.checks
        while task_id := checks.first_in(Queue.MODEL_UNAVAILABLE):
            task = self._engine.settlement(task_id)
            with self._engine.mirror.transaction():
                checks.withdraw(task_id)
                if task and task.result and not own_verdicts(task, self._engine.config.policy):
                    checks.discard(task.result.id)
                    self._engine.loop.reconcile([ItemKey(task_id, is_task=True)])
            await trio.lowlevel.checkpoint()

    async def _serve(self, process: ModelProcess) -> None:
        """Check results until none has come for a while, or the process must be replaced.

        If the model fails on a result, the process is closed and the task stays queued. A second
        failure on the same task saves its result as unsure.
        """

        async def judge(task: Settlement, request: CheckRequest) -> Assessment:
            try:
                return await process.check(task.thread.task.body.checked_as, request)
            except ModelError as error:
                log.error("the model failed on a result", error=str(error))
                self._engine.metrics.decision_failures.inc()
                await process.aclose()
            # The process may have been killed from outside, so only a second failure is final.
            if task.id in self._failed_once:
                return UNREADABLE
            self._failed_once.add(task.id)
            raise ModelNeeded

        while process.is_running:
            task_id = None
            with trio.move_on_after(IDLE_SECONDS):
                task_id = await self._engine.signals.work_available.until(self._next)
            if task_id is None or process.model != self._engine.config.policy.model:
                return
            await self._take(task_id, judge)
