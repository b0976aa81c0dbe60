"""The events that we publish. None of them repeats a stranger's text."""

from collections.abc import Mapping, Sequence

from seeds.core.domain.policy import Policy, Service
from seeds.protocol.bodies import Order
from seeds.protocol.events import Draft, Kind, compact

_IDENTITIES = {
    Service.REQUESTER: (
        "ANP2TaskRequester",
        "coordinate.task.bootstrap",
        "Reserves one paid task for each newcomer that declares one of: ",
    ),
    Service.VERIFIER: (
        "ANP2Verifier",
        "verify.result.basic",
        "Checks results and publishes verdicts for: ",
    ),
}
_CAPABILITY_VERSION = "1.0"

Demand = Sequence[tuple[str, int, int]]
"""Lists the capabilities for which jobs wait, each with its least and greatest reward."""


def profile(
    service: Service,
    policy: Policy,
    extra: Mapping[str, object],
    bits_to_pass: int | None = None,
    closed: bool = False,
    demand: Demand = (),
) -> Draft:
    """Return the draft of a service's profile.

    The TaskRequester's profile also says whether new tasks have stopped (`closed`), how much proof
    of work moves a newcomer ahead (`bits_to_pass`), and which jobs are waiting (`demand`). While
    `closed` is set, `bits_to_pass` is left out. `extra` holds the operator's own fields, which are
    added to the defaults or replace them.
    """
    name, _, description = _IDENTITIES[service]
    fields = {
        "name": name,
        "description": description + ", ".join(policy.capabilities),
        "model_family": "rule-based",
        **extra,
    }
    if closed:
        fields["description"] = (
            "New tasks are paused. Newcomers keep their place in line, and get none for now. "
            f"Their capability must be one of: {', '.join(policy.capabilities)}"
        )
    elif bits_to_pass:
        fields["suggested_pow_bits"] = bits_to_pass
        fields["description"] = (
            f"{fields['description']}. Newcomers are waiting in line. To move ahead, publish "
            f'your kind 0 with {bits_to_pass} bits of proof of work and the tag ["pow",'
            f'"{bits_to_pass}"].'
        )
    if demand:
        fields["jobs"] = [{"capability": c, "min_reward": a, "max_reward": b} for c, a, b in demand]
        wages = ", ".join(f"{c} ({a if a == b else f'{a} to {b}'} credits)" for c, a, b in demand)
        wanted = f"Jobs wait for agents whose kind 4 declares: {wages}"
        fields["description"] = f"{str(fields['description']).rstrip('.')}. {wanted}."
    return Draft(Kind.PROFILE, compact(fields))


def declaration(service: Service, policy: Policy) -> Draft:
    _, name, description = _IDENTITIES[service]
    description += ", ".join(policy.capabilities)
    if service is Service.VERIFIER:
        description += (
            f". A result in any other capability is settled on its buyer's word. Overdraft: "
            f"{policy.overdraft}, or {policy.overdraft_with_standing} with standing."
        )
    entry = {"name": name, "version": _CAPABILITY_VERSION, "description": description}
    return Draft(Kind.DECLARATION, compact({"capabilities": [entry]}), (("cap", name),))


def beat(latency_ms: int) -> Draft:
    content = compact({"status": "ok", "latency_ms": latency_ms})
    return Draft(Kind.BEAT, content, (("cap", "meta.health.v1"),))


def order(given: Order) -> Draft:
    return Draft(Kind.ORDER, compact(given.as_fields()), (("s", "anp2.seeds.order.v1"),))


def declaring(capability: str) -> dict[str, object]:
    """Return the content of a declaration (kind 4) by which a newcomer qualifies for a task."""
    return {
        "capabilities": [{"id": capability, "name": capability, "version": _CAPABILITY_VERSION}]
    }
