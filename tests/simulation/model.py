"""A stand-in for the language model's process. It knows three answers to one French sentence."""

from seeds.capabilities import Assessment
from seeds.capabilities.language_model.files import ModelError
from seeds.protocol.reading import result_output

FRENCH = "Le comité reprendra ses travaux après les élections"
ANSWERS = {
    "fluent": "The committee will resume its work after the elections",
    "unrelated": "Our garden has never had so many apples in it",
    "unknown": "The committee may stop its work before the elections",
}
"""Gives the text for each quality. The model passes the first, fails the second and is unsure."""
_FINDINGS = {
    ANSWERS["fluent"]: Assessment(True, 0.9, ("It says the same.",), by_model=True),
    ANSWERS["unrelated"]: Assessment(False, 0.0, ("It is about something else.",), by_model=True),
}


class FakeModel:
    def __init__(self, world, name):
        self._world, self.model, self.is_running = world, name, False

    async def load(self):
        if self._world.terms.model_outages:
            raise ModelError("it cannot be fetched")
        self.is_running = True

    async def check(self, _capability, request):
        self._world.seen["model check"] += 1
        text = result_output(request.result_content)["text"]
        return _FINDINGS.get(text, Assessment.unsure("It may not say the same."))

    async def aclose(self):
        self.is_running = False
