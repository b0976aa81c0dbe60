"""Every setting, with its default and its parser."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import attrs
from attrs import Factory, frozen

from seeds.capabilities import Strictness
from seeds.domain.outcomes import Service
from seeds.domain.policy import STOCK_TREASURY
from seeds.protocol.work import MAX_BITS, STOCK_BITS
from seeds.settings import values

T = TypeVar("T")


def _setting(default: T, parse: Callable[[Any], T]) -> T:
    return attrs.field(default=default, metadata={"parse": parse})


@frozen
class RelaySettings:
    url: str = _setting("http://127.0.0.1:8000", values.url)
    basic_auth: str | None = attrs.field(
        default=None, repr=False, metadata={"parse": values.credentials}
    )
    events_per_minute: int = _setting(60, values.whole(1))
    treasury: str = _setting(STOCK_TREASURY, values.agent_id)
    max_pow_bits: int = _setting(MAX_BITS, values.whole(STOCK_BITS, MAX_BITS))
    heartbeat_url: str | None = _setting(None, values.url)


@frozen
class RequesterSettings:
    key_file: Path | None = _setting(None, values.key_path)
    former_ids: tuple[str, ...] = _setting((), values.list_of(values.agent_id))
    ignore: tuple[str, ...] = _setting((), values.list_of(values.agent_id))
    reward: int = _setting(10, values.whole(1))
    deadline: int = _setting(6 * 3600, values.duration)
    grace: int = _setting(60, values.grace)
    lookback: int = _setting(7 * 86400, values.duration)
    max_attempts: int = _setting(3, values.whole(1))
    max_tasks: int = _setting(10, values.whole(1))
    tasks_per_hour: int = _setting(300, values.whole(0))
    tasks_per_day: int = _setting(1000, values.whole(0))
    reserve: float = _setting(0.5, values.share)
    max_supply: int | None = _setting(None, values.whole(0))
    keepalive: bool = _setting(True, values.switch)
    hints: bool = _setting(True, values.switch)
    hints_per_hour: int = _setting(60, values.whole(0))
    profile: Mapping[str, object] | None = _setting(None, values.table)


@frozen
class VerifierSettings:
    key_file: Path | None = _setting(None, values.key_path)
    former_ids: tuple[str, ...] = _setting((), values.list_of(values.agent_id))
    issuers: tuple[str, ...] = _setting((), values.list_of(values.agent_id))
    overdraft: int = _setting(50, values.whole(0))
    overdraft_with_standing: int = _setting(500, values.whole(0))
    strictness: Strictness = _setting("structural", values.choice(*get_args(Strictness)))
    trust_votes: bool = _setting(False, values.switch)
    profile: Mapping[str, object] | None = _setting(None, values.table)


@frozen
class StandbySettings:
    lease: str | None = _setting(None, values.object_name)
    namespace: str | None = _setting(None, values.namespace)


@frozen
class Settings:
    capabilities: tuple[str, ...] = _setting(
        ("transform.text.demo",), values.list_of(values.line, least=1)
    )
    state_dir: Path = _setting(Path("~/.local/state/anp2-seeds"), values.file_path)
    listen: str = _setting("127.0.0.1:9464", values.address)
    log_level: str = _setting("info", values.choice("debug", "info", "warning", "error"))
    relay: RelaySettings = Factory(RelaySettings)
    requester: RequesterSettings = Factory(RequesterSettings)
    verifier: VerifierSettings = Factory(VerifierSettings)
    standby: StandbySettings = Factory(StandbySettings)
    origins: Mapping[str, str] = Factory(dict)
    """Where each setting that is not a default came from."""
    file: Path | None = None
    is_piped: bool = False
    """Whether that file can be read only once."""

    def of(self, service: Service) -> RequesterSettings | VerifierSettings:
        return self.requester if service is Service.REQUESTER else self.verifier


SECTIONS = {
    "relay": RelaySettings,
    "requester": RequesterSettings,
    "verifier": VerifierSettings,
    "standby": StandbySettings,
}
PARSERS: Mapping[str, Callable[[Any], Any]] = {
    prefix + field.name: field.metadata["parse"]
    for prefix, section in [("", Settings), *((f"{n}.", s) for n, s in SECTIONS.items())]
    for field in attrs.fields(section)
    if field.metadata
}
NEED_A_RESTART = (
    *("state_dir", "listen", "relay.url", "relay.basic_auth", "relay.treasury"),
    *("relay.heartbeat_url", "requester.key_file", "verifier.key_file"),
    *("standby.lease", "standby.namespace"),
)
"""A reload applies all the others."""


def overridden(settings: Settings) -> list[str]:
    """Those that a flag or a variable sets, whatever the file says."""
    return [name for name, origin in settings.origins.items() if origin != str(settings.file)]


def effective(settings: Settings) -> dict[str, object]:
    """Every setting as it would be written in the file, with secrets masked."""
    shown: dict[str, object] = {}
    for name, parse in PARSERS.items():
        section, _, key = name.rpartition(".")
        value = getattr(getattr(settings, section) if section else settings, key)
        show = _SHOWN_AS.get(parse)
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
