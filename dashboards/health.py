"""Build the Health dashboard, which opens with which relay or process is in trouble."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.frame import STATES, Row, alerts_panel, board, longest_wait_panel, troubles
from dashboards.panels import Panel, Words, counts, graph, listing
from dashboards.queries import (
    DOWN,
    SAME_PROCESS,
    of_service,
    once,
    rate,
    relay_state,
    series,
    targets,
    total,
    worst,
)
from seeds.app.status import ProcessState
from seeds.core.domain.policy import Service
from seeds.core.domain.reasons import BLOCKED_REASONS

_PROCESS = "{{relay}} {{instance}}"
_STATES: Words = {
    **STATES,
    ProcessState.PAYING.number: ("Working", "green"),
    ProcessState.STANDING_BY.number: ("Standing by", "blue"),
}


def health() -> Dashboard:
    rows = [_trouble(), _details(), _relay(), _publishing(), _processes()]
    return board("health", "The TaskRequester's and the Verifier's processes.", "6h", rows)


def _trouble() -> Row:
    services = listing(
        "Services",
        "What each service is doing on each relay. Down means that no replica of it leads.",
        {f"{{{{relay}}}} {service}": relay_state(service) for service in Service},
        words=_STATES,
        empty="No process found",
    )
    processes = listing(
        "Processes",
        "What each process is doing. Down means that Prometheus cannot scrape it.",
        {_PROCESS: f"{series('state')} or {SAME_PROCESS} {DOWN} * ({targets()} == bool 0)"},
        words=_STATES,
        empty="No process found",
    )
    return Row("What is in trouble?", 5, [(12, services), (12, processes)])


def _details() -> Row:
    panels = [(4, longest_wait_panel()), (10, alerts_panel()), (10, _problems())]
    return Row("What needs attention?", 6, panels)


def _problems() -> Panel:
    def in_range(name: str) -> str:
        return f"round(increase({series(f'{name}_total')}[$__range]))"

    blocked = f'reason=~"{"|".join(BLOCKED_REASONS)}"'
    found = troubles() | {
        "processes down": f"count({targets()} == 0)",
        "restarts": total(f"changes({series('process_start_time_seconds')}[$__range])"),
        "decision failures": total(in_range("decision_failures")),
        "plug-in failures": total(in_range("plugin_failures")),
        "unsent events dropped": total(in_range("outbox_dropped")),
        "log lines dropped": total(in_range("log_lines_dropped")),
        "mirror rebuilds": once(in_range("mirror_rebuilds")),
        "heartbeat changes": once(in_range("heartbeat_changes")),
        "blocked agents": once(total(series("agents", blocked), "job, relay, instance")),
        "blocked tasks": once(total(series("tasks", blocked), "job, relay, instance")),
        "missing events": once(series("missing_events")),
        "settings or jobs refused": total(series("last_reload_failed")),
        "duplicate instance": total(series("duplicate_instance")),
        "Lease failing": total(series("lease_failing")),
        "no live feed": f"count({series('stream_connected')} == 0)",
        "clock off by 10 s": f"count(abs({series('clock_skew_seconds')}) > 10)",
    }
    return counts(
        "Problems",
        "Only those that have occurred are shown. Failures, drops, restarts and changes are "
        "counted over the time range, and the rest as they stand now. anp2-seeds doctor says more.",
        found,
        colour="orange",
    )


def _relay() -> Row:
    buckets = total(rate("relay_request_duration_seconds_bucket"), "le, operation")
    is_working = f"({series('ready')} or {SAME_PROCESS} {targets()})"
    not_ready = graph(
        "Not working",
        "1 while a process is down, behind the relay or unable to publish.",
        {_PROCESS: worst(f"1 - {is_working}", "relay, instance")},
        is_trouble=True,
    ).max(1)
    errors = graph(
        "Relay errors",
        "Failed requests a minute. rate_limited means that the relay allows less than we send.",
        {"{{cause}}": f"60 * {total(rate('relay_errors_total'), 'cause')}"},
        "suffix:/min",
    )
    latency = graph(
        "Relay latency",
        "The 95th percentile, estimated from buckets. A gap means that no such request was made.",
        {"{{operation}}": f"histogram_quantile(0.95, {buckets})"},
        "s",
    )
    feed = graph(
        "Trouble with the live feed",
        "A steady rate points at a proxy that cuts or buffers the stream. Missed events are only "
        "late, because the sweep finds them. Any agent can send an unusable one.",
        {
            "reconnects": f"60 * {total(rate('stream_reconnects_total'))}",
            "missed events": f"60 * {total(rate('events_swept_total'))}",
            "unusable events": f"60 * {total(once(rate('events_rejected_total'), 'reason'))}",
        },
        "suffix:/min",
    )
    panels = [(12, not_ready), (12, errors), (12, latency), (12, feed)]
    return Row("Following the relay", 8, panels, collapsed=True)


def _publishing() -> Row:
    def by_service(name: str) -> dict[str, str]:
        return {service.value: worst(of_service(name, service)) for service in Service}

    waits = graph(
        "Longest wait by service",
        "The requester's wait also grows during a pause and while the budget is spent.",
        by_service("oldest_waiting_seconds")
        | {"answers, as the requester sees them": worst(series("oldest_unjudged_seconds"))},
        "s",
    )
    quota = graph(
        "Quota used",
        "Each key's share of relay.events_per_minute. At 100% the relay sets our pace.",
        {
            service.value: worst(
                f"{of_service('quota_used_events', service)} / {series('quota_limit_events')}"
            )
            for service in Service
        },
        "percentunit",
    ).axis_soft_max(1)
    outbox = graph(
        "Outbox", "Signed events that the log does not yet have.", by_service("outbox_events")
    )
    return Row("Publishing", 8, [(8, waits), (8, quota), (8, outbox)], collapsed=True)


def _processes() -> Row:
    cpu = graph(
        "CPU",
        "The share of one core, without the plug-ins' processes.",
        {_PROCESS: worst(rate("process_cpu_seconds_total"), "relay, instance")},
        "percentunit",
    )
    memory = graph(
        "Memory",
        "Resident size. The mirror is on disk, so this should level off.",
        {_PROCESS: worst(series("process_resident_memory_bytes"), "relay, instance")},
        "bytes",
    )
    versions = counts(
        "Processes by version",
        "Two entries mean that an upgrade is half done.",
        {"{{version}}": total(series("build_info"), "version")},
    )
    return Row("Resources", 8, [(8, cpu), (8, memory), (8, versions)], collapsed=True)
