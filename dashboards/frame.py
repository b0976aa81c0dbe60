"""Build what both dashboards share: the layout, the menus, some panels and the annotations."""

from collections.abc import Iterator, Sequence
from itertools import count

from attrs import frozen
from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model

from dashboards.panels import DATASOURCE, Panel, Words, headline, listing
from dashboards.queries import DOWN, in_words, longest_wait, once, series, worst
from seeds.app.status import ProcessState
from seeds.jobs.assignment import JobReason

STATES: Words = {
    ProcessState.PAYING.number: ("Paying", "green"),
    ProcessState.PAUSED.number: ("Paused", "orange"),
    ProcessState.OUT_OF_BUDGET.number: ("Out of budget", "orange"),
    ProcessState.CATCHING_UP.number: ("Catching up", "blue"),
    ProcessState.CANNOT_PUBLISH.number: ("Cannot publish", "red"),
    ProcessState.RELAY_UNREACHABLE.number: ("Relay unreachable", "red"),
    DOWN: ("Down", "red"),
}
_STALLS: dict[str, str] = {
    JobReason.AWAITING_REVIEW: "jobs stalled until you review",
    JobReason.MAX_SUPPLY: "jobs stalled by max_supply",
    JobReason.AGENTS_PASSED_OVER: "jobs stalled: agents lapse or fail",
    JobReason.NOBODY_LEFT: "jobs stalled: no agent is left",
    JobReason.NO_PROVIDER: "jobs stalled: nobody offers that work",
}
_SCHEMA_VERSION = 41
"""Names the newest schema that the Grafana in deploy/compose knows. The SDK's own is newer."""
_TAG = "anp2-seeds"


@frozen
class Row:
    title: str
    height: int
    panels: Sequence[tuple[int, Panel]]
    """Gives each panel with its width. Each 24 units fill one line."""
    collapsed: bool = False
    aside: tuple[int, Panel] | None = None
    """Gives a panel that stands on the right, as tall as all the lines, and shortens each."""
    last_line: int | None = None
    """Gives the height of the last line, if that differs from the others'."""


def board(name: str, description: str, since: str, rows: Sequence[Row]) -> model.Dashboard:
    others = (
        dashboard.DashboardLink("ANP2 seeds")
        .type(model.DashboardLinkType.DASHBOARDS)
        .tags([_TAG])
        .include_vars(True)
        .keep_time(True)
    )
    source = dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
    draft = (
        dashboard.Dashboard(f"ANP2 seeds / {name.title()}")
        .uid(f"anp2-seeds-{name}")
        .description(description)
        .tags([_TAG])
        .time(f"now-{since}", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others)
        .annotations([*_changes()])
        .with_variable(source.current(model.VariableOption(text="default", value="default")))
        .with_variable(_menu("job", "anp2_seeds_build_info"))
        .with_variable(_menu("relay", 'anp2_seeds_build_info{job=~"$job"}'))
    )
    built = draft.build()
    built.panels = _laid_out(rows)
    built.schema_version = _SCHEMA_VERSION
    for control in (*(built.links or ()), *(built.annotations.list_val or ())):
        # The SDK puts every one in the controls menu, where a newer Grafana hides it.
        control.placement = None
    return built


def alerts_panel() -> Panel:
    def at(state: str) -> str:
        # An alert about a missing target has no job of ours, so the job menu does not apply.
        found = f'ALERTS{{relay=~"$relay", alertname=~"Seeds.+", alertstate="{state}"}}'
        return f"group by (alertname, relay) ({found})"

    return listing(
        "Alerts",
        "docs/runbook.md has a section for each. None is reported unless Prometheus has loaded "
        "alerts.yml.",
        {"{{alertname}} {{relay}}": f"2 * {at('firing')} or {at('pending')}"},
        words={1: ("Pending", "orange"), 2: ("Firing", "red")},
    )


def longest_wait_panel() -> Panel:
    return headline(
        "Longest wait",
        "How long a newcomer has now been waiting for a task or for a verdict.",
        longest_wait(),
        "s",
        [(0, "blue"), (60, "orange"), (600, "red")],
        words={0: ("None", "text")},
        text_size=30,
    ).decimals(0)


def _laid_out(rows: Sequence[Row]) -> list[model.Panel | model.RowPanel]:
    """Place the panels. Grafana keeps those of a collapsed row inside it, and they take no room."""
    placed: list[model.Panel | model.RowPanel] = []
    ids, top = count(1), 0
    for row in rows:
        header = dashboard.Row(row.title).id(next(ids)).collapsed(row.collapsed).build()
        header.grid_pos = model.GridPos(h=1, w=24, x=0, y=top)
        top += 1
        places = [*_places(row, top)]
        panels = [panel.id(next(ids)).grid_pos(place).build() for panel, place in places]
        placed.append(header)
        if row.collapsed:
            header.panels = panels
        else:
            placed += panels
            top = max(place.y + place.h for _, place in places)
    return placed


def _places(row: Row, top: int) -> Iterator[tuple[Panel, model.GridPos]]:
    room = 24 - (row.aside[0] if row.aside else 0)
    lines, filled = sum(width for width, _ in row.panels) // room, 0
    heights = [*[row.height] * (lines - 1), row.last_line or row.height]
    for width, panel in row.panels:
        line, x = divmod(filled, room)
        yield panel, model.GridPos(h=heights[line], w=width, x=x, y=top + line * row.height)
        filled += width
    if row.aside:
        yield row.aside[1], model.GridPos(h=sum(heights), w=row.aside[0], x=room, y=top)


def troubles() -> dict[str, str]:
    """Return the queries for what needs the operator though newcomers are still being paid."""

    def problem(name: str) -> str:
        return once(series("problems", f'problem="{name}"'))

    return {
        "{{words}}": in_words(once(series("stalled_jobs"), "reason"), _STALLS, _STALLS),
        "jobs file refused": problem("jobs_file"),
        "language model unavailable": problem("model"),
        "other issuers of bootstraps": problem("issuers"),
    }


def _menu(label: str, source: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.title())
        .datasource(DATASOURCE)
        .query(f"label_values({source}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".*")  # This also matches where the label is not set.
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )


def _changes() -> list[dashboard.AnnotationQuery]:
    started = f"1000 * {series('process_start_time_seconds')}"
    reloads, leader = series("reloads_total"), series("leader")
    reloaded = f"{reloads} > {reloads} offset $__interval"
    paused = worst(series("paused"), "relay") + " == 1"
    elected = f"{leader} * {series('standby_enabled')} == 1 unless {leader} offset $__interval == 1"
    return [
        _mark("Restarts", "blue", started, "{{instance}} started").use_value_for_time(True),
        _mark("Reloads", "purple", reloaded, "{{instance}}: reload {{result}}"),
        _mark("Pauses", "orange", paused, "Issuance is paused"),
        _mark("Leader changes", "green", elected, "{{instance}} leads"),
    ]


def _mark(name: str, colour: str, expression: str, text: str) -> dashboard.AnnotationQuery:
    return (
        dashboard.AnnotationQuery()
        .name(name)
        .datasource(DATASOURCE)
        .icon_color(colour)
        .expr(expression)
        .step("60s")
        .title_format(text)
        .tag_keys("relay")
    )
