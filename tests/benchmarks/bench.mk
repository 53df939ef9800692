# `make bench` remakes the figures in the docs. Each part writes a file in $(RESULTS), so a run that
# was stopped goes on where it was.
RESULTS ?= .bench/$(shell git describe --always --dirty)
# Peers live in environments of their own, and are never our dependencies.
PEERS ?= .venv-peers
PYDVL ?= .venv-pydvl
PYDVL_PYTHON ?= python3.11
# The long contexts take most of the time. `LONG="--games needle wifi --seeds 1"` narrows them.
LONG ?=

OURS = $(BIN)/python tests/benchmarks/
WITH_PEERS = $(PEERS)/bin/python tests/benchmarks/

# These count errors and calls, so they may share the machine.
errors.long-contexts = $(OURS)long_contexts.py --only accuracy $(LONG)
errors.long-contexts-held-out = $(OURS)long_contexts.py --only accuracy --held-out $(LONG)
errors.substitutes = $(OURS)substitutes.py
errors.media = for part in payoffs images speech; do $(WITH_PEERS)media.py $$part || exit; done
errors.default = $(OURS)accuracy.py --all
errors.default-published = $(OURS)accuracy.py --published
errors.default-held-out = $(OURS)accuracy.py --held-out
errors.error-bars = $(OURS)tuning.py --ablate
errors.intervals = $(OURS)intervals.py
errors.estimators = $(OURS)choosing.py
errors.cases = $(WITH_PEERS)cases.py errors new many sage
errors.groups = for part in owen terms held-out totals exact; do \
  $(WITH_PEERS)groups.py $$part || exit; done
errors.refitting = $(OURS)valuation.py $(PYDVL)/bin/python --fits 2400 --seeds 3 && \
  $(OURS)valuation.py $(PYDVL)/bin/python --fits 4800 --seeds 2

# These read the clock, so they run one at a time.
times.trees = $(WITH_PEERS)tabular.py --trees
times.wrong-labels = $(OURS)valuation.py $(PYDVL)/bin/python --at-scale --seeds 2
times.features = $(OURS)tabular.py
times.interfaces = $(OURS)interfaces.py
times.language-models = $(WITH_PEERS)language_models.py
times.long-contexts = $(OURS)long_contexts.py --only times $(LONG)
times.default = $(WITH_PEERS)accuracy.py --times
times.overhead = $(WITH_PEERS)overhead.py
times.audit = $(WITH_PEERS)cases.py speed
times.triple = $(WITH_PEERS)groups.py triple
times.partitioning = $(OURS)partitioning.py
times.throughput = $(OURS)throughput.py

results_of = $(patsubst %,$(RESULTS)/%.txt,$(sort $(filter $(1).%,$(.VARIABLES))))

.PHONY: bench pictures

# The longest part starts first, or it would end alone with a core idle.
bench: $(VENV)/.dev $(PEERS)/.ready $(PYDVL)/.ready
	$(ONE_THREAD) $(MAKE) -k -j 2 $(RESULTS)/errors.long-contexts.txt $(call results_of,errors)
	$(MAKE) -k -j 1 $(call results_of,times)

$(RESULTS)/%.txt:
	@mkdir -p $(RESULTS)
	($($*)) > $@.part
	@mv $@.part $@; cat $@

pictures: $(VENV)/.dev
	$(OURS)pictures.py

# shapiq's RegressionMSR gives wrong values with xgboost 3.5.
$(PEERS)/.ready:
	$(MAKE) VENV=$(PEERS) $(PEERS)/.demo
	$(PEERS)/bin/uv pip install -q --python $(PEERS)/bin/python "shapiq[shapleig]==1.8.0" shap \
	  captum lightgbm xgboost-cpu==3.1.3 sage-importance woodelf-explainer -e ".[tabular,media]"
	touch $@

# pyDVL needs an older Python.
$(PYDVL)/.ready:
	$(PYDVL_PYTHON) -m venv $(PYDVL)
	$(PYDVL)/bin/pip install -q pyDVL==0.10.0
	touch $@
