"""What reconciling a key has changed, as far as an operator would want to hear."""

from attrs import frozen

from seeds.economy.reasons import Reason


@frozen
class SignedUp:
    agent: str
    name: str
    in_crowd: bool


@frozen
class Paid:
    agent: str
    task: str
    amount: int
    """What the agent received."""
    waited: float | None
    """Since it signed up, if this is a newcomer's first credit."""


@frozen
class Reversed:
    agent: str
    task: str
    amount: int


@frozen
class Stolen:
    agent: str
    task: str
    thief: str


@frozen
class GivenUp:
    agent: str
    reason: Reason


News = SignedUp | Paid | Reversed | Stolen | GivenUp
