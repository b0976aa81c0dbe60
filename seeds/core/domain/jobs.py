"""The operator's jobs: what the file asks for, and what the log says of each offer and provider."""

from enum import StrEnum
from typing import NamedTuple


class Job(NamedTuple):
    """Holds one row of the jobs file."""

    id: str
    capability: str
    input_json: str
    reward: int


class JobState(StrEnum):
    WAITING = "waiting"
    OFFERED = "offered"
    REVIEW = "review"
    DONE = "done"
    GIVEN_UP = "given_up"


class OfferState(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    REVIEW = "review"
    DONE = "done"
    LAPSED = "lapsed"
    """The agent did not answer in time, or the job was taken back from it."""
    FAILED = "failed"
    """The check or the operator found the agent's answer wrong."""
    SPOILED = "spoiled"
    """Something other than the agent's answer closed the task."""


class Offer(NamedTuple):
    """Describes one task that offers a job to one agent."""

    task: str
    job: str
    agent: str
    capability: str
    reward: int
    issued_at: int
    state: str
    changed_at: float
    """Says when it came to be in that state."""
    result: str | None = None
    score: float | None = None
    is_accepted: bool = False
    """Says whether the agent has sent a kind 51, to show that it is at work."""


class TrackRecord(NamedTuple):
    """Sums up an agent's latest offers. A time of 0 means never."""

    is_busy: bool = False
    offered_at: int = 0
    delivered_at: float = 0
    """Says when it last gave an answer that was paid or is in review."""
    passed_over_at: float = 0


class Provider(NamedTuple):
    """Describes an agent that can take a job now."""

    agent: str
    alive_at: float
    delivered_at: float
