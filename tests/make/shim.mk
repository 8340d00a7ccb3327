# What the shim's benchmarks and fault tests need.

TENSOR_REPORTERS := $(addprefix $(BUILD)/programs/,libcalls.so stress queueing)
$(TENSOR_REPORTERS): $(BUILD)/programs/libc10.so
$(TENSOR_REPORTERS): private PROGRAM_LIBS += -L$(BUILD)/programs -lc10 -Wl,-rpath,'$$ORIGIN'
$(addprefix $(BUILD)/programs/,libcalls.so libidle_driver.so libplain_unwinder.so): private PROGRAM_FLAGS += -O2

# The shim under ThreadSanitizer, whose own start-up calls dlsym and getenv: their files must be left as they are.
THREAD_SANITIZED := $(BUILD)/thread-sanitized
BEFORE_THE_SANITIZER := lookup/real_functions hooks/dlsym hooks/hook_table nvtx/nvtx_attach cupti/cupti_claims

.PHONY: thread-sanitized-shim
sanitized-analyzer: thread-sanitized-shim
thread-sanitized-shim:
	@$(MAKE) BUILD=$(THREAD_SANITIZED) CFLAGS='-O1 -g -fno-lto' SHIM_SANITIZER=-fsanitize=thread $(THREAD_SANITIZED)/libgraphwatch.so
	@ln -sf $(shell $(CC) -print-file-name=libtsan.so) $(THREAD_SANITIZED)/libtsan.so
	@ln -sf ../programs/libplain_unwinder.so $(THREAD_SANITIZED)/libunwind.so.8

SHIM_CFLAGS += $(SHIM_SANITIZER)
$(BEFORE_THE_SANITIZER:%=$(BUILD)/obj/preload/%.c.o): SHIM_CFLAGS += $(if $(SHIM_SANITIZER),-fno-sanitize=thread)

.PHONY: test-threads
test-threads:
	@scripts/setup-system build device test
	@$(SUBMAKE) -s all programs thread-sanitized-shim
	@GRAPHWATCH_TEST_BUILD=$(BUILD) $(PYTEST) -p thread_sanitizer -m "not toolchain" tests/shim
