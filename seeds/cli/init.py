"""Defines `init`, which writes a first settings file, makes the keys and says what to do next.

It also samples the relay's newest events, since the operator's own bots, and any keys that paid
newcomers before ours, must be listed in the settings before the first start. The report is the
dictionary that `--json` prints.
"""

import json
import os
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any

import click
import trio

from seeds.capabilities.plugins import require_installed
from seeds.cli import options
from seeds.cli.configuration import make_keys, show_keys
from seeds.cli.view import is_full_id, open_view, verified
from seeds.core.domain.policy import Service
from seeds.core.metrics import Metrics
from seeds.core.relay.client import Query, RelayClient
from seeds.core.relay.responses import RelayError
from seeds.errors import Fatal, SetupError, printable
from seeds.protocol.bodies import Profile, Request
from seeds.protocol.events import MAX_POSTDATING, Event, Kind
from seeds.protocol.reading import read
from seeds.settings.loading import default_file
from seeds.settings.table import DEFINITIONS, Settings, effective
from seeds.terminal import say, table

_EVENTS_SAMPLED = 500
_KEYS_SHOWN = 10
_HOUSE_BOT = "A bot of your own, by id or name, which is no newcomer. Repeats."
_EXAMPLES: Mapping[str, object] = {
    "requester.reward": None,
    "requester.tasks_per_day": None,
    "requester.max_supply": 100_000,
    "requester.jobs": "jobs.csv",
}
"""Lists the settings that the new file shows as comments. None stands for the setting's default."""


@click.command()
@options.with_settings(creates=True)
@click.option("--house-bot", "house_bots", metavar="AGENT", multiple=True, help=_HOUSE_BOT)
@options.as_json
def init(settings: Settings, file: Path, house_bots: tuple[str, ...], as_json: bool) -> None:
    """Write a settings file, and make the keys.

    Every other command then finds the file. It also says which bots and issuers are on the relay
    already. It never overwrites a file.
    """
    if os.path.lexists(file):
        raise SetupError(f"{file} exists already, so nothing was changed. Edit it, or delete it")
    require_installed(settings.capabilities)
    bots = dict.fromkeys(settings.requester.ignore, "") | _resolve(settings, house_bots)
    keys = make_keys(settings)
    report = trio.run(_survey, settings, {key["id"] for key in keys.values()}, bots)
    _write(file, _text(settings, bots))  # This comes last, so that a failure allows another try.
    listed = [{"id": bot, "name": name} for bot, name in bots.items()]
    options.finish({"file": str(file), "keys": keys, "house_bots": listed} | report, _show, as_json)


def _resolve(settings: Settings, words: Sequence[str]) -> dict[str, str]:
    """Find the agents that `words` name, and map each one's id to its name.

    If every word is a full id, the relay is not asked and the names are empty.
    """
    if all(map(is_full_id, words)):
        return {word.lower(): "" for word in words}
    with open_view(settings) as view:
        agents = view.of(Service.REQUESTER).mirror.agents
        ids = [view.resolve(word, agents_only=True) for word in words]
        return {bot: listing.name if (listing := agents.get(bot)) else "" for bot in ids}


async def _survey(settings: Settings, ours: set[str], bots: dict[str, str]) -> dict[str, Any]:
    """Find, among the newest events, the agents that offer work and the keys that pay newcomers.

    `bots` maps the ids of the operator's own bots to their names, and any missing name is filled in
    from the log. Events by the keys in `ours` are skipped. If the relay fails, the report holds
    only its URL and the `problem`.
    """
    async with aclosing(RelayClient(settings.relay, Metrics())) as client:
        try:
            until = (await client.health()).time + MAX_POSTDATING

            async def newest(kind: Kind, authors: Sequence[str] = ()) -> list[Event]:
                page = await client.page(Query([kind], 0, until, authors), _EVENTS_SAMPLED)
                return [event for event in verified(page.rest) if event.agent_id not in ours]

            answers = Counter({event.agent_id: 0 for event in await newest(Kind.DECLARATION)})
            answers.update(event.agent_id for event in await newest(Kind.RESULT))
            tasks = Counter(e.agent_id for e in await newest(Kind.TASK) if _is_bootstrap(e))
            others = [key for key, _ in answers.most_common() if key not in (*tasks, *bots)]
            agents, issuers = others[:_KEYS_SHOWN], [k for k, _ in tasks.most_common(_KEYS_SHOWN)]
            shown = [*agents, *issuers, *[*bots][:_KEYS_SHOWN]]
            profiles = await newest(Kind.PROFILE, shown) if shown else []
        except RelayError as error:
            return {"relay": client.url, "problem": str(error)}
    bodies = ((event.agent_id, read(event).body) for event in reversed(profiles))
    names = {key: body.name for key, body in bodies if isinstance(body, Profile)}
    bots.update({bot: name or names.get(bot, "") for bot, name in bots.items()})
    return {
        "relay": client.url,
        "problem": None,
        "agents": [{"id": k, "name": names.get(k, ""), "answers": answers[k]} for k in agents],
        "more_agents": len(others) - len(agents),
        "issuers": [{"id": k, "name": names.get(k, ""), "tasks": tasks[k]} for k in issuers],
    }


def _is_bootstrap(task: Event) -> bool:
    body = read(task).body
    return isinstance(body, Request) and body.newcomer is not None


def _text(settings: Settings, bots: Mapping[str, str]) -> str:
    """Return the text of the new settings file.

    It has dotted names and no sections, so that a new line is right wherever it is added.
    """
    values: dict[str, object] = {"relay.url": settings.relay.url}
    for name in ("state_dir", "requester.key_file", "verifier.key_file"):
        if name in settings.origins:
            values[name] = str(settings.get(name).absolute()).replace("$", "$$")
    lines = [
        "# After an edit, run `anp2-seeds reload`. `anp2-seeds config` lists every setting.",
        "",
        *(f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items()),
        "",
        f"# {DEFINITIONS['requester.ignore'].description}",
        "requester.ignore = [",
        *(f'  "{bot}",  # {printable(name) or "no name"}' for bot, name in bots.items()),
        "]",
    ]
    for name, example in _EXAMPLES.items():
        value = json.dumps(example or effective(Settings())[name])
        lines += ["", f"# {DEFINITIONS[name].description}", f"# {name} = {value}"]
    return "\n".join(lines) + "\n"


def _write(file: Path, text: str) -> None:
    """Create the file for its owner alone, because it may come to hold the relay's password."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise SetupError(f"cannot create {file}: {error.strerror}") from None
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        file.unlink()
        raise Fatal(f"cannot write {file}: {error.strerror}") from None


def _show(report: dict[str, Any]) -> None:
    say(f"Wrote {report['file']}", "bold green")
    say("These are your keys. Back up both files.")
    show_keys(report["keys"], indent="  ")
    if report["house_bots"]:
        say()
        say("These house bots get no newcomer's task and no hints:", "bold")
        table((f"  {bot['id']}", bot["name"]) for bot in report["house_bots"])
    say()
    if report["problem"]:
        say(f"The relay at {report['relay']} does not answer: {report['problem']}", "yellow")
        say("Start it, or correct relay.url in the file.")
    else:
        _show_who_is_there(report)
    is_default = report["file"] == str(default_file())
    config = "" if is_default else f" --config {shlex.quote(report['file'])}"
    say()
    say("Next:", "bold")
    say(f"  anp2-seeds run{config}     # starts both services")
    say(f"  anp2-seeds probe{config}   # in another terminal, sees a test newcomer paid")


def _show_who_is_there(report: dict[str, Any]) -> None:
    if not report["agents"] and not report["issuers"]:
        say(f"The relay at {report['relay']} has no other bots or issuers.")
    if report["agents"]:
        say(f"These agents already offer work at {report['relay']}:", "bold")
        rows = ((f"  {a['id']}", a["answers"], a["name"]) for a in report["agents"])
        table(rows, "  Agent", "Recent answers", "Name")
        if report["more_agents"]:
            say(f"  and {report['more_agents']} more, which anp2-seeds agents lists")
        say("They may be paid as newcomers. Add any that is your own bot to requester.ignore.")
    if report["issuers"]:
        say(f"These keys have issued tasks to newcomers at {report['relay']}:", "bold")
        rows = ((f"  {key['id']}", key["tasks"], key["name"]) for key in report["issuers"])
        table(rows, "  Issuer", "Recent tasks", "Name")
        say("Anyone can do that. Only if you ran one yourself, stop it and list its id in")
        say("requester.former_ids, so that those it paid are not paid again.")
