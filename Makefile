PYTHON ?= python3
BIN := .venv/bin
# Most tests wait on a relay rather than on the CPU, so more workers than cores pays.
PYTEST := $(BIN)/pytest -n 4

.PHONY: demo test lint check-deploy dashboards bench soak simulate clean

demo: .venv/.demo
	$(BIN)/anp2-seeds demo

test: .venv/.dev
	$(PYTEST) -m "not deploy_check"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-deploy: .venv/.dev
	REQUIRE_TOOLS=1 $(BIN)/pytest -m deploy_check tests/deploy

dashboards: .venv/.dev
	$(BIN)/python -m dashboards.generate

bench: .venv/.dev
	$(BIN)/python -m tests.bench

soak: .venv/.dev
	$(BIN)/python -m tests.bench.soak

simulate: .venv/.dev
	$(BIN)/python -m tests.simulation --seeds 1000

clean:
	rm -rf .venv .tools dist .hypothesis .*_cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo .venv/.dev: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
