"""A jobs file, and paid agents that answer the jobs offered to them on the real relay."""

import csv
import random

from seeds.capabilities.translation import phrasebook
from tests.support.agents import Actor
from tests.support.waiting import wait_until


def phrases(count):
    """Return that many different sentences whose right translation the grammar knows."""
    rng, found = random.Random(0), {}
    while len(found) < count:
        found[phrasebook.compose(rng)] = None
    return list(found)


def write_jobs(home, rows, header=("id", "text")):
    path = home.folder / "jobs.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    home.configure({"requester.jobs": str(path)})
    return path


def job_of(task):
    return next((tag[1] for tag in task["tags"] if tag[0] == "job"), None)


class Worker(Actor):
    """Answers each job offered to it with `output`, or rightly if that is None."""

    def __init__(self, relay, output=None):
        super().__init__(relay)
        self.output, self.answered = output, set()

    def qualify(self, *capabilities):
        self.earn()
        if capabilities:
            names = [{"id": name} for name in capabilities]
            self.publish(4, {"capabilities": names}, at=self.tasks()[0]["created_at"] + 2)
        return self

    def offers(self):
        return [task for task in self.relay.events(50, tag=("p", self.id)) if job_of(task)]

    def await_offer(self, number=1):
        wait_until(lambda: len(self.offers()) >= number, f"offer {number} to {self.id}")
        return self.offers()[number - 1]

    def work(self):
        for task in self.offers():
            if task["id"] not in self.answered:
                self.answered.add(task["id"])
                self.answer(task) if self.output is None else self.result(task["id"], self.output)


def paid_jobs(relay):
    """Return the job of each task that the relay's own ledger pays, so a repeat shows twice."""
    verdicts = {(e["body"]["task_id"], e["body"]["verdict"]) for e in relay.events(53)}
    paid = {
        task for task, word in verdicts if word == "passed" and (task, "failed") not in verdicts
    }
    return sorted(job_of(task) for task in relay.events(50) if job_of(task) and task["id"] in paid)


def work_until(workers, condition, timeout=60):
    def step():
        for worker in workers:
            worker.work()
        return condition()

    return wait_until(step, "the jobs", timeout)
