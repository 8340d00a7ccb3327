$(BUILD)/programs/steady: private PROGRAM_LIBS += -l:libnccl.so.2

.PHONY: bench-report
bench-report:
	@scripts/setup-system build device test
	@$(SUBMAKE) -s all programs
	@$(TOOLS)/python scripts/bench/bench_report.py $(BUILD)
