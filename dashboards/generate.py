"""Write `economy.json` and `health.json` beside this file."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards.economy import economy
from dashboards.health import health

FOLDER = Path(__file__).parent


def render() -> dict[str, str]:
    """Return each file's text, by its name."""
    dashboards = {"economy.json": economy(), "health.json": health()}
    return {
        name: json.dumps(dashboard, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"
        for name, dashboard in dashboards.items()
    }


if __name__ == "__main__":
    for name, text in render().items():
        (FOLDER / name).write_text(text)
        print(f"wrote {FOLDER / name}")
