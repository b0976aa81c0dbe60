"""Start the model's process, and send it checks."""

from attrs import asdict

from seeds.capabilities import Assessment
from seeds.checks.model import files
from seeds.checks.process import ChildProcess, PluginError
from seeds.checks.request import CheckRequest

FETCH_TIMEOUT = 3600
CHECK_TIMEOUT = 120


class ModelProcess(ChildProcess):
    def __init__(self, model: str | None) -> None:
        super().__init__("seeds.checks.model.host", model or "")
        self.model = model

    async def load(self) -> None:
        """Start the process and wait until it has fetched and loaded the model."""
        files.own_folder(self.model)
        try:
            await self.start()
            failure = (await self.exchange({"call": "describe"}, FETCH_TIMEOUT)).get("failure")
        except PluginError as error:
            failure = f"the model's process failed, perhaps for lack of memory: {error}"
        if failure:
            await self.aclose()
            raise files.ModelError(failure)

    async def check(self, capability: str, request: CheckRequest) -> Assessment:
        message = {"call": "check", "capability": capability, "check": asdict(request)}
        try:
            return Assessment(**await self.exchange(message, CHECK_TIMEOUT))
        except PluginError as error:
            raise files.ModelError(str(error)) from None
