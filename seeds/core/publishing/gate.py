"""Keeps a process from publishing while the log casts doubt on its keys.

- A second copy with an empty state folder makes new keys, and would pay every newcomer again. So a
  key that is new to the log waits while another key has paid newcomers there. A key that has
  published before never waits, so a stranger who poses as an issuer cannot stop a service.
- A process whose own key has been retired by `rotate` stops.
- A Verifier whose issuer has been retired waits until it knows which key has replaced it.
"""

from collections.abc import Mapping

from attrs import define, field

from seeds.core.domain.policy import Service
from seeds.core.domain.rotation import following
from seeds.core.engine.config import LiveConfig
from seeds.core.engine.ingester import Ingester
from seeds.core.engine.loop import ReconcileLoop
from seeds.core.logs import log
from seeds.core.store.mirror import Mirror
from seeds.errors import SetupError
from seeds.protocol.bodies import Role

_IDS_LOGGED = 100


@define(eq=False)
class Gate:
    _ids: Mapping[Service, str]
    _mirror: Mirror
    _config: LiveConfig
    _loop: ReconcileLoop
    _ingester: Ingester
    _is_established: bool = field(init=False, default=False)
    _payers: tuple[int, list[str]] = field(init=False, default=(-1, []))
    """Holds the count of suspensions at which we last listed the payers, and that list."""
    _logged: str | None = field(init=False, default=None)

    def check(self) -> bool:
        """Say whether the services may publish. Call this only while the mirror is up to date."""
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
            log.error(f"nothing is published: {problem}", ids=self._other_payers()[:_IDS_LOGGED])
        self._logged = problem
        self._is_established |= not problem
        return not problem

    def problem(self) -> str | None:
        """Return why the services may not publish, and what the operator can do about it."""
        for old, claims in self._replaced_issuers().items():
            if len(claims) > 1:
                return (
                    f"{len(claims)} keys claim to have replaced the issuer {old}. "
                    "Put the id that rotate printed in verifier.issuers"
                )
        if others := self._other_payers():
            more = f" (and {len(others) - 1} more)" if others[1:] else ""
            return (
                f"our key is new to this log, where the key {others[0]}{more} has paid newcomers. "
                "If it is yours, restore it or list it in requester.former_ids; "
                f"if not, run: anp2-seeds ignore {others[0]}"
            )
        return None

    def _replaced_issuers(self) -> dict[str, set[str]]:
        """Map each replaced issuer to the keys that claim to be its successor.

        The map is empty if the TaskRequester runs in this process.
        """
        if Service.REQUESTER in self._ids:
            return {}
        issuers = self._config.policy.present_issuers
        return {key: claims for key, claims in self._config.successors.items() if key in issuers}

    def _other_payers(self) -> list[str]:
        """Return the keys that a new key of ours must wait on."""
        if self._is_established or self._has_run():
            return []
        if self._payers[0] != self._loop.suspensions:
            self._payers = self._loop.suspensions, self._mirror.ledger.payers_of_newcomers()
        policy, ignored = self._config.policy, self._config.orders.ignored
        return [
            key
            for key in self._payers[1]
            if not (key in policy.issuers or key in policy.ignore or key in ignored)
        ]

    def _has_run(self) -> bool:
        """Say whether the log shows that these services have published before."""
        policy, events = self._config.policy, self._mirror.events
        if Service.REQUESTER in self._ids:
            keys = {self._ids[Service.REQUESTER]}
        else:
            keys = {*policy.present_keys} - {*self._config.settings.requester.former_ids}
        return bool(
            policy.retired & policy.issuers
            or events.dates_by(keys, 0, [Role.PROFILE, Role.DECLARATION])
            or self._mirror.ledger.latest_task(keys)
        )
