"""Stops a process from publishing while the log suggests that it has the wrong keys.

- A second copy with an empty state folder makes new keys, and would pay every newcomer again. So a
  key that is new to the log waits while another key has paid newcomers there, or has announced
  itself as a TaskRequester.
- A key announces itself with its declaration, and is new until its profile follows. If two copies
  announce themselves at the same moment, each can still see that, and one gives way. A key
  that has a profile or a task never waits, so a stranger cannot stop a service that has run.
- A process whose own key has been retired by `rotate` stops.
- A Verifier whose issuer has been retired waits until it knows which key has replaced it.
"""

from collections.abc import Iterator, Mapping
from itertools import takewhile

from attrs import define, field

from seeds.core.domain import messages
from seeds.core.domain.policy import Service
from seeds.core.domain.rotation import following
from seeds.core.engine.config import LiveConfig
from seeds.core.engine.ingester import Ingester
from seeds.core.engine.loop import ReconcileLoop
from seeds.core.logs import log
from seeds.core.store.mirror import Mirror
from seeds.errors import SetupError
from seeds.protocol.bodies import Role
from seeds.protocol.events import Kind

_IDS_LOGGED = 100
_ANNOUNCING = (Kind.DECLARATION, Kind.PROFILE)


@define(eq=False)
class Gate:
    _ids: Mapping[Service, str]
    _mirror: Mirror
    _config: LiveConfig
    _loop: ReconcileLoop
    _ingester: Ingester
    _is_established: bool = field(init=False, default=False)
    _found: tuple[object, dict[str, str]] = field(init=False, default=(None, {}))
    """Caches the search in `_rivals`: the mirror's state at the time, and the keys found."""
    _logged: str | None = field(init=False, default=None)

    def check(self) -> bool:
        """Say whether the services may publish. Call this only while the mirror is up to date.

        Raise `SetupError` if one of our own keys has been replaced. If exactly one key claims to
        replace our issuer, store a `follow` order for it and return False this time. A new problem
        is logged.
        """
        successors = self._config.successors
        for service, key in self._ids.items():
            if key in successors:
                raise SetupError(
                    f"the {service}'s key {key} has been replaced by {min(successors[key])}. Put "
                    f"the new key in its file; or, if that is not your doing, run: "
                    f"anp2-seeds rotate {service} --leaked"
                )
        for old, claims in self._replaced_issuers().items():
            if len(claims) == 1:
                log.warning("the issuer has changed its key", old=old, new=min(claims))
                self._ingester.store_order(following(old, min(claims), self._ids[Service.VERIFIER]))
                return False
        problem = self.problem()
        if problem and problem != self._logged:
            log.error(f"nothing is published: {problem}", ids=[*self._rivals()][:_IDS_LOGGED])
        self._logged = problem
        return not problem

    def problem(self) -> str | None:
        """Return why the services may not publish and how to mend that, or None if they may."""
        for old, claims in self._replaced_issuers().items():
            if len(claims) > 1:
                return (
                    f"{len(claims)} keys claim to have replaced the issuer {old}. "
                    "Put the id that rotate printed in verifier.issuers"
                )
        if rivals := self._rivals():
            key, more = next(iter(rivals)), f" (and {len(rivals) - 1} more)" * (len(rivals) > 1)
            return (
                f"our key is new to this log, where the key {key}{more} {rivals[key]}. "
                "If it is yours, restore it or list it in requester.former_ids; "
                f"if not, run: anp2-seeds ignore {key}"
            )
        return None

    def _replaced_issuers(self) -> dict[str, set[str]]:
        """Map each replaced issuer to the keys that claim to be its successor.

        The map is empty if the TaskRequester runs in this process.
        """
        issuers = () if Service.REQUESTER in self._ids else self._config.policy.present_issuers
        return {key: claims for key, claims in self._config.successors.items() if key in issuers}

    def _rivals(self) -> dict[str, str]:
        """Map each other key that seems to be this relay's TaskRequester to the evidence for that.

        Our key publishes nothing while there is one. The map is empty once our key has run before.

        Our issuers and the keys that the operator ignores are left out.
        """
        self._is_established = self._is_established or self._has_run()
        if self._is_established:
            return {}
        state = self._loop.suspensions, *map(self._mirror.events.count, _ANNOUNCING)
        if self._found[0] != state:
            found = dict.fromkeys(self._mirror.ledger.payers_of_newcomers(), "has paid newcomers")
            for key in self._announced_before_us():
                found.setdefault(key, "has announced itself as a TaskRequester")
            self._found = state, found
        policy = self._config.policy
        known = policy.issuers | policy.ignore | {*self._config.orders.ignored}
        return {key: deed for key, deed in self._found[1].items() if key not in known}

    def _announced_before_us(self) -> Iterator[str]:
        """Yield the keys that have declared themselves a TaskRequester and take priority over ours.

        Those with a profile come first, since they will not give way. The rest go by arrival, which
        the relay's stream gives alike to every copy. A date would not do, as its author chooses it.
        """
        if ours := self._ids.get(Service.REQUESTER):
            name = messages.declaration(Service.REQUESTER, self._config.policy).tags[0][1]
            sql = """SELECT author FROM events e WHERE kind = ? AND instr(body, ?) ORDER BY NOT
                     EXISTS (SELECT 1 FROM events WHERE author = e.author AND role = ?), seq"""
            rows = self._mirror.db.run(sql, (Kind.DECLARATION, f'"{name}"', Role.PROFILE))
            yield from takewhile(lambda key: key != ours, (key for (key,) in rows))

    def _has_run(self) -> bool:
        """Say whether the log shows that these services have published before."""
        policy = self._config.policy
        keys = {*policy.present_keys} - {*self._config.settings.requester.former_ids}
        keys = {policy.requester} if policy.requester else keys
        return bool(
            policy.retired & policy.issuers
            or self._mirror.events.dates_by(keys, 0, [Role.PROFILE])
            or self._mirror.ledger.latest_task(keys)
        )
