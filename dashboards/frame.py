"""What both dashboards share: the menus, the alerts, and the marks for what changed."""

from collections.abc import Mapping, Sequence
from itertools import count

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model

from dashboards.panels import DATASOURCE, NONE_IS_GOOD, Panel, graph, headline
from dashboards.queries import RELAY, series, total, worst

_SCHEMA_VERSION = 41
"""The newest that the Grafana in deploy/compose knows. The SDK's own is newer."""
_WIDTH = 24
_TAG = "anp2-seeds"


def board(
    name: str, description: str, since: str, rows: Mapping[str, Sequence[Sequence[Panel]]]
) -> model.Dashboard:
    """Each titled row holds lines of panels, and a line's panels share the width equally."""
    others = (
        dashboard.DashboardLink("ANP2 seeds")
        .type(model.DashboardLinkType.DASHBOARDS)
        .tags([_TAG])
        .include_vars(True)
        .keep_time(True)
    )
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
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        .with_variable(_menu("relay", 'up{job="anp2-seeds"}'))
        .with_variable(_menu("instance", f"anp2_seeds_build_info{{{RELAY}}}"))
    )
    ids = count(1)
    for title, lines in {"What is firing?": [_alerts()], **rows}.items():
        draft.with_row(dashboard.Row(title).id(next(ids)))
        for line in lines:
            for panel in line:
                draft.with_panel(panel.id(next(ids)).span(_WIDTH // len(line)))
    built = draft.build()
    built.schema_version = _SCHEMA_VERSION
    for control in (*(built.links or ()), *(built.annotations.list_val or ())):
        # The SDK puts every one in the controls menu, where a newer Grafana hides it.
        control.placement = None
    return built


def _menu(label: str, source: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.title())
        .datasource(DATASOURCE)
        .query(f"label_values({source}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".*")  # which also matches where the label is not set
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )


def _alerts() -> list[Panel]:
    # Not by instance: most alerts are about a relay, and have none.
    firing = f'ALERTS{{{RELAY}, alertname=~"Seeds.+", alertstate="firing"}}'
    queries = {"{{alertname}} {{relay}}": total(firing, "alertname, relay")}
    present = headline(
        "Firing alerts",
        "Prometheus must load alerts.yml. docs/runbook.md has a section for each.",
        queries,
        steps=NONE_IS_GOOD,
    )
    past = graph("Alert history", "When each alert was firing.", queries)
    return [present.no_value("Nothing is firing").height(5), past.no_value("None").height(5)]


def _changes() -> list[dashboard.AnnotationQuery]:
    started = f"1000 * {series('process_start_time_seconds')}"
    reloads, leader = series("reloads_total"), series("leader")
    reloaded = f"{reloads} > {reloads} offset $__interval"
    paused = worst(f"max_over_time({series('paused')}[$__interval])", "relay") + " == 1"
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
