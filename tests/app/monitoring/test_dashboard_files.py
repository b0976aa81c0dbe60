"""The committed dashboards, as files."""

import re
from itertools import product

import pytest
import yaml

from tests.app.monitoring.prometheus import DASHBOARDS, dashboard, marks, panels
from tests.support.tools import ROOT

FIRST_SCREEN = 19
"""Gives the units of height that fit under Grafana's menus on a screen 900 px high."""
NEWEST_SCHEMA = {"12.1": 41}
"""By Grafana's release: DASHBOARD_SCHEMA_VERSION in its DashboardMigrator.ts."""


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_committed_json_matches_its_generator():
    from dashboards.generate import FOLDER, render  # Grafana's SDK warns as it is imported

    committed = {path.name: path.read_text() for path in FOLDER.glob("*.json")}
    assert committed == render(), "run `make dashboards`"


@pytest.mark.parametrize("name", DASHBOARDS)
def test_a_dashboard_has_a_fixed_uid_its_variables_and_distinct_panel_ids(name):
    board = dashboard(name)
    assert board["uid"] == f"anp2-seeds-{name}"
    assert [v["name"] for v in board["templating"]["list"]] == ["datasource", "job", "relay"]
    assert board["templating"]["list"][0]["current"]["value"] == "default"
    ids = [p["id"] for panel in board["panels"] for p in (panel, *panel.get("panels", ()))]
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize("name", DASHBOARDS)
def test_panels_fill_the_grid_with_no_gap_or_overlap(name):
    cells, in_view = [], []
    for panel in dashboard(name)["panels"]:
        x, y, w, h = map(panel["gridPos"].get, "xywh")
        cells += product(range(y, y + h), range(x, x + w))
        in_view += [] if panel.get("collapsed") else [y + h]
    assert sorted(cells) == [*product(range(len(cells) // 24), range(24))]
    assert max(in_view) <= FIRST_SCREEN


def test_the_panels_whose_names_are_a_contract_are_in_plain_view():
    economy, health = ({p["title"]: p["type"] for p in dashboard(n)["panels"]} for n in DASHBOARDS)
    for title in ("Status", "Newcomers joined", "Newcomers paid", "Credit traded"):
        assert economy[title] == "stat"
    assert economy["Credit issued and traded, per day"] == "timeseries"
    assert health["Longest wait"] == "stat"


def test_only_a_working_state_is_green():
    for panel in panels():
        defaults = panel["fieldConfig"]["defaults"]
        assert "green" not in str(defaults["thresholds"]), panel["title"]
        words = [word for each in defaults.get("mappings", ()) for word in each["options"].values()]
        assert {w["text"] for w in words if w["color"] == "green"} <= {"Paying", "Working"}


def test_the_economy_is_never_estimated_from_counters():
    assert not re.search(r"increase\(|rate\(|histogram_quantile", str(dashboard("economy")))


def test_every_range_holds_several_samples_of_a_slow_scrape():
    for expression in (target["expr"] for panel in panels() for target in panel["targets"]):
        spans = set(re.findall(r"\[([^]:]+)[]:]", expression))
        assert spans <= {"5m", "1d", "7d", "$__range"}, expression


def test_every_panel_is_described_and_has_a_unit_and_a_query():
    for panel in panels():
        assert panel["description"].endswith("."), panel["title"]
        assert panel["fieldConfig"]["defaults"]["unit"], panel["title"]
        assert panel["datasource"]["uid"] == "$datasource", panel["title"]
        assert panel["targets"], panel["title"]


def test_every_query_obeys_the_menus():
    queries = [*marks(), *(target for panel in panels() for target in panel["targets"])]
    for expression in (query["expr"] for query in queries):
        selectors = expression.count("anp2_seeds_") + expression.count("up{")
        assert expression.count('job=~"$job"') == selectors, expression
        assert expression.count('relay=~"$relay"') == selectors + expression.count("ALERTS")


@pytest.mark.parametrize("name", DASHBOARDS)
def test_no_link_or_annotation_is_tucked_into_the_controls_menu(name):
    board = dashboard(name)
    controls = [*board["links"], *board["annotations"]["list"]]
    assert [control.get("placement") for control in controls] == [None] * 5


@pytest.mark.parametrize("name", DASHBOARDS)
def test_the_pinned_grafana_knows_the_schema(name):
    compose = yaml.safe_load((ROOT / "deploy/compose/compose.yaml").read_text())
    release = re.search(r":(\d+\.\d+)", compose["services"]["grafana"]["image"])[1]
    assert dashboard(name)["schemaVersion"] <= NEWEST_SCHEMA[release]
