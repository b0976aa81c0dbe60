"""The three sorts of panel, and the frame that both dashboards share.

A panel's `queries` map each legend to its PromQL.
"""

from collections.abc import Mapping, Sequence
from itertools import count
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat
from grafana_foundation_sdk.builders import timeseries as time_series
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model

Panel = stat.Panel | time_series.Panel | bargauge.Panel
AnyPanel = TypeVar("AnyPanel", stat.Panel, time_series.Panel, bargauge.Panel)
Steps = Sequence[tuple[float | None, str]]
"""From which value each colour applies. The first has no lower bound."""

NEUTRAL: Steps = [(None, "blue")]
WIDTH = 24
_DATASOURCE = options.DataSourceRef(type_val="prometheus", uid="$datasource")
_TAG = "anp2-seeds"


def worse_from(warning: float, critical: float | None = None) -> Steps:
    return [(None, "green"), (warning, "orange"), *([(critical, "red")] if critical else [])]


def headline(
    title: str,
    description: str,
    queries: Mapping[str, str],
    unit: str = "short",
    steps: Steps = NEUTRAL,
    words: Mapping[int, str] | None = None,
) -> stat.Panel:
    panel = _filled(stat.Panel(), title, description, queries, unit, steps, instant=True)
    if words:
        texts = {str(value): model.ValueMappingResult(text=word) for value, word in words.items()}
        panel.mappings([model.ValueMap(options=texts)])
    named = any(queries)
    return (
        panel.height(4)
        .reduce_options(_latest())
        .graph_mode(options.BigValueGraphMode.NONE)
        .color_mode(options.BigValueColorMode.VALUE)
        .text_mode(
            options.BigValueTextMode.VALUE_AND_NAME if named else options.BigValueTextMode.VALUE
        )
    )


def bars(title: str, description: str, queries: Mapping[str, str]) -> bargauge.Panel:
    return (
        _filled(bargauge.Panel(), title, description, queries, "short", NEUTRAL, instant=True)
        .height(8)
        .min(0)
        .reduce_options(_latest())
        .orientation(options.VizOrientation.HORIZONTAL)
        .display_mode(options.BarGaugeDisplayMode.BASIC)
    )


def graph(
    title: str,
    description: str,
    queries: Mapping[str, str],
    unit: str = "short",
    steps: Steps = NEUTRAL,
) -> time_series.Panel:
    panel = _filled(time_series.Panel(), title, description, queries, unit, steps, instant=False)
    if steps is not NEUTRAL:
        dashed = options.GraphThresholdsStyleMode.DASHED
        panel.thresholds_style(common.GraphThresholdsStyleConfig().mode(dashed))
    legend = (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(options.LegendDisplayMode.LIST)
        .placement(options.LegendPlacement.BOTTOM)
    )
    tooltip = (
        common.VizTooltipOptions()
        .mode(options.TooltipDisplayMode.MULTI)
        .sort(options.SortOrder.DESCENDING)
    )
    return (
        panel.height(8)
        .axis_soft_min(0)
        .fill_opacity(10)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .legend(legend)
        .tooltip(tooltip)
    )


def board(
    name: str, description: str, since: str, rows: Mapping[str, Sequence[Sequence[Panel]]]
) -> dashboard.Dashboard:
    """Each titled row holds lines of panels, and a line's panels share the width equally."""
    others = (
        dashboard.DashboardLink("ANP2 seeds")
        .type(model.DashboardLinkType.DASHBOARDS)
        .tags([_TAG])
        .include_vars(True)
        .keep_time(True)
    )
    built = (
        dashboard.Dashboard(f"ANP2 seeds / {name.title()}")
        .uid(f"anp2-seeds-{name}")
        .description(description)
        .tags([_TAG])
        .time(f"now-{since}", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others)
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        .with_variable(_instance_variable())
    )
    ids = count(1)
    for title, lines in rows.items():
        built.with_row(dashboard.Row(title).id(next(ids)))
        for line in lines:
            for panel in line:
                built.with_panel(panel.id(next(ids)).span(WIDTH // len(line)))
    return built


def _instance_variable() -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable("instance")
        .label("Instance")
        .datasource(_DATASOURCE)
        .query("label_values(anp2_seeds_build_info, instance)")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )


def _latest() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _filled(
    panel: AnyPanel,
    title: str,
    description: str,
    queries: Mapping[str, str],
    unit: str,
    steps: Steps,
    *,
    instant: bool,
) -> AnyPanel:
    for ref_id, (legend, expression) in zip(ascii_uppercase, queries.items(), strict=False):
        query = prometheus.Dataquery().ref_id(ref_id).datasource(_DATASOURCE).expr(expression)
        query.legend_format(legend or title)
        panel.with_target(query.instant() if instant else query.range())
    thresholds = (
        dashboard.ThresholdsConfig()
        .mode(model.ThresholdsMode.ABSOLUTE)
        .steps([model.Threshold(value, colour) for value, colour in steps])
    )
    return (
        panel.title(title)
        .description(description)
        .datasource(_DATASOURCE)
        .unit(unit)
        .thresholds(thresholds)
    )
