"""Declare every setting, with its type, default, description and need of a restart.

To add a setting, add a field here and run `python -m tests.settings.reference`, which rewrites
the tables in docs/settings.md. A setting that decisions read belongs in `RequesterRules` or
`VerifierRules`. `Policy` inherits both, so the rules see it with no further code.
"""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import attrs
from attrs import Factory, frozen

from seeds.capabilities import Strictness
from seeds.protocol.work import MAX_BITS, STOCK_BITS
from seeds.settings import values

STOCK_TREASURY = "53f0e3e0485ccdf48ba1854908a8460e13fe0e078d9066ac65aa2b597c9d7916"

T = TypeVar("T")
_ids = values.list_of(values.agent_id)


@frozen
class Definition:
    parse: Callable[[Any], Any]
    description: str
    needs_restart: bool


def _setting(default: T, parse: Callable[[Any], T], about: str, *, restart: bool = False) -> T:
    metadata = {Definition: Definition(parse, about, restart)}
    return attrs.field(default=default, repr=parse is not values.credentials, metadata=metadata)


@frozen(kw_only=True)
class RelaySettings:
    url: str = _setting(
        "http://127.0.0.1:8000", values.url, "The base URL, with any path.", restart=True
    )
    basic_auth: str | None = _setting(
        None, values.credentials, "`USER:PASSWORD`, sent only to the relay.", restart=True
    )
    events_per_minute: int = _setting(
        60, values.whole(1), "The relay's limit per key. Raise the relay's own limits first."
    )
    treasury: str = _setting(
        STOCK_TREASURY, values.agent_id, "The id of the relay's fee account.", restart=True
    )
    max_pow_bits: int = _setting(
        MAX_BITS, values.whole(STOCK_BITS, MAX_BITS), "The most proof of work we do, from 12 to 24."
    )
    heartbeat_url: str | None = _setting(
        None, values.url, "A `heartbeat.md` to check for changes every 30 minutes.", restart=True
    )


# Python cannot inherit from two classes with slots, and `Policy` inherits both sets of rules.
@frozen(kw_only=True, slots=False)
class RequesterRules:
    """Hold the TaskRequester's settings that decisions read.

    The mirror saves them as JSON by field name. So that a saved mirror stays readable, do not
    rename a field, and give each new one a default.
    """

    ignore: Collection[str] = _setting(
        (), _ids, "Your house bots. They get no bootstrap or hint, and may still trade."
    )
    reward: int = _setting(10, values.whole(1), "Credit per task. The treasury takes a tenth.")
    deadline: int = _setting(6 * 3600, values.duration, "Time to answer a bootstrap.")
    job_deadline: int = _setting(3600, values.duration, "Time to answer a job.")
    grace: int = _setting(60, values.grace, "The wait after a deadline before a new task.")
    lookback: int = _setting(
        7 * 86400, values.duration, "How recently an agent must have been active."
    )
    max_attempts: int = _setting(3, values.whole(1), "Tasks that a newcomer may fail or let lapse.")
    max_tasks: int = _setting(10, values.whole(1), "Tasks per newcomer, spoiled ones included.")
    tasks_per_hour: int = _setting(300, values.whole(0), "The most reserved tasks in any hour.")
    tasks_per_day: int = _setting(1000, values.whole(0), "The most reserved tasks in any 24 hours.")
    reserve: float = _setting(
        0.5, values.share, "The share of those budgets that a [crowd](admission.md) cannot use."
    )
    max_supply: int | None = _setting(None, values.whole(0), "The most credit paid plus promised.")
    keepalive: bool = _setting(True, values.switch, "Issue an open task when the log is quiet.")
    hints_per_hour: int = _setting(60, values.whole(0), "The most hints in any hour.")


@frozen(kw_only=True)
class RequesterSettings(RequesterRules):
    hints: bool = _setting(True, values.switch, "Reply to an agent that makes a known mistake.")
    jobs: Path | None = _setting(
        None, values.file_path, "A jobs file, read at the start and at each reload."
    )
    key_file: Path | None = _setting(
        None, values.key_path, "A key to use in place of the state folder's.", restart=True
    )
    former_ids: tuple[str, ...] = _setting(
        (), _ids, "Earlier issuer keys, whose tasks and orders count as ours."
    )
    verifiers: tuple[str, ...] = _setting(
        (), _ids, "The keys of a Verifier [on another host](split-services.md)."
    )
    profile: Mapping[str, object] | None = _setting(
        None, values.table, "A table of extra fields for our public profile."
    )


@frozen(kw_only=True, slots=False)
class VerifierRules:
    """Hold the Verifier's settings that decisions read.

    The mirror saves them as JSON by field name. So that a saved mirror stays readable, do not
    rename a field, and give each new one a default.
    """

    overdraft: int = _setting(
        50, values.whole(0), "How far below zero an open task may take its requester."
    )
    overdraft_with_standing: int = _setting(
        500, values.whole(0), "The overdraft of a requester that an issuer has paid."
    )
    strictness: Strictness = _setting(
        "structural",
        values.choice(*get_args(Strictness)),
        'Or `"known-answer"`, which fails a wrong translation.',
    )
    model: str | None = _setting(
        None, values.model, "A Hugging Face model's name, or a folder, in place of the default."
    )
    trust_votes: bool = _setting(
        False, values.switch, "Vote for a provider whose answer is known to be right."
    )


@frozen(kw_only=True)
class VerifierSettings(VerifierRules):
    issuers: tuple[str, ...] = _setting(
        (), _ids, "Other issuers to trust. Under `run`, their tasks count as ours."
    )
    key_file: Path | None = _setting(
        None, values.key_path, "A key to use in place of the state folder's.", restart=True
    )
    former_ids: tuple[str, ...] = _setting(
        (), _ids, "Earlier Verifier keys, whose verdicts count as ours."
    )
    profile: Mapping[str, object] | None = _setting(
        None, values.table, "A table of extra fields for our public profile."
    )


@frozen(kw_only=True)
class StandbySettings:
    lease: str | None = _setting(
        None, values.object_name, "The Kubernetes Lease of a [standby](standby.md).", restart=True
    )
    namespace: str | None = _setting(
        None, values.namespace, "The Lease's namespace, if not the pod's.", restart=True
    )


@frozen(kw_only=True)
class Settings:
    capabilities: tuple[str, ...] = _setting(
        ("transform.text.demo",),
        values.list_of(values.line, least=1),
        "What we [issue and judge](capabilities.md). A newcomer gets the first that it declares.",
    )
    state_dir: Path = _setting(
        Path("~/.local/state/anp2-seeds"),
        values.file_path,
        "The folder of the keys, the mirror and the outboxes.",
        restart=True,
    )
    listen: str = _setting(
        "127.0.0.1:9464", values.address, "Where the [endpoints](metrics.md) listen.", restart=True
    )
    log_level: str = _setting(
        "info",
        values.choice("debug", "info", "warning", "error"),
        "Or `debug`, `warning` or `error`.",
    )
    relay: RelaySettings = Factory(RelaySettings)
    requester: RequesterSettings = Factory(RequesterSettings)
    verifier: VerifierSettings = Factory(VerifierSettings)
    standby: StandbySettings = Factory(StandbySettings)
    origins: Mapping[str, str] = Factory(dict)
    """This names the file, variable or flag that gave each setting that is not a default."""
    file: Path | None = None
    file_has_settings: bool = False
    is_piped: bool = False
    """This is true if the file is a pipe, which can be read only once."""

    def of(self, service: str) -> RequesterSettings | VerifierSettings:
        return self.requester if service == "requester" else self.verifier

    def get(self, name: str) -> Any:
        """Return the value of a setting by its dotted name, such as `relay.url`."""
        section, _, key = name.rpartition(".")
        return getattr(getattr(self, section) if section else self, key)

    def rules(self) -> dict[str, Any]:
        """Return the settings that decisions read, under the names that `Policy` gives them."""
        sections = ((self.requester, RequesterRules), (self.verifier, VerifierRules))
        return {name: getattr(of, name) for of, cls in sections for name in attrs.fields_dict(cls)}


SECTIONS: Mapping[str, Any] = {
    field.name: field.type
    for field in attrs.fields(Settings)
    if field.type and attrs.has(field.type)
}
DEFINITIONS: Mapping[str, Definition] = {
    prefix + field.name: field.metadata[Definition]
    for prefix, section in [("", Settings), *((f"{n}.", s) for n, s in SECTIONS.items())]
    for field in attrs.fields(section)
    if field.metadata
}
PARSERS = {name: definition.parse for name, definition in DEFINITIONS.items()}
NEED_A_RESTART = tuple(name for name, definition in DEFINITIONS.items() if definition.needs_restart)


def overridden(settings: Settings) -> list[str]:
    """List the settings that a flag or a variable gives, which the file therefore cannot change."""
    return [name for name, origin in settings.origins.items() if origin != str(settings.file)]


def effective(settings: Settings) -> dict[str, object]:
    """Return every setting as it would be written in the file, with secrets masked."""
    shown: dict[str, object] = {}
    for name, parse in PARSERS.items():
        value, show = settings.get(name), _SHOWN_AS.get(parse)
        shown[name] = show(value) if show and value is not None else value
    return shown


_SHOWN_AS: Mapping[object, Callable[[Any], object]] = {
    values.duration: values.show_duration,
    values.grace: values.show_duration,
    values.file_path: str,
    values.key_path: str,
    values.url: values.without_password,
    values.credentials: lambda _: "***",
}
