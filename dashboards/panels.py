"""The three sorts of panel.

A panel's `queries` map each legend to its PromQL.
"""

from collections.abc import Mapping, Sequence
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
NONE_IS_GOOD: Steps = [(None, "green"), (1, "red")]
DATASOURCE = options.DataSourceRef(type_val="prometheus", uid="$datasource")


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
    if unit == "percentunit":
        panel.axis_soft_max(1)  # or a line of zeros gets an axis up to 100, shown as 10000%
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
        query = prometheus.Dataquery().ref_id(ref_id).datasource(DATASOURCE).expr(expression)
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
        .datasource(DATASOURCE)
        .unit(unit)
        .thresholds(thresholds)
    )
