# Lint for what builds the wheel, and for the scripts that are built into the analyzer.

.PHONY: lint-packaging
lint-sources: lint-packaging

lint-packaging:
	$(TOOLS)/mypy --no-error-summary --cache-dir .mypy_cache/packaging packaging/*.py analyzer/doctor/*.py
	shellcheck --shell bash analyzer/cli/commands/completion.bash
	clang-format --dry-run -Werror packaging/include/*/*.h
