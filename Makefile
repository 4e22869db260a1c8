PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/.train
	$(BIN)/gridzoo train DCOPF --set case=case118_ieee --steps 3000000

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/.dev
	$(BIN)/python -m tests.benchmarks.speed

.venv/.train: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[train]"
	touch $@

.venv/.dev: .venv/.train
	$(BIN)/pip install --quiet --editable ".[train,dev]"
	touch $@
