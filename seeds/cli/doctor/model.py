"""Report whether the Verifier can have its language model, without fetching or loading it."""

from collections.abc import Iterator
from contextlib import closing, suppress

from seeds.capabilities.builtin import READ_BY_THE_MODEL
from seeds.capabilities.language_model import files
from seeds.cli.doctor.check import Check
from seeds.cli.view import beside_services
from seeds.core.domain.outcomes import Service
from seeds.errors import Fatal
from seeds.settings import Settings

_FIX = (
    "Run model as the services' user, or set verifier.model to a folder that holds it. "
    "Until then, buyers judge their own translations."
)


def checks(settings: Settings) -> Iterator[Check]:
    if READ_BY_THE_MODEL.isdisjoint(settings.capabilities):
        return
    try:
        folder, failure = files.find(settings.verifier.model), None
    except files.ModelError as error:
        folder, failure = None, str(error)
    if failure := _failure_of_verifier(settings) or failure:
        yield Check("model", "warn", failure, _FIX)
    elif folder:
        yield Check("model", "ok", str(folder))
    else:
        yield Check("model", "skip", "not in this user's cache; it is fetched when first needed")


def _failure_of_verifier(settings: Settings) -> str | None:
    with suppress(Fatal):  # The check of the state folder reports that.
        if view := beside_services(settings):
            with closing(view):
                return view.of(Service.VERIFIER).mirror.checks.model_failure()
    return None
