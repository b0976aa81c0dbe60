"""Runs the real command with one thing done to it from outside.

python launcher.py kill STEP KIND run ...   SIGKILL at that step of publishing that kind
python launcher.py skew SECONDS run ...     this host's clock is off by so much
python launcher.py disk BYTES run ...       no file can grow past that size
"""

import json
import os
import resource
import signal
import sys
import time

STEPS = ("decided", "signed", "stored", "sent", "echoed", "mirrored")


def program(*words):
    # A skewed clock must be in place before the imports, so that one cannot be forked.
    how = ["-P", __file__] if words[0] == "skew" else ["-m", __name__]
    return [sys.executable, *how, *map(str, words)]


def kill(step, kind):
    from seeds.core.engine.ingester import Ingester
    from seeds.core.publishing.publisher import Publisher
    from seeds.core.relay.client import RelayClient
    from seeds.core.store.events import Events
    from seeds.core.store.outbox import Outbox
    from seeds.protocol.events import Key

    signed = set()

    def reached(this_step, this_kind):
        if (this_step, this_kind) == (step, int(kind)):
            os.kill(os.getpid(), signal.SIGKILL)

    def after(owner, name, then):
        original = getattr(owner, name)

        def wrapped(self, first, *rest):
            result = original(self, first, *rest)
            then(first, result)
            return result

        setattr(owner, name, wrapped)

    def note_signed(_draft, event):
        signed.add(event.id)
        reached("signed", event.kind)

    def if_ours(this_step, events):
        for event in events:
            if event.id in signed:
                reached(this_step, event.kind)

    def traced(client, *args, **options):
        """Report the moment at which an event has been written and its answer is still to come."""

        async def trace(name, _details):
            if "content" in options and name.endswith("receive_response_headers.started"):
                reached("sent", json.loads(options["content"])["kind"])

        return request(client, *args, **options, extensions={"trace": trace})

    sign, request = Publisher._sign, RelayClient.request
    Publisher._sign = lambda self, job: reached("decided", job.draft.kind) or sign(self, job)
    RelayClient.request = traced
    after(Key, "sign", note_signed)
    after(Outbox, "add", lambda entry, _: reached("stored", entry.event.kind))
    # This step is inside the transaction, and the next is after it.
    after(Events, "add", lambda arrivals, _: if_ours("echoed", [a.event for a in arrivals]))
    after(Ingester, "store", lambda events, _: if_ours("mirrored", events))


def skew(seconds):
    true_time = time.time
    time.time = lambda: true_time() + float(seconds)


def disk(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size), int(size)))


if __name__ == "__main__":
    mischief = {"kill": kill, "skew": skew, "disk": disk}[sys.argv.pop(1)]
    mischief(*(sys.argv.pop(1) for _ in range(mischief.__code__.co_argcount)))

    from seeds.cli.main import main

    main()
