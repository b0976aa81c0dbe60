"""Reads and writes the Lease on a Kubernetes API server. Only a standby needs lightkube.

Errors are in our own words, because a library's message may quote the kubeconfig or the request,
and both hold the token.
"""

import math
import os
from collections.abc import Awaitable, Mapping
from datetime import UTC, datetime

import httpx
from lightkube import ApiError, AsyncClient, KubeConfig
from lightkube.config.kubeconfig import SingleConfig
from lightkube.core.exceptions import ConfigError
from lightkube.models.coordination_v1 import LeaseSpec
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources import coordination_v1

from seeds.app.lease import Conflict, Lease, LeaseError
from seeds.core.relay.connection import proxy_variable
from seeds.errors import SetupError
from seeds.settings.loading import set_variables


class KubernetesLease:
    def __init__(self, name: str, namespace: str | None) -> None:
        variables = set_variables(os.environ)
        try:
            config = _find_cluster(variables)
            proxy = _proxy_for(config.cluster.server, variables)
            self._client = AsyncClient(config, namespace, trust_env=False, proxy=proxy)
        except Exception as error:  # A kubeconfig can be wrong in any way that YAML allows.
            why = _fault_in_kubeconfig(error)
            raise SetupError(f"standby.lease is set, and no cluster is found: {why}") from None
        self._name = name
        self._stored = self._absent()
        """We keep the Lease as last seen, so that a write preserves its labels and its counts."""

    async def aclose(self) -> None:
        await self._client.close()

    async def read(self) -> Lease:
        return await self._ask("get", self._client.get(coordination_v1.Lease, self._name))

    async def write(self, last_read: Lease, holder: str | None, duration: float) -> Lease:
        if last_read != self._lease():
            raise Conflict
        now, old = datetime.now(UTC), self._stored.spec or LeaseSpec()
        is_new_term = holder is not None and holder != old.holderIdentity
        spec = LeaseSpec(
            holderIdentity=holder,
            leaseDurationSeconds=math.ceil(duration),
            acquireTime=now if is_new_term else old.acquireTime,
            renewTime=now,
            leaseTransitions=(old.leaseTransitions or 0) + is_new_term,
        )
        lease = coordination_v1.Lease(metadata=self._stored.metadata, spec=spec)
        if last_read.version:
            return await self._ask("update", self._client.replace(lease))
        return await self._ask("create", self._client.create(lease))

    async def _ask(self, verb: str, request: Awaitable[coordination_v1.Lease]) -> Lease:
        try:
            answer = await request
        except ApiError as error:
            if (verb, error.response.status_code) != ("get", 404):
                raise self._refusal(verb, error.response.status_code) from None
            answer = self._absent()
        except Exception as error:  # lightkube lets HTTP, TLS, file and parser errors through.
            raise LeaseError(f"cannot reach the API server ({type(error).__name__})") from None
        else:
            if not (answer.metadata and answer.metadata.resourceVersion):
                raise LeaseError("the answer is not a Lease; check the API server's address")
        self._stored = answer
        return self._lease()

    def _refusal(self, verb: str, status: int) -> LeaseError:
        lease = f"the Lease {self._client.namespace}/{self._name}"
        if status == 409 or (verb, status) == ("update", 404):
            return Conflict()
        if status == 401:
            return LeaseError("the API server does not accept our credentials (HTTP 401)")
        if verb == "create" and status in (403, 404):
            return LeaseError(f"{lease} does not exist, and we cannot create it (HTTP {status})")
        if status == 403:
            return LeaseError(f"no Role lets us {verb} {lease} (HTTP 403)")
        return LeaseError(f"the API server failed to {verb} {lease} (HTTP {status})")

    def _absent(self) -> coordination_v1.Lease:
        return coordination_v1.Lease(metadata=ObjectMeta(name=self._name))

    def _lease(self) -> Lease:
        spec, metadata = self._stored.spec or LeaseSpec(), self._stored.metadata or ObjectMeta()
        holder, duration = spec.holderIdentity or None, spec.leaseDurationSeconds or 0
        return Lease(holder, duration, metadata.resourceVersion)


def _find_cluster(variables: Mapping[str, str]) -> SingleConfig:
    """Load the cluster's address and credentials, trying KUBECONFIG first as kubectl does.

    Left to itself, lightkube would prefer the pod's own service account.
    """
    if files := [file for file in variables.get("KUBECONFIG", "").split(os.pathsep) if file]:
        config = KubeConfig.from_file(next(filter(os.path.isfile, files), files[0])).get()
    else:
        config = KubeConfig.from_env().get()
    if config is None or config.user is None:
        raise ConfigError("the kubeconfig's context names no user")
    if config.user.exec and not (config.user.token or config.user.token_file):
        # lightkube would run the program through asyncio, which fails under trio.
        raise ConfigError("the kubeconfig's user signs in by `exec`; give a token or a certificate")
    return config


def _proxy_for(server: str, variables: Mapping[str, str]) -> str | None:
    """Choose a proxy as we do for the relay, but ignore ALL_PROXY, as kubectl does."""
    variables = {name: value for name, value in variables.items() if name.lower() != "all_proxy"}
    name = proxy_variable(httpx.URL(server), variables)
    return name and (variables[name] if "://" in variables[name] else f"http://{variables[name]}")


def _fault_in_kubeconfig(error: Exception) -> str:
    if isinstance(error, ConfigError):
        return str(error)
    if isinstance(error, OSError):
        return f"cannot read the kubeconfig, or a certificate that it names: {error.strerror}"
    return f"the kubeconfig is not valid ({type(error).__name__})"
