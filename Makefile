# Each target sets up what it needs in $(VENV).
PYTHON ?= python$(shell cat .python-version)
# pyDVL, a peer in the benchmarks, needs an older Python.
PYDVL_PYTHON ?= python3.11
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install -q --python $(BIN)/python
# Two test processes share the cores.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: demo test lint floors bench

demo: $(VENV)/.demo
	$(BIN)/apportion explain --file docs/examples/demo.txt --config docs/examples/demo.yaml

test: $(VENV)/.dev
	$(ONE_THREAD) $(BIN)/python -m pytest -n 2 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# On Linux the default torch brings gigabytes of CUDA, so take a CPU build where there is one.
$(VENV)/.torch:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q uv
	$(INSTALL) --torch-backend cpu torch 2>/dev/null || $(INSTALL) torch
	touch $@

$(VENV)/.demo: $(VENV)/.torch pyproject.toml
	$(INSTALL) -e ".[hf]"
	touch $@

$(VENV)/.dev: $(VENV)/.torch pyproject.toml
	$(INSTALL) -e ".[dev]" -e plugins/apportion-owen
	touch $@

# Each dependency at the oldest version that pyproject.toml allows, and the rest as new as fits.
FLOORS := .venv-floors

floors: $(FLOORS)/.ready
	$(ONE_THREAD) $(FLOORS)/bin/python -m pytest -n 2 --dist loadfile

$(FLOORS)/.ready: pyproject.toml
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/pip install -q uv
	$(FLOORS)/bin/uv pip compile -q --python $(FLOORS)/bin/python --resolution lowest-direct \
	  --only-binary :all: --no-deps --extra all pyproject.toml -o $(FLOORS)/floors.txt
	$(FLOORS)/bin/uv pip install -q --python $(FLOORS)/bin/python -c $(FLOORS)/floors.txt \
	  -e ".[dev]" -e plugins/apportion-owen
	touch $@

# Peers live in environments of their own, and are never our dependencies.
PEERS := .venv-peers
PYDVL := .venv-pydvl
BENCHMARKS := tests/benchmarks

bench: $(VENV)/.dev $(PEERS)/.ready $(PYDVL)/.ready
	$(BIN)/python $(BENCHMARKS)/accuracy.py --all
	$(BIN)/python $(BENCHMARKS)/accuracy.py --published
	$(BIN)/python $(BENCHMARKS)/accuracy.py --held-out
	$(BIN)/python $(BENCHMARKS)/tuning.py --ablate
	$(BIN)/python $(BENCHMARKS)/intervals.py
	$(BIN)/python $(BENCHMARKS)/choosing.py
	$(PEERS)/bin/python $(BENCHMARKS)/accuracy.py --times
	$(PEERS)/bin/python $(BENCHMARKS)/language_models.py
	$(BIN)/python $(BENCHMARKS)/long_contexts.py
	$(BIN)/python $(BENCHMARKS)/long_contexts.py --only accuracy --held-out
	$(PEERS)/bin/python $(BENCHMARKS)/cases.py
	for part in owen terms held-out totals exact triple; do \
	  $(PEERS)/bin/python $(BENCHMARKS)/groups.py $$part || exit; done
	for part in payoffs images speech; do $(PEERS)/bin/python $(BENCHMARKS)/media.py $$part || exit; done
	$(PEERS)/bin/python $(BENCHMARKS)/overhead.py
	$(PEERS)/bin/python $(BENCHMARKS)/tabular.py --trees
	$(BIN)/python $(BENCHMARKS)/valuation.py $(PYDVL)/bin/python --at-scale --seeds 2
	$(BIN)/python $(BENCHMARKS)/partitioning.py
	$(BIN)/python $(BENCHMARKS)/tabular.py
	$(BIN)/python $(BENCHMARKS)/valuation.py $(PYDVL)/bin/python --fits 2400 --seeds 3
	$(BIN)/python $(BENCHMARKS)/valuation.py $(PYDVL)/bin/python --fits 4800 --seeds 2
	$(BIN)/python $(BENCHMARKS)/throughput.py
	$(BIN)/python $(BENCHMARKS)/interfaces.py
	$(BIN)/python $(BENCHMARKS)/pictures.py

# shapiq's RegressionMSR gives wrong values with xgboost 3.5.
$(PEERS)/.ready:
	$(MAKE) VENV=$(PEERS) $(PEERS)/.demo
	$(PEERS)/bin/uv pip install -q --python $(PEERS)/bin/python "shapiq[shapleig]==1.8.0" shap captum lightgbm xgboost-cpu==3.1.3 \
	  sage-importance woodelf-explainer -e ".[tabular,media]"
	touch $@

$(PYDVL)/.ready:
	$(PYDVL_PYTHON) -m venv $(PYDVL)
	$(PYDVL)/bin/pip install -q pyDVL==0.10.0
	touch $@
