PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable

.PHONY: demo test lint wheel

demo: .venv/installed
	$(BIN)/noisefit demo

test: lint
	$(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel:
	PYTHON="$(PYTHON)" .ci/wheel

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/uv
	$(INSTALL) ".[dev]"
	touch $@
