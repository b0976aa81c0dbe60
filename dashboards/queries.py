"""PromQL that reads the same for one process, for services apart, and for replicas.

What a process did (a task, a verdict, a request) is summed. What it saw of a relay's log (the
ledger, events, the heartbeat) is taken once for each relay, and then summed over the relays.
"""

from seeds.domain.outcomes import Stage

RELAY = 'relay=~"$relay"'
SELECTED = f'{RELAY}, instance=~"$instance"'
SAME_PROCESS = "on (job, relay, instance)"


def series(name: str, *matchers: str) -> str:
    return f"anp2_seeds_{name}{{{', '.join([SELECTED, *matchers])}}}"


def among(label: str, *values: str) -> str:
    return f'{label}=~"{"|".join(values)}"'


def total(expression: str, by: str = "") -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def worst(expression: str, by: str = "") -> str:
    return f"max by ({by}) ({expression})" if by else f"max({expression})"


def leaders_view(expression: str, by: str = "") -> str:
    """For each relay. A standby may be behind, so its view counts only where there is no other."""
    return _first_of([_unless_standby(expression), expression], by)


def once(expression: str, by: str = "") -> str:
    return total(leaders_view(expression, by), by)


def in_any_process(expression: str) -> str:
    """For what each process counts for itself, leader or not."""
    return total(worst(expression, "relay"))


def ledger(name: str) -> str:
    """The requester's view if it is selected, since a verifier may trust other issuers too."""
    requesters = f"{series(name)} and {SAME_PROCESS} {series('paused')}"
    return total(
        _first_of([_unless_standby(requesters), _unless_standby(series(name)), series(name)])
    )


def agents(*reasons: str) -> str:
    return once(series("agents", among("reason", *reasons)), "reason")


def reached(stage: Stage) -> str:
    return once(series("funnel_agents", f'stage="{stage.name.lower()}"'))


def increase(name: str, *matchers: str, over: str = "1h") -> str:
    return f"increase({series(name, *matchers)}[{over}])"


def per_minute(name: str, *matchers: str) -> str:
    return f"60 * rate({series(name, *matchers)}[$__rate_interval])"


def quantile(share: float, name: str, *, over: str, by: str = "") -> str:
    buckets = f"rate({series(f'{name}_seconds_bucket')}[{over}])"
    return f"histogram_quantile({share}, {total(buckets, f'le, {by}' if by else 'le')})"


def _unless_standby(expression: str) -> str:
    return f"{expression} unless {SAME_PROCESS} {series('leader')} == 0"


def _first_of(expressions: list[str], by: str = "") -> str:
    return " or ".join(worst(each, f"relay, {by}" if by else "relay") for each in expressions)
