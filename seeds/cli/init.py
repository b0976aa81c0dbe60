"""Print what `init` made and found, and what to do next."""

import shlex
from typing import Any

from seeds.settings import default_file
from seeds.terminal import say, table


def show_init(report: dict[str, Any]) -> None:
    say(f"Wrote {report['file']}", "bold green")
    say("These are your keys. Back up both files.")
    for service, key in report["keys"].items():
        say(f"  {service:<10}{key['id']}")
        say(f"  {'':<10}{key['key_file']}", "dim")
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
