"""The Lease on a Kubernetes API server, through lightkube, which only a standby needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx2
from lightkube import ApiError, AsyncClient
from lightkube.core.exceptions import ConfigError
from lightkube.models.coordination_v1 import LeaseSpec
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources import coordination_v1

from seeds.errors import SetupError
from seeds.services.lease import Conflict, Lease, LeaseError


class KubernetesLease:
    def __init__(self, name: str, namespace: str | None) -> None:
        try:
            self._client = AsyncClient(namespace=namespace, lazy=False)
        except Exception as error:  # a kubeconfig can be wrong in any way that YAML allows
            # The parser's own words may quote the file, and so a token.
            why = error if isinstance(error, ConfigError | OSError) else type(error).__name__
            raise SetupError(f"standby.lease is set, and no cluster is found: {why}") from None
        self._name = name
        self._stored = coordination_v1.Lease(metadata=ObjectMeta(name=name))
        """As last seen, so that a write keeps the labels and the count of transitions."""

    async def aclose(self) -> None:
        await self._client.close()

    async def read(self) -> Lease:
        with _translating():
            try:
                self._stored = await self._client.get(coordination_v1.Lease, self._name)
            except ApiError as error:
                if error.status.code != 404:
                    raise
                self._stored = coordination_v1.Lease(metadata=ObjectMeta(name=self._name))
        return self._lease()

    async def write(self, last_read: Lease, holder: str | None, duration: float) -> Lease:
        now, old = datetime.now(UTC), self._stored.spec or LeaseSpec()
        is_new_term = holder is not None and holder != old.holderIdentity
        spec = LeaseSpec(
            holderIdentity=holder,
            leaseDurationSeconds=round(duration),
            acquireTime=now if is_new_term else old.acquireTime,
            renewTime=now,
            leaseTransitions=(old.leaseTransitions or 0) + is_new_term,
        )
        lease = coordination_v1.Lease(metadata=self._stored.metadata, spec=spec)
        with _translating():
            send = self._client.replace if last_read.version else self._client.create
            self._stored = await send(lease)
        return self._lease()

    def _lease(self) -> Lease:
        spec, metadata = self._stored.spec or LeaseSpec(), self._stored.metadata or ObjectMeta()
        holder, duration = spec.holderIdentity or None, spec.leaseDurationSeconds or 0
        return Lease(holder, duration, metadata.resourceVersion)


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        failure = Conflict if error.status.code in (404, 409) else LeaseError
        raise failure(f"HTTP {error.status.code}: {str(error.status.message)[:200]}") from None
    except (httpx2.HTTPError, ConfigError, OSError, ValueError) as error:
        raise LeaseError(f"cannot reach the API server ({type(error).__name__})") from None
