PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# How many MT-Bench questions `make local` asks.
QUESTIONS ?= 4

.PHONY: install demo test lint docs local bench

install: .venv/.installed

demo: install
	@$(BIN)/mtjudge demo

# TIER picks unit, sweeps or system: make test TIER=unit.
# The tests fill every core, so NumPy's own threads would only spin. DuckDB plans a query with
# many small allocations, which are faster with the jemalloc that Ray brings on Linux.
test: JEMALLOC = $(shell find .venv/lib/*/site-packages/ray/core -name libjemalloc.so)
test: .venv/.compiled .venv/node_modules/axe-core
	OMP_NUM_THREADS=1 LD_PRELOAD=$(JEMALLOC) MALLOC_CONF=thp:always,dirty_decay_ms:-1 \
		$(BIN)/pytest -n auto --dist worksteal tests/$(TIER)

docs: .venv/.installed-dev
	$(BIN)/python scripts/renew_docs.py

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

local: .venv/.installed-local
	$(BIN)/python scripts/local_models.py --questions $(QUESTIONS)

# BENCH picks scenarios and sizes: make bench BENCH="kill faults --scale 0.2". See BENCH=--help.
bench: install
	@$(BIN)/python -m benchmarks $(BENCH)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("mtjudge needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# Without npm, the tests of accessibility skip.
.venv/node_modules/axe-core: | $(BIN)/python
	! command -v npm >/dev/null || npm install --silent --no-save --prefix .venv axe-core@4.14.1

# Otherwise each of the tests' workers would compile the same modules at the same time.
# The tests themselves report what cannot be collected.
.venv/.compiled: .venv/.installed-dev
	$(BIN)/pytest --collect-only >/dev/null || true
	@touch $@

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@$(BIN)/python -m compileall -q pipeline
	@touch $@

# Little of what comes with an extra is ever imported, so Python compiles that on first use.
unexport PYTHONDONTWRITEBYTECODE
.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --no-compile -e '.[$*]'
	@touch $@ .venv/.installed
