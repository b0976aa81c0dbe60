"""Build the Economy dashboard. Its first screen answers three questions, and the rest folds."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.frame import STATES, Row, alerts_panel, board, longest_wait_panel, troubles
from dashboards.panels import Panel, counts, graph, headline, tally
from dashboards.queries import (
    DOWN,
    greater,
    in_words,
    leaders_view,
    ledger,
    once,
    recent,
    relay_state,
    series,
    total,
    worst,
)
from seeds.cli.printing import OF_AGENTS, OF_TASKS
from seeds.core.domain.decisions import Stage
from seeds.core.domain.policy import Service
from seeds.core.domain.reasons import AGENT_REASONS, TASK_REASONS

_NO_CEILING, _NOT_SHRINKING = -1, -2


def economy() -> Dashboard:
    rows = [_paying(), _newcomers(), _alive(), _newcomers_in_detail(), _market(), _credit()]
    return board("economy", "Newcomers, credit and trade on ANP2 relays.", "7d", rows)


def _in_week(name: str) -> str:
    return once(recent(name, "week"))


def _in_day(name: str) -> str:
    return once(recent(name, "day"))


def _paying() -> Row:
    requester, verifier = (worst(relay_state(service)) for service in Service)
    status = headline(
        "Status",
        "Whether a newcomer who joined now would be paid. It needs both services, and shows the "
        "worst of the chosen relays. Health says which process is in trouble.",
        f"{greater(requester, verifier)} or vector({DOWN})",
        "none",
        words=STATES,
        empty="Down",
        text_size=32,
    )
    last_payment = headline(
        "Last payment",
        "When an issuer last paid anyone, whether a newcomer or for a job.",
        f"1000 * max(last_over_time({series('last_payment_timestamp_seconds')}[1d]))",
        "dateTimeFromNow",
        words={0: ("Waiting for the first newcomer", "text")},
        text_size=22,
    )
    return Row(
        "Is it paying now?",
        4,
        [(6, status), (6, last_payment), (4, longest_wait_panel()), (8, alerts_panel())],
    )


def _newcomers() -> Row:
    joined = tally(
        "Newcomers joined",
        "Agents that published a profile and declared one of our capabilities.",
        _in_week("joined_agents"),
    )
    paid = tally("Newcomers paid", "Agents that a bootstrap task paid.", _in_week("paid_agents"))
    lost = tally(
        "Newcomers lost",
        "Agents that joined, are not paid and get no more tasks.",
        _in_week("lost_agents"),
        "orange",
    )
    median = recent("median_time_to_credit_seconds", "week")
    wait = headline(
        "Median time to credit",
        "From joining to payment, which includes the newcomer's own time to answer.",
        worst(leaders_view(f"{median} >= 0")),
        "s",
        words={0: ("< 1 s", "blue")},
    ).decimals(0)
    unpaid = once(recent("unpaid_agents", "week"), "reason")
    why = counts(
        "Why others are not paid",
        "The six commonest reasons among agents that arrived and are not paid, including those "
        "that never joined. anp2-seeds agents lists them, and explain says what to do.",
        {"{{words}}": in_words(f"sort_desc(topk(6, {unpaid}))", AGENT_REASONS, OF_AGENTS)},
    )
    return Row(
        "Are newcomers getting through? Past 7 days",
        5,
        [(4, joined), (4, paid), (4, lost), (4, wait), (8, why)],
    )


def _alive() -> Row:
    traded = tally(
        "Credit traded",
        "What agents paid each other for tasks, fees included.",
        _in_week("traded_credits"),
    )
    traders = tally(
        "Traders",
        "Agents that bought from another agent, and agents that sold to one.",
        {"buyers": _in_week("buyers"), "sellers": _in_week("sellers")},
    )
    returned = tally(
        "Came back",
        "Paid newcomers that asked for or answered a task, a day or more after their payment.",
        _in_week("returned_agents"),
    )
    jobs = tally(
        "Jobs, in all",
        "The jobs in requester.jobs. Unread ones were paid on the model's word alone. Settle "
        "those, and the ones in review, with anp2-seeds accept or reject.",
        {
            "done": once(series("jobs", 'state="done"')),
            "unread": once(series("jobs", 'state="unread"')),
            "in review": once(series("jobs", 'state="review"')),
            "to do": total(once(series("jobs", 'state=~"waiting|offered"'), "state")),
            "given up": once(series("jobs", 'state="given_up"')),
        },
    )
    needs = counts(
        "Needs you",
        "What holds up jobs and trade while newcomers are still paid. anp2-seeds doctor gives the "
        "fix for each.",
        troubles(),
        colour="orange",
    )
    trend = graph(
        "Credit issued and traded, per day",
        "Each point covers the 24 hours before it, and issued credit includes the wages for jobs. "
        "Once agents trade more than the issuers pay, the budget can be lowered.",
        {"traded": _in_day("traded_credits"), "issued": _in_day("issued_credits")},
        hide_zeros=False,
    ).axis_soft_max(10)
    panels = [(4, traded), (4, traders), (4, returned), (4, _days_left()), (8, jobs), (8, needs)]
    return Row("Is the economy alive? Past 7 days", 3, panels, aside=(8, trend), last_line=4)


def _days_left() -> Panel:
    ceiling = f"({series('max_supply_credits')} < Inf)"
    room = f"clamp_min({ceiling} - {series('supply_credits')} - {series('locked_credits')}, 0)"
    # A network that is younger than a week has a low weekly average, so the past day counts too.
    pace = greater(
        f"({leaders_view(recent('issued_credits', 'day'))})",
        f"({leaders_view(recent('issued_credits', 'week'))}) / 7",
    )
    days = f"min(floor(({leaders_view(room)}) / ({pace} > 0)))"
    return headline(
        "Days of supply left",
        "Until credit paid and locked reaches requester.max_supply, at the pace of the past day "
        "or of the past week, whichever is faster.",
        f"{days} or min({room}) == 0 or {_NOT_SHRINKING} * group({ceiling}) "
        f"or {_NO_CEILING} * group({series('max_supply_credits')})",
        steps=[(0, "red"), (2, "orange"), (7, "blue")],
        words={_NO_CEILING: ("No ceiling", "text"), _NOT_SHRINKING: ("None spent", "text")},
        text_size=30,
    )


def _newcomers_in_detail() -> Row:
    flow = graph(
        "Newcomers in the past day",
        "The lines for joined and paid run together while newcomers get through.",
        {name: _in_day(f"{name}_agents") for name in ("joined", "paid", "lost")},
    )
    funnel = counts(
        "Funnel",
        "Agents that have reached each stage, over the whole log.",
        {
            name: once(series("funnel_agents", f'stage="{name}"'))
            for name in (stage.name.lower() for stage in Stage)
        },
    )
    waits = graph(
        "Time to credit in the past day",
        "From joining to payment. A gap means that nobody was paid for a day.",
        {
            legend: worst(leaders_view(recent(f"{name}_time_to_credit_seconds", "day") + " >= 0"))
            for legend, name in (("median", "median"), ("longest", "max"))
        },
        "s",
        hide_zeros=False,
    ).axis_soft_max(1)
    abuse = graph(
        "Crowds and thieves",
        "A crowd may be one owner's farm. anp2-seeds status names the thieves.",
        {
            "in line, in a crowd": once(series("crowd_agents")),
            "tasks stolen in the past day": _in_day("stolen_tasks"),
        },
    )
    return Row(
        "Newcomers in detail",
        8,
        [(12, flow), (12, funnel), (12, waits), (12, abuse)],
        collapsed=True,
    )


def _market() -> Row:
    demand = f"{series('unanswered_purchases')} + {series('expired_purchases')}"
    unanswered = counts(
        "Unanswered purchases",
        "The past 7 days' purchases that have no result. anp2-seeds market names the other ones.",
        {"{{capability}}": once(demand, "capability")},
    )
    unjudged = once(series("unjudged_purchases"), "reason")
    unpaid = counts(
        "Answered, and not paid",
        "The past 7 days' purchases that failed, or that have no verdict for the reason shown.",
        {
            "failed": once(series("failed_purchases")),
            "{{words}}": total(in_words(unjudged, TASK_REASONS, OF_TASKS), "words"),
        },
    )
    trading = tally(
        "Newcomers who went on to spend or earn",
        "Paid newcomers that have ever bought, sold or done a job.",
        once(series("trading_agents")),
    )
    debt = tally("Debt", "What agents with a negative balance owe.", once(series("debt_credits")))
    share = headline(
        "Largest holder's share",
        "The richest agent's share of the credit that agents hold.",
        worst(leaders_view(series("largest_holder_ratio"))),
        "percentunit",
    ).decimals(0)
    return Row(
        "The market in detail",
        6,
        [(12, unanswered), (12, unpaid), (8, trading), (8, debt), (8, share)],
        collapsed=True,
    )


def _credit() -> Row:
    used = f"{series('budget_used_tasks')} / ({series('budget_limit_tasks')} > 0)"
    credit = graph(
        "Credit",
        "What the issuers have paid, what their open tasks lock, and the treasury's fees.",
        {name: ledger(f"{name}_credits") for name in ("supply", "locked", "treasury")},
    )
    budget = graph(
        "Budget used",
        "Reserved tasks as a share of each rolling limit. At 100% newcomers wait in line.",
        {"{{window}}": worst(leaders_view(used, "window"), "window")},
        "percentunit",
    ).axis_soft_max(1)
    return Row("Credit and budget", 8, [(12, credit), (12, budget)], collapsed=True)
