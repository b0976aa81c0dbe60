"""Build the kinds of panel that the dashboards use.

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
_DIM = "#808080"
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


def tally(
    title: str, description: str, queries: str | Mapping[str, str], colour: str = "blue"
) -> stat.Panel:
    """Show one count, dimmed if it is zero, or a few side by side without those that are zero."""
    steps = [(0, _DIM), (1, colour)]
    if isinstance(queries, str):
        return headline(title, description, queries, steps=steps)
    return headline(title, description, _above_zero(queries), steps=steps, text_size=26)


def listing(
    title: str,
    description: str,
    queries: Mapping[str, str],
    steps: Steps = NEUTRAL,
    *,
    words: Words | None = None,
    empty: str = "None reported",
) -> stat.Panel:
    """Show each named value on a line of its own, since long names collide side by side."""
    panel = headline(
        title, description, queries, steps=steps, words=words, empty=empty, text_size=18
    )
    return panel.orientation(options.VizOrientation.HORIZONTAL).wide_layout(True)


def counts(
    title: str, description: str, queries: Mapping[str, str], colour: str = "blue"
) -> stat.Panel:
    """List named counts, and leave out those that are zero."""
    panel = listing(title, description, _above_zero(queries), [(0, colour)])
    return panel.justify_mode(options.BigValueJustifyMode.AUTO)


def graph(
    title: str,
    description: str,
    queries: Mapping[str, str],
    unit: str = "locale",
    *,
    hide_zeros: bool = True,
    is_trouble: bool = False,
) -> time_series.Panel:
    """Show values over time. `hide_zeros` leaves out a series that is zero throughout."""
    if hide_zeros:
        queries = {legend: _unless_all_zero(query) for legend, query in queries.items()}
    empty = "None in this time range"
    panel = _filled(time_series.Panel(), title, description, queries, unit, NEUTRAL, empty)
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
    colours = dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC)
    if is_trouble:  # The palette begins with green, which would read as good news.
        colours = colours.mode(model.FieldColorModeId.SHADES).fixed_color("red")
    return (
        panel.axis_soft_min(0)
        .fill_opacity(10)
        .color_scheme(colours)
        .legend(legend)
        .tooltip(tooltip)
    )


def _above_zero(queries: Mapping[str, str]) -> dict[str, str]:
    return {legend: f"{query} > 0" for legend, query in queries.items()}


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
