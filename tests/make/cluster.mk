# `make test-cluster`: overlay file systems, namespaces and Slurm (docs/hardware.md). It needs root.

.PHONY: test-cluster

test-cluster:
	@scripts/setup-system build device test cluster
	@$(SUBMAKE) -s all programs
	@GRAPHWATCH_TEST_BUILD=$(BUILD) $(PYTEST) tests/cluster/on_containers.py tests/cluster/on_hosts.py $(PYTEST_FLAGS)
