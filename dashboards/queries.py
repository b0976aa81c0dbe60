"""PromQL that reads the same for one process and for two.

What a process did (a task, a verdict, a request) is summed. What it saw of the log (the ledger,
events, the heartbeat) is the same in every process, so it is taken once.
"""

INSTANCE = 'instance=~"$instance"'


def series(name: str, *matchers: str) -> str:
    return f"anp2_seeds_{name}{{{', '.join([INSTANCE, *matchers])}}}"


def among(label: str, *values: str) -> str:
    return f'{label}=~"{"|".join(values)}"'


def total(expression: str, by: str = "") -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def once(expression: str, by: str = "") -> str:
    return f"max by ({by}) ({expression})" if by else f"max({expression})"


def ledger(name: str) -> str:
    """The requester's view if it is selected, since a verifier may trust other issuers too."""
    requesters = f"{series(name)} and on (job, instance) {series('paused')}"
    return f"{once(requesters)} or {once(series(name))}"


def increase(name: str, *matchers: str, over: str = "1h") -> str:
    return f"increase({series(name, *matchers)}[{over}])"


def per_minute(name: str, *matchers: str) -> str:
    return f"60 * rate({series(name, *matchers)}[$__rate_interval])"


def quantile(share: float, name: str, *, over: str, by: str = "") -> str:
    buckets = f"rate({series(f'{name}_seconds_bucket')}[{over}])"
    return f"histogram_quantile({share}, {total(buckets, f'le, {by}' if by else 'le')})"
