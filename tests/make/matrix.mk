# `make test-matrix`: other clients and the other architecture (docs/compatibility.md). It is not part of CI.

.PHONY: test-matrix test-clients test-aarch64 aarch64

PYTEST = $(TOOLS)/python -m pytest -q -rfEs
# The folders of tests that these run again, on something else.
BORROWED := tests/shim:tests/rules:tests/frameworks
ARM := build/aarch64
ARM_ROOT = $(shell scripts/setup-components system-aarch64)/system-aarch64
ARM_RUNTIME = $(shell scripts/setup-components runtime-aarch64)/runtime-aarch64/nvidia/cu13/lib

# Each half runs even if the other fails.
test-matrix:
	@status=0; for half in clients aarch64; do $(MAKE) --no-print-directory test-$$half || status=1; done; exit $$status

test-clients:
	@scripts/setup-system build device test
	@scripts/setup-components >/dev/null
	@scripts/setup-components torch-2.8 torch-2.16 cupy-14 cuda-bindings memory-saver nvcc >/dev/null
	@$(SUBMAKE) -s all programs
	@GRAPHWATCH_TEST_BUILD=$(BUILD) PYTHONPATH=$(BORROWED) $(PYTEST) \
	    tests/matrix/pytorch_releases.py tests/matrix/other_clients.py tests/shim/test_stacks.py

# The sanitizers cannot run under qemu-user, so the tests that use them get plain builds.
aarch64:
	@scripts/setup-system build device test matrix
	@scripts/setup-components system-aarch64 runtime-aarch64 >/dev/null
	@$(SUBMAKE) -s BUILD=$(ARM) DEVICE=$(ARM)/device OUT=../../$(ARM)/device CUDA_LIBRARIES=$(ARM_RUNTIME) ANALYZER_LTO= \
	    CC='aarch64-linux-gnu-gcc --sysroot=$(ARM_ROOT)' CXX='aarch64-linux-gnu-g++ --sysroot=$(ARM_ROOT)' \
	    all programs unit-tests
	@mkdir -p $(ARM)/sanitized && ln -sf ../graphwatch $(ARM)/sanitized/

$(ARM)/emulate: tests/matrix/emulate.c
	$(CC) $(PROJECT_CFLAGS) -static -DEMULATOR='"$(shell command -v qemu-aarch64)"' $< -o $@

test-aarch64: aarch64
	@$(SUBMAKE) -s all $(ARM)/emulate
	@ulimit -c 0; GRAPHWATCH_TEST_BUILD=$(ARM) QEMU_LD_PREFIX=$(ARM_ROOT) PYTHONPATH=tests/harness:tests/matrix:$(BORROWED) \
	    $(PYTEST) -p emulation -m "not toolchain" -o 'python_files=test_*.py on_aarch64.py'
