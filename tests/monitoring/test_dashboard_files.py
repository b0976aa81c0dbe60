"""The committed dashboards, as files."""

from itertools import groupby

import pytest

from tests.monitoring.prometheus import DASHBOARDS, dashboard, panels


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_committed_json_matches_its_generator():
    from dashboards.generate import FOLDER, render  # Grafana's SDK warns as it is imported

    committed = {path.name: path.read_text() for path in FOLDER.glob("*.json")}
    assert committed == render(), "run `make dashboards`"


@pytest.mark.parametrize("name", DASHBOARDS)
def test_a_dashboard_has_a_fixed_uid_its_variables_and_distinct_panel_ids(name):
    board = dashboard(name)
    assert board["uid"] == f"anp2-seeds-{name}"
    assert [v["name"] for v in board["templating"]["list"]] == ["datasource", "instance"]
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])


@pytest.mark.parametrize("name", DASHBOARDS)
def test_panels_fill_the_grid_with_no_gap_or_overlap(name):
    places, top = [panel["gridPos"] for panel in dashboard(name)["panels"]], 0
    for y, line in groupby(places, key=lambda place: place["y"]):
        left, heights = 0, set()
        for place in line:
            assert place["x"] == left
            left += place["w"]
            heights.add(place["h"])
        assert (y, left, len(heights)) == (top, 24, 1)
        top += heights.pop()


def test_every_panel_is_described_has_a_unit_and_obeys_the_variables():
    for panel in panels():
        assert panel["description"].endswith("."), panel["title"]
        assert panel["fieldConfig"]["defaults"]["unit"], panel["title"]
        assert panel["datasource"]["uid"] == "$datasource", panel["title"]
        assert panel["targets"], panel["title"]
        for expression in (target["expr"] for target in panel["targets"]):
            selectors = expression.count("anp2_seeds_") + expression.count("up{")
            assert expression.count('instance=~"$instance"') == selectors, expression
