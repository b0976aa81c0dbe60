"""The services' health: are they up, keeping up with the relay, and able to publish?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.frame import board
from dashboards.panels import NONE_IS_GOOD, Panel, Steps, graph, headline, worse_from
from dashboards.queries import (
    SELECTED,
    agents,
    among,
    in_any_process,
    increase,
    leaders_view,
    once,
    per_minute,
    quantile,
    series,
    total,
    worst,
)
from seeds.domain.reasons import BLOCKED_REASONS, BlockedReason

_ONE_IS_GOOD: Steps = [(None, "red"), (1, "green")]
# The sweep is dated by the relay's clock, and by 0 until the first one ends.
_SWEEP_AGE = (
    f"time() - {series('clock_skew_seconds')} - ({series('last_sweep_timestamp_seconds')} > 0)"
)


def health() -> Dashboard:
    rows = {
        "At a glance": [_state(), _warnings()],
        "What changed?": _changes(),
        "Are we keeping up with the relay?": _following(),
        "Can we publish?": _publishing(),
        "How is the relay answering?": _relay(),
        "What do the processes use?": _processes(),
    }
    return board("health", "The TaskRequester's and the Verifier's processes.", "6h", rows)


def _state() -> list[Panel]:
    return [
        headline(
            "Up",
            "Whether Prometheus can scrape each process.",
            {"{{instance}}": f'up{{job="anp2-seeds", {SELECTED}}}'},
            "none",
            _ONE_IS_GOOD,
            {0: "Down", 1: "Up"},
        ),
        headline(
            "Ready",
            "Caught up with the relay and not stuck. If not, its /readyz says why.",
            {"{{instance}}": series("ready")},
            "none",
            _ONE_IS_GOOD,
            {0: "Not ready", 1: "Ready"},
        ),
        headline(
            "Role",
            "Only a leader publishes. A process with no Lease always leads.",
            {"{{instance}}": f"{series('leader')} + 2 * {series('lease_failing')}"},
            "none",
            [(None, "blue"), (1, "green"), (2, "red")],
            {0: "Standby", 1: "Leader", 2: "Standby, Lease failing", 3: "Leader, Lease failing"},
        ),
        headline(
            "Last reload",
            "A refused settings file changes nothing, and would stop the next start.",
            {"": worst(series("last_reload_failed"))},
            "none",
            NONE_IS_GOOD,
            {0: "Fine", 1: "Refused"},
        ),
        headline(
            "Longest wait",
            "How long the first newcomer in either line has waited for a task or a verdict.",
            {"": worst(leaders_view(series("oldest_waiting_seconds")))},
            "s",
            worse_from(60, 600),
        ),
        headline(
            "Since the last sweep",
            "Since the slowest process last confirmed that it has the whole log.",
            {"": f"clamp_min({worst(_SWEEP_AGE)}, 0)"},
            "s",
            worse_from(60, 300),
        ),
        headline(
            "Stream",
            "Without the live feed, polling still finds every event, a little later.",
            {"": f"min({series('stream_connected')})"},
            "none",
            [(None, "orange"), (1, "green")],
            {0: "Polling", 1: "Connected"},
        ),
        headline(
            "Duplicate instance",
            "Whether another process has signed with one of our keys in the past hour.",
            {"": worst(series("duplicate_instance"))},
            "none",
            NONE_IS_GOOD,
            {0: "None", 1: "Seen"},
        ),
    ]


def _warnings() -> list[Panel]:
    def in_range(name: str) -> str:
        return f"round({increase(name, over='$__range')})"

    return [
        headline(
            "Missing events",
            "Events that the relay counts but will not serve. Run anp2-seeds audit.",
            {"": in_any_process(series("missing_events"))},
            steps=NONE_IS_GOOD,
        ),
        headline(
            "Mirror rebuilds",
            "Times in the chosen range that the relay had lost events and was read afresh.",
            {"": in_any_process(in_range("mirror_rebuilds_total"))},
            steps=worse_from(1),
        ),
        headline(
            "Plug-in failures",
            "Calls in the chosen range that raised or hung. The log names the capability.",
            {"": total(in_range("plugin_failures_total"))},
            steps=worse_from(1),
        ),
        headline(
            "Heartbeat changes",
            "Changes of the relay's heartbeat.md in the chosen range: read it. Zero unless "
            "relay.heartbeat_url is set.",
            {"": in_any_process(in_range("heartbeat_changes_total"))},
            steps=worse_from(1),
        ),
        headline(
            "Clock skew",
            "The largest gap between a process's clock and the relay's, which dates our events.",
            {"": worst(f"abs({series('clock_skew_seconds')})")},
            "s",
            worse_from(10),
        ),
        headline(
            "Dropped log lines",
            "Lines in the chosen range that standard error did not take. Check the log's reader.",
            {"": total(in_range("log_lines_dropped_total"))},
            steps=worse_from(1),
        ),
        headline(
            "Orders",
            "The operator's pauses, resumes, ignores, approvals and reissues in the chosen range.",
            {"": total(in_range("orders_total"))},
        ),
        headline(
            "Processes by version",
            "Two entries mean that an upgrade is half done.",
            {"{{version}}": total(series("build_info"), "version")},
        ),
    ]


def _changes() -> list[list[Panel]]:
    return [
        [
            graph(
                "Who leads",
                "1 while a process may publish. Two lines cross at a failover.",
                {"{{instance}}": series("leader")},
                "none",
            ),
            graph(
                "Reloads in the past hour",
                "Each process counts its own. The log names the settings that changed.",
                {"{{instance}}: {{result}}": f"round({increase('reloads_total')})"},
            ),
            graph(
                "Uptime",
                "A drop to zero is a restart.",
                {"{{instance}}": f"time() - {series('process_start_time_seconds')}"},
                "s",
            ),
        ]
    ]


def _following() -> list[list[Panel]]:
    waits = leaders_view(series("oldest_waiting_seconds"), "service")
    return [
        [
            graph(
                "Longest wait by service",
                "The requester's wait also grows during a pause and while the budget is spent.",
                {"{{service}}": worst(waits, "service")},
                "s",
                worse_from(60, 600),
            ),
            graph(
                "Events read",
                "Events added to the mirror each minute, by kind.",
                {"kind {{kind}}": once(per_minute("events_total"), "kind")},
                "cpm",
            ),
        ],
        [
            graph(
                "Events that the stream missed",
                "Found only by the sweep. They are late, not lost.",
                {"{{instance}}": per_minute("events_swept_total")},
                "cpm",
            ),
            graph(
                "Stream reconnects",
                "A steady rate points at a proxy that cuts or buffers the stream.",
                {"{{instance}}": per_minute("stream_reconnects_total")},
                "cpm",
            ),
            graph(
                "Rejected events",
                "Events, frames and pages that were unusable. Any agent can cause bad_content.",
                {"{{reason}}": once(per_minute("events_rejected_total"), "reason")},
                "cpm",
            ),
        ],
    ]


def _publishing() -> list[list[Panel]]:
    blocks = (*BLOCKED_REASONS, BlockedReason.FETCHING)
    quota = f"{series('quota_used_events')} / {series('quota_limit_events')}"
    return [
        [
            graph(
                "Quota used",
                "Each key's share of relay.events_per_minute. At 100% the relay sets our pace.",
                {"{{service}}": worst(quota, "service")},
                "percentunit",
                worse_from(0.8, 1),
            ),
            graph(
                "Outbox",
                "Signed events that the log does not yet have, and those given up as stale or "
                "refused.",
                {
                    "{{service}}: waiting": total(series("outbox_events"), "service"),
                    "{{service}}: dropped in the past hour": total(
                        increase("outbox_dropped_total"), "service"
                    ),
                },
            ),
            graph(
                "Blocked work",
                "Agents and tasks held up by a plug-in, a refusal, a fetch or too much work.",
                {
                    "agents: {{reason}}": agents(*blocks),
                    "tasks: {{reason}}": once(series("tasks", among("reason", *blocks)), "reason"),
                },
            ),
            graph(
                "Proof of work",
                "Leading zero bits in use. Each further bit doubles the time to issue a task.",
                {"{{service}}": worst(series("pow_difficulty"), "service")},
                "none",
                worse_from(20),
            ),
        ]
    ]


def _relay() -> list[list[Panel]]:
    errors = per_minute("relay_errors_total")
    latency = quantile(0.95, "relay_request_duration", over="$__rate_interval", by="operation")
    return [
        [
            graph(
                "Relay errors by cause",
                "Failed requests. rate_limited means that the relay allows less than we send.",
                {"{{cause}}": total(errors, "cause")},
                "cpm",
            ),
            graph(
                "Relay errors by operation",
                "The same failures, by what we were doing.",
                {"{{operation}}": total(errors, "operation")},
                "cpm",
            ),
            graph(
                "Relay latency",
                "The 95th percentile. A gap means that no such request was made.",
                {"{{operation}}": latency},
                "s",
                worse_from(1),
            ),
        ]
    ]


def _processes() -> list[list[Panel]]:
    return [
        [
            graph(
                "CPU",
                "Share of one core, which is all that a process can use. Plug-ins are left out.",
                {"{{instance}}": f"rate({series('process_cpu_seconds_total')}[$__rate_interval])"},
                "percentunit",
                worse_from(0.8),
            ),
            graph(
                "Memory",
                "Resident size. The mirror is on disk, so this should level off.",
                {"{{instance}}": series("process_resident_memory_bytes")},
                "bytes",
            ),
            graph(
                "Mirror size",
                "Events held. Processes that follow one relay hold the same number.",
                {"{{instance}}": series("mirror_events")},
            ),
        ]
    ]
