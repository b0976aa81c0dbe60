"""The operator's orders, and what stands once they are all applied."""

from collections.abc import Iterable, Mapping, Set
from enum import StrEnum

from attrs import Factory, frozen

from seeds.protocol.bodies import Order

AGENTS_PER_ORDER = 900  # fits the relay's 64 KB


class Verb(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"
    IGNORE = "ignore"
    UNDO_IGNORE = "undo_ignore"
    APPROVE = "approve"
    UNDO_APPROVE = "undo_approve"
    REISSUE = "reissue"


@frozen
class Orders:
    paused: bool = False
    ignored: Mapping[str, float] = Factory(dict)
    """Since when."""
    approved: Set[str] = frozenset()
    reissues: Mapping[str, int] = Factory(dict)
    """How many tasks the agent had when one more was asked for."""
    latest: float = 0
    """When the last order was given."""

    def differences(self, other: "Orders") -> set[str]:
        """The agents that the two treat differently."""
        changed = {*self.ignored.items()} ^ {*other.ignored.items()}
        changed |= {*self.reissues.items()} ^ {*other.reissues.items()}
        return {agent for agent, _ in changed} | {*self.approved ^ other.approved}


def standing(orders: Iterable[Order]) -> Orders:
    paused, latest = False, 0.0
    ignored: dict[str, float] = {}
    approved: set[str] = set()
    reissues: dict[str, int] = {}
    for order in sorted(orders, key=lambda order: (order.at, order.id)):
        latest = order.at
        match order.verb:
            case Verb.PAUSE | Verb.RESUME:
                paused = order.verb == Verb.PAUSE
            case Verb.IGNORE:
                for agent in order.agents:
                    ignored.setdefault(agent, order.at)
            case Verb.UNDO_IGNORE:
                for agent in order.agents:
                    ignored.pop(agent, None)
            case Verb.APPROVE:
                approved.update(order.agents)
            case Verb.UNDO_APPROVE:
                approved.difference_update(order.agents)
            case Verb.REISSUE:
                reissues.update(dict.fromkeys(order.agents, order.tasks))
    return Orders(paused, ignored, approved, reissues, latest)
