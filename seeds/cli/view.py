"""What an operator's command looks at.

Beside running services it reads their own mirrors, under their own policy. With none running, it
brings a throwaway copy up to date. Either way it writes nothing in the state folder.
"""

import re
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

import httpx

from seeds.economy.outcomes import Service
from seeds.errors import Fatal, SetupError
from seeds.monitoring.metrics import Metrics
from seeds.relay.client import RelayClient, RelayError
from seeds.relay.publisher import Link
from seeds.services.identity import identify
from seeds.services.inquiry import Inquiry
from seeds.services.node import Surroundings, follow
from seeds.settings import Settings
from seeds.store.folder import Occupant, StateFolder
from seeds.store.mirror import Mirror

_WILDCARDS = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}
_CANDIDATES_SHOWN = 5


async def running(folder: StateFolder) -> dict[Occupant, dict[str, Any] | None]:
    """Each process in the folder, with its `/status` if it answers."""
    found: dict[Occupant, dict[str, Any] | None] = dict.fromkeys(
        filter(None, map(folder.occupant, Service))
    )
    # Plain HTTP on this host, so loading certificates would only cost time.
    async with httpx.AsyncClient(trust_env=False, verify=False) as http:
        for occupant in found:
            host, _, port = occupant.listen.rpartition(":")
            with suppress(httpx.HTTPError, ValueError):
                answer = await http.get(f"http://{_WILDCARDS.get(host, host)}:{port}/status")
                found[occupant] = answer.raise_for_status().json()
    return found


def stopped(folder: StateFolder) -> list[str]:
    """A problem for each service that has run in the folder and is not running."""
    return [
        f"the {service} has stopped; if it runs elsewhere now, delete {folder.lock_file(service)}"
        for service in Service
        if folder.lock_file(service).exists() and folder.occupant(service) is None
    ]


class View:
    def __init__(self, folder: StateFolder) -> None:
        self.folder = folder
        self.inquiries: list[Inquiry] = []
        self.notes: list[str] = []
        self.links: list[Link] = []
        """For the mirrors that this command follows itself."""
        self.skew = 0.0

    @property
    def now(self) -> float:
        return self.links[0].clock.now() if self.links else time.time() - self.skew

    def of(self, service: Service) -> Inquiry:
        """That service's mirror, or else the other's."""
        own = (inquiry for inquiry in self.inquiries if service in inquiry.mirror.services)
        return next(own, self.inquiries[0])

    def add(self, inquiry: Inquiry) -> None:
        inquiry.paused, inquiry.reissues = self.folder.is_paused(), self.folder.reissues()
        self.inquiries.append(inquiry)

    async def refresh(self) -> None:
        for link in self.links:
            await link.follower.catch_up()
        for inquiry in () if self.links else self.inquiries:
            inquiry.mirror.db.run("COMMIT")
            inquiry.mirror.db.run("BEGIN")

    def resolve(self, prefix: str) -> str:
        prefix = prefix.strip().lower()
        if not re.fullmatch(r"[0-9a-f]{1,64}", prefix):
            raise SetupError("an id, or the start of one, is 1 to 64 hex digits")
        if len(prefix) == 64:
            return prefix
        matches = self.inquiries[0].mirror.log.ids_starting(prefix, _CANDIDATES_SHOWN)
        if not matches:
            raise Fatal(f"no agent, task or result on the log has an id that starts with {prefix}")
        if len(matches) > 1:
            shown = ", ".join(match[: len(prefix) + 8] for match in matches[:_CANDIDATES_SHOWN])
            raise SetupError(f"more than one id starts with {prefix}, such as {shown}")
        return matches[0]


@asynccontextmanager
async def open_view(settings: Settings) -> AsyncIterator[View]:
    view = View(StateFolder(settings.state_dir))
    async with AsyncExitStack() as stack:
        for occupant, status in (await running(view.folder)).items():
            mirror = Mirror.read(view.folder.path / occupant.mirror)
            view.add(Inquiry(stack.enter_context(closing(mirror))))
            if status:
                view.skew = status["relay"]["clock_skew"]
                view.notes += [f"Not ready: {problem}." for problem in status["problems"]]
        if not view.inquiries:
            view.notes.append(f"No service is running in {view.folder.path}.")
            if any(view.folder.mirror_file([service]).exists() for service in Service):
                view.notes.append("This goes by the keys and settings of the last run there.")
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="anp2-seeds-")))
            for mirror in _throwaway_mirrors(settings, view.folder, scratch):
                stack.callback(mirror.close)
                metrics = Metrics()
                client = RelayClient(settings.relay, metrics)
                await stack.enter_async_context(aclosing(client))
                reviewer, _, link = follow(mirror, client, metrics, Surroundings())
                view.add(reviewer.inquiry)
                view.links.append(link)
            await _catch_up(view)
        yield view


def _throwaway_mirrors(settings: Settings, folder: StateFolder, scratch: Path) -> list[Mirror]:
    mirrors: list[Mirror] = []
    for service in Service:
        path = folder.mirror_file([service])
        if path.exists() and not any(service in mirror.services for mirror in mirrors):
            with closing(Mirror.read(path)) as stored:
                stored.db.copy_to(scratch / path.name)
            mirrors.append(Mirror.open(scratch / path.name, stored.policy, stored.services))
    if not mirrors:
        _, policy = identify(settings, list(Service), create=False)
        mirrors.append(Mirror.open(scratch / "mirror.db", policy, list(Service)))
    return mirrors


async def _catch_up(view: View) -> None:
    try:
        await view.refresh()
    except RelayError as error:
        link = view.links[0]
        if not link.follower.sweep.complete_at:
            raise Fatal(f"cannot read the log at {link.client.url}: {error}") from None
        view.notes.append(f"The relay does not answer ({error}), so this may be out of date.")
