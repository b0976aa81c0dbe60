PYTHON ?= python3
BIN := .venv/bin
# Tests often wait on a relay rather than on the CPU, so more workers than cores pays. A file stays
# on one worker, so that its module's fixtures are built once.
PYTEST := $(BIN)/pytest -n 4 --dist loadfile
PURE_TESTS := $(addprefix tests/,requester/rules verifier/rules core/domain capabilities)

.PHONY: demo check quick-tests test test-slow test-all compiled lint check-deploy
.PHONY: dashboards bench failover soak simulate clean

demo: .venv/.demo
	$(BIN)/anp2-seeds demo

check: .venv/.dev
	$(MAKE) --no-print-directory -j2 lint quick-tests

quick-tests: compiled
	$(BIN)/pytest -q -m "not slow" $(PURE_TESTS)
	$(BIN)/python -m tests.simulation --seeds 5

test: compiled
	$(PYTEST) -m "not slow and not deploy_check"

test-slow: compiled
	$(PYTEST) -m "slow and not deploy_check"

test-all: compiled
	$(PYTEST) -m "not deploy_check"

# The tests start hundreds of processes, and some hosts set PYTHONDONTWRITEBYTECODE.
compiled: .venv/.dev
	@$(BIN)/python -m compileall -q seeds

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-deploy: compiled
	REQUIRE_TOOLS=1 $(BIN)/pytest -m deploy_check

dashboards: .venv/.dev
	$(BIN)/python -m dashboards.generate

bench: compiled
	$(BIN)/python -m tests.bench

failover: compiled
	$(BIN)/python -m tests.bench.failover

soak: compiled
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
