"""The sorts of panel.

A panel's `queries` map each legend to its PromQL. Its `empty` text shows when they return nothing.
Grafana gives that text the first threshold's colour, so the first colour is never green.
"""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat
from grafana_foundation_sdk.builders import timeseries as time_series
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model

Panel = stat.Panel | time_series.Panel
AnyPanel = TypeVar("AnyPanel", stat.Panel, time_series.Panel)
Steps = Sequence[tuple[float, str]]
"""Gives each colour and the value from which it applies."""
Words = Mapping[int, tuple[str, str]]
"""Gives the text and the colour that stand for some values."""

NEUTRAL: Steps = [(0, "blue")]
DATASOURCE = options.DataSourceRef(type_val="prometheus", uid="$datasource")


def headline(
    title: str,
    description: str,
    queries: str | Mapping[str, str],
    unit: str = "locale",
    steps: Steps = NEUTRAL,
    *,
    words: Words | None = None,
    empty: str = "–",
    text_size: int = 40,
) -> stat.Panel:
    """Show one number, or several named ones."""
    is_single = isinstance(queries, str)
    legends = {title: queries} if isinstance(queries, str) else queries
    panel = _filled(stat.Panel(), title, description, legends, unit, steps, empty)
    if words:
        results = {str(n): model.ValueMappingResult(*word) for n, word in words.items()}
        panel.mappings([model.ValueMap(options=results)])
    modes = options.BigValueTextMode
    return (
        panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(options.BigValueGraphMode.NONE)
        .color_mode(options.BigValueColorMode.VALUE)
        .justify_mode(options.BigValueJustifyMode.CENTER)
        .wide_layout(False)
        .text(common.VizTextDisplayOptions().title_size(14).value_size(text_size))
        .text_mode(modes.VALUE if is_single else modes.VALUE_AND_NAME)
    )


def counts(
    title: str, description: str, queries: Mapping[str, str], colour: str = "blue"
) -> stat.Panel:
    """Show named counts, and leave out those that are zero."""
    above_zero = {legend: f"{query} > 0" for legend, query in queries.items()}
    return headline(
        title, description, above_zero, steps=[(0, colour)], empty="None reported", text_size=20
    )


def graph(
    title: str,
    description: str,
    queries: Mapping[str, str],
    unit: str = "locale",
    empty: str = "None in this time range",
) -> time_series.Panel:
    """Show values over time. A series that is zero throughout the time range is left out."""
    shown = {legend: _unless_all_zero(expression) for legend, expression in queries.items()}
    panel = _filled(time_series.Panel(), title, description, shown, unit, NEUTRAL, empty)
    if unit == "locale":
        panel.decimals(0)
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
        panel.axis_soft_min(0)
        .fill_opacity(10)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .legend(legend)
        .tooltip(tooltip)
    )


def _unless_all_zero(expression: str) -> str:
    # The subquery can step over a brief value, so a point above zero is always kept.
    was_above_zero = f"max_over_time(({expression})[$__range:$__interval] @ end()) > 0"
    return f"({expression}) > 0 or ({expression}) and {was_above_zero}"


def _filled(
    panel: AnyPanel,
    title: str,
    description: str,
    queries: Mapping[str, str],
    unit: str,
    steps: Steps,
    empty: str,
) -> AnyPanel:
    for ref_id, (legend, expression) in zip(ascii_uppercase, queries.items(), strict=False):
        query = prometheus.Dataquery().ref_id(ref_id).datasource(DATASOURCE).expr(expression)
        query.legend_format(legend)
        is_graph = isinstance(panel, time_series.Panel)
        panel.with_target(query.range() if is_graph else query.instant())
    colours = [model.Threshold(value, colour) for value, colour in [(None, "text"), *steps]]
    return (
        panel.title(title)
        .description(description)
        .datasource(DATASOURCE)
        .unit(unit)
        .no_value(empty)
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(colours))
    )
