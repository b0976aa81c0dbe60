"""Define the command that fetches the language model ahead of need."""

from typing import Any

import click

from seeds.capabilities.language_model import files, host
from seeds.cli import options
from seeds.settings.table import Settings
from seeds.terminal import note, say


@click.command()
@options.with_settings()
@options.as_json
def model(settings: Settings, as_json: bool) -> None:
    """Fetch the model that reads translations, and try it.

    The Verifier does this itself when a result first needs the model. A damaged download is
    fetched again. Run it as the services' user, with their HF_HOME.
    """
    name = settings.verifier.model
    if (found := files.find(name)) is None:
        note(f"Fetching {name or files.DEFAULT_MODEL}")
    folder = found or files.fetch(name)
    try:
        host.load(folder)
    except files.ModelError as error:
        if found is None or files.own_folder(name):
            raise
        note(f"Fetching it again: {error}")
        folder = files.fetch(name, again=True)
        host.load(folder)
    report = {
        "ok": True,
        "model": name or files.DEFAULT_MODEL,
        "folder": str(folder),
        "bytes": sum((folder / file).stat().st_size for file in files.FILES),
    }
    options.finish(report, _show, as_json)


def _show(report: dict[str, Any]) -> None:
    say(f"The model works. It takes {report['bytes'] / 1e6:.0f} MB in {report['folder']}")
