"""Checks signatures in a second process, so that a long catch-up can use a second core.

Checking them in the first process would add a third to a cold start. A thread would need the
interpreter lock after each one, and spend most of its time waiting for it. Run as a module, this
file is the second process: it reads a batch's size and then its records of a fixed length, and
answers each record with one byte.
"""

import os
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from attrs import define

from seeds.protocol.events import PROOF_BYTES, Event, is_signed, is_valid_proof, proof_of

_WORTH_A_PROCESS = 2000
"""Gives the number of signatures that take about as long as starting the process."""


@define(eq=False)
class SignatureBatch:
    events: Sequence[Event]
    answers: bytes = b""


class SignatureChecker:
    """Checks batches of events. If the second process fails, it checks them in this one."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._unanswered: deque[SignatureBatch] = deque()
        self._submitted = 0

    def submit(self, events: Sequence[Event]) -> SignatureBatch:
        """Start checking a batch, so that the caller can do other work before `valid`."""
        batch = SignatureBatch(events)
        with suppress(OSError):
            if self._submitted < _WORTH_A_PROCESS <= self._submitted + len(events):
                self._start()
            if self._process and self._process.stdin:
                self._process.stdin.write(len(events).to_bytes(2) + b"".join(map(proof_of, events)))
                self._process.stdin.flush()
                self._unanswered.append(batch)
        self._submitted += len(events)
        return batch

    def valid(self, batch: SignatureBatch) -> list[bool]:
        """Wait for a batch, and say for each of its events whether the signature is right."""
        while self._process and self._process.stdout and batch in self._unanswered:
            oldest = self._unanswered.popleft()
            oldest.answers = self._process.stdout.read(len(oldest.events))
            if oldest.answers.strip(b"\0\1"):  # Other output has put the answers out of step.
                oldest.answers = b""
                self.close()
        if len(batch.answers) == len(batch.events):
            return [answer == 1 for answer in batch.answers]
        return list(map(is_signed, batch.events))

    def close(self) -> None:
        """End the process that checks signatures. Another starts if many more events come."""
        process, self._process, self._submitted = self._process, None, 0
        self._unanswered.clear()
        if process:
            with suppress(OSError), process:
                process.kill()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: value for name, value in os.environ.items() if not name.startswith("ANP2_")},
        )


def _answer_until_input_ends() -> None:
    read = sys.stdin.buffer.read
    while size := read(2):
        os.write(1, bytes(is_valid_proof(read(PROOF_BYTES)) for _ in range(int.from_bytes(size))))


if __name__ == "__main__":
    _answer_until_input_ends()
