"""The economy: a line of headline figures, then one row for each of an operator's questions."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from dashboards.panels import Panel, bars, board, graph, headline, worse_from
from dashboards.queries import among, increase, ledger, once, quantile, series, total
from seeds.economy.onboarding import Stage
from seeds.economy.reasons import HOLD_REASONS, ISSUE_REASONS, LINE_REASONS, Reason

_SPOILING = among("reason", Reason.WRONG_PAYEE, Reason.DISPUTED, Reason.HIDDEN)
_IN_LINE = (*ISSUE_REASONS, *LINE_REASONS)
_PAYMENTS = "time_to_first_credit_seconds_count"


def economy() -> Dashboard:
    rows = {
        "At a glance": [_newcomer_headlines(), _credit_headlines()],
        "Are newcomers being paid, and how fast?": _payments(),
        "Where do they drop out?": _drop_outs(),
        "How much credit exists, and how much budget is left?": _credit(),
        "Is someone spoiling tasks or farming the faucet?": _abuse(),
        "What else do the services publish?": _courtesies(),
    }
    return board("economy", "Newcomers, credit and abuse on one ANP2 relay.", "24h", rows)


def _agents(*reasons: Reason) -> str:
    return once(series("agents", among("reason", *reasons)), "reason")


def _reached(stage: Stage) -> str:
    return once(series("funnel_agents", f'stage="{stage.name.lower()}"'))


def _issued(*reasons: Reason, over: str = "1h") -> str:
    return increase("tasks_issued_total", among("reason", *reasons), over=over)


def _speed(name: str) -> dict[str, str]:
    return {
        "median": quantile(0.5, name, over="1h"),
        "95th percentile": quantile(0.95, name, over="1h"),
    }


def _newcomer_headlines() -> list[Panel]:
    return [
        headline(
            "Newcomers paid",
            "Agents that a bootstrap task pays, over the whole log.",
            {"": _reached(Stage.PAID)},
        ),
        headline(
            "Share paid",
            "Of the agents that ever got a task, those that are paid.",
            {"": f"{_reached(Stage.PAID)} / ({_reached(Stage.ISSUED)} > 0)"},
            "percentunit",
            [(None, "orange"), (0.5, "green")],
        ),
        headline(
            "Median time to credit",
            "From eligibility to payment, in the chosen time range. It includes the newcomer's "
            "own time to answer.",
            {"": quantile(0.5, "time_to_first_credit", over="$__range") + " >= 0"},
            "s",
        ),
        headline(
            "In line for a task",
            "Newcomers held up by the relay's quota, the budget or a pause.",
            {"": total(_agents(*_IN_LINE))},
            steps=worse_from(10, 100),
        ),
        headline(
            "Awaiting a verdict",
            "Newcomers that have answered. If this stays above zero, run anp2-seeds doctor.",
            {"": total(_agents(Reason.AWAITING_VERDICT))},
            steps=worse_from(1, 10),
        ),
        headline(
            "Issuance",
            "Set by anp2-seeds pause and resume. Verdicts go on during a pause.",
            {"": once(series("paused"))},
            "none",
            worse_from(1),
            {0: "Running", 1: "Paused"},
        ),
    ]


def _credit_headlines() -> list[Panel]:
    def tasks_left(window: str) -> Panel:
        matcher = f'window="{window}"'
        left = f"{series('budget_limit_tasks', matcher)} - {series('budget_used_tasks', matcher)}"
        return headline(
            f"Tasks left this {window}",
            f"What remains of requester.tasks_per_{window}, in a rolling {window}.",
            {"": f"clamp_min(min({left}), 0)"},
            steps=[(None, "red"), (1, "green")],
        )

    committed = f"{series('supply_credits')} + {series('locked_credits')}"
    return [
        headline(
            "Credit supply",
            "Credit that the issuer has paid out, the treasury's fees included.",
            {"": ledger("supply_credits")},
        ),
        headline(
            "Locked credit",
            "Rewards of the issuer's tasks that are open or await a verdict.",
            {"": ledger("locked_credits")},
        ),
        headline(
            "Treasury",
            "The fee account's balance: a tenth of every paid task, anyone's.",
            {"": ledger("treasury_credits")},
        ),
        tasks_left("hour"),
        tasks_left("day"),
        headline(
            "Supply ceiling used",
            "Credit paid plus locked, as a share of requester.max_supply. Zero if none is set.",
            {"": once(f"({committed}) / clamp_min({series('max_supply_credits')}, 1)")},
            "percentunit",
            worse_from(0.9, 1),
        ),
    ]


def _payments() -> list[list[Panel]]:
    flow = graph(
        "Newcomers in the past hour",
        "The three lines run together while newcomers get through.",
        {
            "became eligible": total(increase("signups_total")),
            "got a first task": total(_issued(Reason.FIRST_TASK)),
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
    slips = (Reason.NO_PROFILE, Reason.NO_DECLARATION, Reason.NEAR_MISS)
    not_for_us = (Reason.OTHER_CAPABILITY, Reason.IGNORED)
    given_up = (Reason.TOO_OLD, Reason.OUT_OF_ATTEMPTS, Reason.OUT_OF_TASKS)
    in_progress = (Reason.AWAITING_RESULT, Reason.AWAITING_VERDICT, Reason.COOLING_OFF)
    failed = increase("verdicts_total", 'origin="issuer"', 'verdict="failed"', over="$__range")
    return [
        [
            bars(
                "Funnel",
                "Agents that have reached each stage, over the whole log.",
                {stage.name.lower(): _reached(stage) for stage in Stage},
            ),
            bars(
                "Agents not being served",
                "They get no further task as things stand. For one agent, run anp2-seeds explain.",
                {"{{reason}}": _agents(*slips, *not_for_us, *given_up)},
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
                {"{{reason}}": _agents(*_IN_LINE, *in_progress, Reason.CHECKING, *HOLD_REASONS)},
            ),
            graph(
                "Hints in the past hour",
                "Replies that tell an agent what it got wrong, once for each agent and cause.",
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
                {"{{window}}": once(used, "window")},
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


def _abuse() -> list[list[Panel]]:
    spoiled = increase("verdicts_total", 'origin="issuer"', _SPOILING, over="15m")
    hourly_limit = once(series("budget_limit_tasks", 'window="hour"'))
    return [
        [
            graph(
                "Spoiled tasks in 15 minutes",
                "Issuers' tasks that a stranger answered first, disputed or hid, and the tasks "
                "that we issued to make up for them.",
                {
                    "{{reason}}": total(spoiled, "reason"),
                    "issued again": total(_issued(Reason.SPOILED, over="15m")),
                },
                steps=worse_from(5),
            ),
            graph(
                "Sign-ups in 10 minutes",
                "A key costs almost nothing, so a burst that is promptly paid may be one owner.",
                {
                    "became eligible": total(increase("signups_total", over="10m")),
                    "were paid": total(increase(_PAYMENTS, over="10m")),
                    "what the hourly budget serves": f"{hourly_limit} / 6",
                },
            ),
            graph(
                "Open tasks held by the overdraft",
                "Strangers' tasks left without a verdict because the requester is too far in debt.",
                {"tasks": once(series("tasks", among("reason", Reason.OVERDRAFT)))},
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
                {"tasks": total(_issued(Reason.KEEPALIVE, over="1d"))},
            ),
            graph(
                "Trust votes in the past hour",
                "Votes for providers whose answer was known to be right. Zero unless "
                "verifier.trust_votes is on.",
                {"votes": total(increase("trust_votes_total"))},
            ),
        ]
    ]
