PYTHON ?= python3
BIN := .venv/bin
# End-to-end tests spend much of their time waiting for a provider, so use more workers than CPUs.
WORKERS ?= 4
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist worksteal

.PHONY: test quick test-exhaustive test-aws benchmark lint lab demo

test: lint lab
	$(PYTEST)

quick: lint
	$(BIN)/pytest -q tests/unit

test-exhaustive: lab
	$(PYTEST) -m exhaustive
	$(PYTEST) -p tests.lab.twins --twin=plain tests/e2e
	$(PYTEST) -p tests.lab.twins --twin=tfstage tests/e2e

test-aws: lab
	$(PYTEST) -m '' tests/e2e/test_aws.py tests/e2e/test_aws_modules.py

benchmark: .venv/.installed
	$(BIN)/python -m benchmarks

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Without the lab's programs the end-to-end tests are skipped, which CI does not accept.
lab: .venv/.dev-installed
	$(BIN)/python -m tests.lab.install || [ -z "$$CI" ]

demo: .venv/.installed
	@exec $(BIN)/python -m scripts.demo

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tfstage needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	@echo "Installing tfstage and its Python packages into .venv"
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.installed
