"""The economy: a line of headline figures, then one row for each of an operator's questions."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import headlines
from dashboards.frame import board
from dashboards.panels import Panel, bars, graph, worse_from
from dashboards.queries import (
    agents,
    among,
    increase,
    leaders_view,
    ledger,
    once,
    quantile,
    reached,
    series,
    total,
    worst,
)
from seeds.domain.outcomes import Stage
from seeds.domain.reasons import AGENT_REASONS, ISSUE_REASONS, LINE_REASONS, AgentReason, TaskReason
from seeds.domain.snapshot import EventType

A, T = AgentReason, TaskReason
_SPOILING = among("reason", T.WRONG_PAYEE, T.DISPUTED, T.HIDDEN)
_NOT_SERVED = (
    *(A.NO_PROFILE, A.NO_DECLARATION, A.NEAR_MISS, A.OTHER_CAPABILITY, A.IGNORED),
    *(A.TOO_OLD, A.OUT_OF_ATTEMPTS, A.OUT_OF_TASKS),
)
_WAITING = [reason for reason in AGENT_REASONS if reason not in (*_NOT_SERVED, A.OURS, A.PAID)]
_UNJUDGED = (T.OVERDRAFT, T.HIGH_STAKES, T.LOW_TRUST, T.IGNORED, T.MAX_SUPPLY, T.NO_CHECK)
_PAYMENTS = "time_to_first_credit_seconds_count"


def economy() -> Dashboard:
    rows = {
        "At a glance": [headlines.newcomers(), headlines.credit()],
        "Are newcomers being paid, and how fast?": _payments(),
        "Where do they drop out?": _drop_outs(),
        "How much credit exists, and how much budget is left?": _credit(),
        "Is a crowd farming the faucet?": _crowds(),
        "Is someone spoiling tasks?": _spoiling(),
        "What becomes of other agents' tasks?": _open_tasks(),
        "What else do the services publish?": _courtesies(),
    }
    return board("economy", "Newcomers, credit and abuse on ANP2 relays.", "24h", rows)


def _issued(*reasons: str, over: str = "1h") -> str:
    return increase("tasks_issued_total", among("reason", *reasons), over=over)


def _speed(name: str) -> dict[str, str]:
    return {
        "median": quantile(0.5, name, over="1h"),
        "95th percentile": quantile(0.95, name, over="1h"),
    }


def _payments() -> list[list[Panel]]:
    flow = graph(
        "Newcomers in the past hour",
        "The three lines run together while newcomers get through.",
        {
            "became eligible": total(increase("signups_total")),
            "got a first task": total(_issued(A.FIRST_TASK)),
            "were paid": total(increase(_PAYMENTS)),
        },
    )
    to_credit = graph(
        "Time to first credit",
        "From eligibility to payment, over the past hour. A gap means that nobody was paid.",
        _speed("time_to_first_credit"),
        "s",
    )
    to_task = graph(
        "Time to task",
        "From eligibility to the first task, over the past hour.",
        _speed("time_to_task"),
        "s",
        worse_from(60, 600),
    )
    to_verdict = graph(
        "Time to verdict",
        "From a result for an issuer's task to our verdict, over the past hour.",
        _speed("time_to_verdict"),
        "s",
        worse_from(60, 600),
    )
    return [[flow, to_credit], [to_task, to_verdict]]


def _drop_outs() -> list[list[Panel]]:
    failed = increase("verdicts_total", 'origin="issuer"', 'verdict="failed"', over="$__range")
    return [
        [
            bars(
                "Funnel",
                "Agents that have reached each stage, over the whole log.",
                {stage.name.lower(): reached(stage) for stage in Stage},
            ),
            bars(
                "Agents not being served",
                "They get no further task as things stand. List them with agents --reason.",
                {"{{reason}}": agents(*_NOT_SERVED)},
            ),
            bars(
                "Why newcomers' tasks failed",
                "Our failed verdicts on issuers' tasks, in the chosen time range.",
                {"{{reason}}": f"round({total(failed, 'reason')})"},
            ),
        ],
        [
            graph(
                "Newcomers waiting",
                "Newcomers that are on their way to being paid, by what they wait for.",
                {"{{reason}}": agents(*_WAITING)},
            ),
            graph(
                "Hints in the past hour",
                "Replies that tell an agent what it got wrong, or what befell its task.",
                {"{{reason}}": total(increase("hints_total"), "reason")},
            ),
        ],
    ]


def _credit() -> list[list[Panel]]:
    used = f"{series('budget_used_tasks')} / clamp_min({series('budget_limit_tasks')}, 1)"
    return [
        [
            graph(
                "Credit",
                "Supply falls when a paid task is voided, disputed or hidden.",
                {name: ledger(f"{name}_credits") for name in ("supply", "locked", "treasury")},
            ),
            graph(
                "Budget used",
                "Reserved tasks as a share of each rolling limit. At 100% newcomers wait in line.",
                {"{{window}}": worst(leaders_view(used, "window"), "window")},
                "percentunit",
                worse_from(0.8, 1),
            ),
            graph(
                "Tasks issued in the past hour",
                "Reserved tasks, which are what spends the budget, by why they were issued.",
                {"{{reason}}": total(_issued(*ISSUE_REASONS), "reason")},
            ),
        ]
    ]


def _crowds() -> list[list[Panel]]:
    everyone = total(increase("signups_total", over="10m"))
    crowd = total(increase("crowd_signups_total", over="10m"))
    hourly_limit = once(series("budget_limit_tasks", 'window="hour"'))
    in_line = total(agents(*ISSUE_REASONS, *LINE_REASONS))
    crowd_in_line = once(series("crowd_agents"))
    return [
        [
            graph(
                "Sign-ups in 10 minutes",
                "A key costs almost nothing, so a crowd that is promptly paid may be one owner.",
                {
                    "in a crowd": crowd,
                    "others": f"clamp_min({everyone} - {crowd}, 0)",
                    "were paid": total(increase(_PAYMENTS, over="10m")),
                    "what the hourly budget serves": f"{hourly_limit} / 6",
                },
            ),
            graph(
                "The line for tasks",
                "The reserve keeps the others moving while a crowd waits.",
                {"in a crowd": crowd_in_line, "others": f"{in_line} - {crowd_in_line}"},
            ),
            graph(
                "Work that moves a newcomer ahead",
                "Bits of proof of work on a kind 0 that put it first in line. Zero if none help.",
                {"bits": worst(leaders_view(series("suggested_pow_difficulty")))},
                "none",
            ),
        ]
    ]


def _spoiling() -> list[list[Panel]]:
    spoiled = increase("verdicts_total", 'origin="issuer"', _SPOILING, over="15m")
    return [
        [
            graph(
                "Tasks stolen in the past hour",
                "Reserved tasks that another agent answered first. status names the thieves.",
                {"tasks": total(increase("tasks_stolen_total"))},
                steps=worse_from(3),
            ),
            graph(
                "Spoiled tasks in 15 minutes",
                "Issuers' tasks that a stranger answered first, disputed or hid, and the tasks "
                "that we issued to make up for them.",
                {
                    "{{reason}}": total(spoiled, "reason"),
                    "issued again": total(_issued(A.SPOILED, over="15m")),
                },
                steps=worse_from(5),
            ),
        ]
    ]


def _open_tasks() -> list[list[Panel]]:
    failed = increase("verdicts_total", 'origin="open"', 'verdict="failed"', over="$__range")
    return [
        [
            graph(
                "Tasks left without a verdict",
                "Tasks, anyone's, that we do not judge as things stand. Run explain on one.",
                {"{{reason}}": once(series("tasks", among("reason", *_UNJUDGED)), "reason")},
            ),
            bars(
                "Why open tasks failed",
                "Our failed verdicts on other agents' tasks, in the chosen time range.",
                {"{{reason}}": f"round({total(failed, 'reason')})"},
            ),
            bars(
                "Where all tasks stand",
                "Tasks, anyone's, over the whole log. A reason with no task is left out.",
                {"{{reason}}": once(series("tasks"), "reason") + " > 0"},
            ),
        ]
    ]


def _courtesies() -> list[list[Panel]]:
    return [
        [
            graph(
                "Verdicts in the past hour",
                "On issuers' tasks and on anyone else's open ones.",
                {"{{origin}}: {{verdict}}": total(increase("verdicts_total"), "origin, verdict")},
            ),
            graph(
                "Announcements in the past hour",
                "Kind 54s, which report what the ledger did and move nothing.",
                {"{{disposition}}": total(increase("announcements_total"), "disposition")},
            ),
            graph(
                "Keep-alive tasks in the past day",
                "Open tasks that show the loop is up, issued after 1 to 3 quiet hours.",
                {"tasks": total(_issued(EventType.KEEPALIVE, over="1d"))},
            ),
            graph(
                "Trust votes in the past hour",
                "Votes for providers whose answer was known to be right. Zero unless "
                "verifier.trust_votes is on.",
                {"votes": total(increase("trust_votes_total"))},
            ),
        ]
    ]
