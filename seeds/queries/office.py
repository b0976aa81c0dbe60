"""Since when our Verifier has judged on its present terms."""

from seeds.economy import messages
from seeds.economy.outcomes import Service
from seeds.economy.policy import Policy
from seeds.protocol.reading import content_digest
from seeds.store.mirror import Mirror


def declared_terms_at(mirror: Mirror, policy: Policy) -> float | None:
    """None unless its latest kind 4 states them."""
    if policy.verifier is None:
        return None
    terms = content_digest(messages.declaration(Service.VERIFIER, policy).content)
    declarations = mirror.records.agent(policy.verifier, ())[0].latest_declarations
    return max((d.seen_at for d in declarations if d.body.digest == terms), default=None)
