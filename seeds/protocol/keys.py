"""Signs events with an Ed25519 key. The secret is in no `repr`, so it cannot reach a log."""

import hashlib

from nacl.signing import SigningKey

from seeds.protocol.events import Draft, Event, canonical


class Key:
    def __init__(self, seed: bytes) -> None:
        self._secret = SigningKey(seed)
        self.id = bytes(self._secret.verify_key).hex()

    def __repr__(self) -> str:
        return f"Key({self.id})"

    def sign(self, draft: Draft, created_at: int) -> Event:
        payload = canonical(self.id, created_at, draft.kind, draft.tags, draft.content)
        digest = hashlib.sha256(payload).digest()
        signature = self._secret.sign(digest).signature.hex()
        return Event(
            digest.hex(), self.id, created_at, int(draft.kind), draft.tags, draft.content, signature
        )
