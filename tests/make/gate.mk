# `make measure-gate`: the gate's rates of false errors and missed faults (docs/analysis.md).

.PHONY: measure-gate

MEASURE = GRAPHWATCH_TEST_BUILD=$(BUILD) PYTHONPATH=tests/harness $(TOOLS)/python tests/gate/measure.py

# Work on the rules uses the first seeds, so these start far beyond them.
measure-gate:
	@scripts/setup-system build device test
	@$(SUBMAKE) -s all programs
	@$(MEASURE) 200000 5000
	@$(MEASURE) 200000 400 capped
