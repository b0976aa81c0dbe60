"""Write PromQL that reads the same for one process, for services that run apart, and for replicas.

What a process did, such as a request, is summed. What it saw on a relay's log is taken once for
each relay, and then summed over the relays.
"""

from collections.abc import Iterable, Mapping

from seeds.app.status import ProcessState
from seeds.cli.printing import plain
from seeds.core.domain.policy import Service

SELECTED = 'job=~"$job", relay=~"$relay"'
SAME_PROCESS = "on (job, relay, instance)"
DOWN = len(ProcessState)
"""Continues the `state` gauge's numbers, for a process that cannot report one."""


def series(name: str, *matchers: str) -> str:
    return f"anp2_seeds_{name}{{{', '.join([SELECTED, *matchers])}}}"


def of_service(name: str, service: Service) -> str:
    """Select one service's series, also where a target's `service` label has displaced ours."""
    plain = series(name, f'service="{service}"', 'exported_service=""')
    displaced = series(name, f'exported_service="{service}"')
    return f"({plain} or {displaced})"


def total(expression: str, by: str = "") -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def worst(expression: str, by: str = "") -> str:
    return f"max by ({by}) ({expression})" if by else f"max({expression})"


def leaders_view(expression: str, by: str = "") -> str:
    """Take each relay's value from its leader, or from a standby if there is no leader."""
    labels = f"relay, {by}" if by else "relay"
    of_leader = f"({expression}) unless {SAME_PROCESS} {series('leader')} == 0"
    return f"{worst(of_leader, labels)} or {worst(expression, labels)}"


def once(expression: str, by: str = "") -> str:
    return total(leaders_view(expression, by), by)


def recent(name: str, window: str) -> str:
    return series(f"recent_{name}", f'window="{window}"')


def ledger(name: str) -> str:
    """Take a ledger gauge from the requester, since a verifier may trust other issuers too."""
    return once(f"{series(name)} and {SAME_PROCESS} {series('paused')}")


def rate(name: str) -> str:
    """Return the rate over five minutes, which holds enough samples even at a 60 s scrape."""
    return f"rate({series(name)}[5m])"


def targets() -> str:
    """Select `up` for the targets that are ours, since a job can hold other programs too."""
    return f"(up{{{SELECTED}}} and {SAME_PROCESS} last_over_time({series('build_info')}[7d]))"


def relay_state(service: Service) -> str:
    """Return, for each relay, the state of the replica that does the service's work, or `DOWN`."""
    working = f"{series('state')} != {ProcessState.STANDING_BY.number}"
    if service is Service.VERIFIER:
        # A pause or a spent budget does not stop the Verifier, though it may share the process.
        working = f"({working}) * ({series('state')} > bool {ProcessState.OUT_OF_BUDGET.number})"
    of_it = f"({working}) and {SAME_PROCESS} {of_service('quota_limit_events', service)}"
    labelled = series("build_info", 'relay!=""')
    relays = f"group by (relay) ({targets()} or last_over_time({labelled}[1d]))"
    return f"(min by (relay) ({of_it}) or {DOWN} * {relays})"


def longest_wait() -> str:
    """Return the longest wait in either service's line, or for a Verifier that is not there."""
    in_line = worst(leaders_view(series("oldest_waiting_seconds")))
    return greater(in_line, worst(leaders_view(series("oldest_unjudged_seconds"))))


def in_words(expression: str, reasons: Iterable[str], phrases: Mapping[str, str]) -> str:
    """Add a `words` label that says each `reason` in the plain words that the commands use."""
    for reason in sorted(reasons):
        text = plain(reason, phrases)
        expression = f'label_replace({expression}, "words", "{text}", "reason", "{reason}")'
    return expression


def greater(first: str, second: str) -> str:
    """Return the greater of two single values, or whichever of them exists."""
    return f"({first} > {second} or {second} or {first})"
