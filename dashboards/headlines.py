"""The economy's headline figures. Counts add up over relays, and limits show the tightest."""

from dashboards.panels import Panel, headline, worse_from
from dashboards.queries import (
    agents,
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
from seeds.domain.reasons import ISSUE_REASONS, LINE_REASONS, AgentReason


def newcomers() -> list[Panel]:
    return [
        headline(
            "Newcomers paid",
            "Agents that a bootstrap task pays, over the whole log.",
            {"": reached(Stage.PAID)},
        ),
        headline(
            "Share paid",
            "Of the agents that ever got a task, those that are paid.",
            {"": f"{reached(Stage.PAID)} / ({reached(Stage.ISSUED)} > 0)"},
            "percentunit",
            [(None, "orange"), (0.5, "green")],
        ),
        headline(
            "Newcomers returned",
            "Paid agents that asked for or answered another task, a day or more later.",
            {"": reached(Stage.RETURNED)},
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
            {"": total(agents(*ISSUE_REASONS, *LINE_REASONS))},
            steps=worse_from(10, 100),
        ),
        headline(
            "Of those, in a crowd",
            "They signed up in a burst, and cannot use the budget's reserve.",
            {"": once(series("crowd_agents"))},
            steps=worse_from(1),
        ),
        headline(
            "Awaiting a verdict",
            "Newcomers that have answered. If this stays above zero, run anp2-seeds doctor.",
            {"": total(agents(AgentReason.AWAITING_VERDICT))},
            steps=worse_from(1, 10),
        ),
        headline(
            "Issuance",
            "Set by anp2-seeds pause and resume. Verdicts go on during a pause.",
            {"": worst(leaders_view(series("paused")))},
            "none",
            worse_from(1),
            {0: "Running", 1: "Paused"},
        ),
    ]


def credit() -> list[Panel]:
    def tasks_left(window: str) -> Panel:
        matcher = f'window="{window}"'
        left = f"{series('budget_limit_tasks', matcher)} - {series('budget_used_tasks', matcher)}"
        return headline(
            f"Tasks left this {window}",
            f"What remains of requester.tasks_per_{window}, in a rolling {window}.",
            {"": f"clamp_min(min({leaders_view(left)}), 0)"},
            steps=[(None, "red"), (1, "green")],
        )

    committed = f"{series('supply_credits')} + {series('locked_credits')}"
    share = f"({committed}) / clamp_min({series('max_supply_credits')}, 1)"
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
            {"": worst(leaders_view(share))},
            "percentunit",
            worse_from(0.9, 1),
        ),
    ]
