# Each target does its own set-up, given Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
# Spelled out in each recipe: the make of macOS does not search an exported PATH.
RUN := PATH="$(CURDIR)/$(BIN):$(CURDIR)/.tools/redis/bin:$(CURDIR)/.tools/s3/bin:$$PATH"

.PHONY: demo serve test lint redis test-tools

demo: .venv/installed redis
	@$(RUN) python examples/demo.py

serve: .venv/installed redis
	@$(RUN) exec segfuse serve $(ARGS)

test: .venv/installed-dev .tools/oracles/installed redis
	$(RUN) pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

redis:
	@$(RUN) sh scripts/install-redis.sh .tools/redis

test-tools:
	@sh scripts/install-test-tools.sh
	@$(RUN) sh scripts/install-s3.sh .tools/s3

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("segfuse needs Python 3.11 or later: name one, as in make PYTHON=python3.12")'
	@echo "Creating a virtual environment in .venv"
	@$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing segfuse and its dependencies into .venv"
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing segfuse, its dependencies and the development tools into .venv"
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,cuda,deep,geo,train]'
	@touch $@ .venv/installed

.tools/oracles/installed: tests/oracles.txt | .venv/installed-dev
	@echo "Installing the tests' oracles into .tools/oracles"
	@$(BIN)/pip install --quiet --no-deps --upgrade --target $(@D) --requirement $<
	@touch $@
