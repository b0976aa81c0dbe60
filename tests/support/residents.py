"""Careless bots for the real relay. Each answers every task that it can see, once."""

import json
import threading
from contextlib import contextmanager

from tests.support.agents import DEMO, Actor

SEES = {
    "sample loop": lambda tags, body: DEMO in (tags.get("cap_wanted"), tags.get("cap")),
    "translator": lambda tags, body: (
        DEMO in (tags.get("cap_wanted"), tags.get("cap"), body.get("cap"))
    ),
    "provider": lambda tags, body: body.get("capability") not in (None, DEMO),
}


class Resident(Actor):
    def __init__(self, relay, sort="sample loop"):
        super().__init__(relay)
        self.sort, self.polled, self.answered = sort, set(), set()

    def poll(self):
        for task in self.relay.http.get("/events", params={"kinds": 50, "limit": 100}).json():
            tags, body = {tag[0]: tag[1] for tag in task["tags"]}, json.loads(task["content"])
            if task["id"] not in self.polled and SEES[self.sort](tags, body):
                self.answered.add(task["id"])
                if self.sort == "provider":
                    self.answer(task | {"body": body})
                else:
                    self.result(task["id"], {"text": body["input"]["text"].upper()})
            self.polled.add(task["id"])


@contextmanager
def polling(residents, every):
    def keep_polling(resident, phase):
        pause = phase
        while not stop.wait(pause):
            resident.poll()
            pause = every

    stop = threading.Event()
    threads = [
        threading.Thread(target=keep_polling, args=(resident, every * number / len(residents)))
        for number, resident in enumerate(residents)
    ]
    for thread in threads:
        thread.start()
    try:
        yield residents
    finally:
        stop.set()
        for thread in threads:
            thread.join()
