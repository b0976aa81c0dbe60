"""The services' health: are they up, keeping up with the relay, and able to publish?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from dashboards.panels import Panel, Steps, board, graph, headline, worse_from
from dashboards.queries import INSTANCE, among, increase, once, per_minute, quantile, series, total
from seeds.economy.reasons import HOLD_REASONS, TASK_REASONS

_ONE_IS_GOOD: Steps = [(None, "red"), (1, "green")]
_NONE_IS_GOOD: Steps = [(None, "green"), (1, "red")]
# The sweep is dated by the relay's clock, and by 0 until the first one ends.
_SWEEP_AGE = (
    f"time() - {series('clock_skew_seconds')} - ({series('last_sweep_timestamp_seconds')} > 0)"
)


def health() -> Dashboard:
    rows = {
        "At a glance": [_state(), _warnings()],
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
            {"{{instance}}": f'up{{job="anp2-seeds", {INSTANCE}}}'},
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
            "Longest wait",
            "How long the first newcomer in either line has waited for a task or a verdict.",
            {"": once(series("oldest_waiting_seconds"))},
            "s",
            worse_from(60, 600),
        ),
        headline(
            "Since the last sweep",
            "Since the slowest process last confirmed that it has the whole log.",
            {"": f"clamp_min({once(_SWEEP_AGE)}, 0)"},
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
            {"": once(series("duplicate_instance"))},
            "none",
            _NONE_IS_GOOD,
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
            {"": once(series("missing_events"))},
            steps=_NONE_IS_GOOD,
        ),
        headline(
            "Mirror rebuilds",
            "Times in the chosen range that the relay had lost events and was read afresh.",
            {"": once(in_range("mirror_rebuilds_total"))},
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
            {"": once(in_range("heartbeat_changes_total"))},
            steps=worse_from(1),
        ),
        headline(
            "Clock skew",
            "The largest gap between a process's clock and the relay's, which dates our events.",
            {"": once(f"abs({series('clock_skew_seconds')})")},
            "s",
            worse_from(10),
        ),
        headline(
            "Processes by version",
            "Two entries mean that an upgrade is half done.",
            {"{{version}}": total(series("build_info"), "version")},
        ),
    ]


def _following() -> list[list[Panel]]:
    return [
        [
            graph(
                "Longest wait by service",
                "The requester's wait also grows during a pause and while the budget is spent.",
                {"{{service}}": once(series("oldest_waiting_seconds"), "service")},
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
    held_agents = among("reason", *HOLD_REASONS)
    held_tasks = among("reason", *(reason for reason in HOLD_REASONS if reason in TASK_REASONS))
    quota = f"{series('quota_used_events')} / {series('quota_limit_events')}"
    return [
        [
            graph(
                "Quota used",
                "Each key's share of relay.events_per_minute. At 100% the relay sets our pace.",
                {"{{service}}": once(quota, "service")},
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
                "Agents and tasks held up by a plug-in, a refusal or too much proof of work.",
                {
                    "agents: {{reason}}": once(series("agents", held_agents), "reason"),
                    "tasks: {{reason}}": once(series("tasks", held_tasks), "reason"),
                },
            ),
            graph(
                "Proof of work",
                "Leading zero bits in use. Each further bit doubles the time to issue a task.",
                {"{{service}}": once(series("pow_difficulty"), "service")},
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
            graph(
                "Uptime",
                "A drop to zero is a restart.",
                {"{{instance}}": f"time() - {series('process_start_time_seconds')}"},
                "s",
            ),
        ]
    ]
