# Each target sets up what it needs in $(VENV).
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
# Without bytecode, which Python may be told not to write, each start takes a second longer.
INSTALL := $(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python
# Two test processes share the cores.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: demo test lint floors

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

include tests/benchmarks/bench.mk
