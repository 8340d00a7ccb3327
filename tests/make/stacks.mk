# `make test-frameworks`: Trainer, Lightning, DeepSpeed, torchtitan, timm and vLLM (docs/compatibility.md).

.PHONY: test-frameworks

test-frameworks:
	@scripts/setup-system build device test
	@scripts/setup-components training serving >/dev/null
	@$(SUBMAKE) -s all device
	@GRAPHWATCH_TEST_BUILD=$(BUILD) $(PYTEST) -n 2 tests/stacks/real_jobs.py $(PYTEST_FLAGS)
