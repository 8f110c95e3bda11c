PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
WITH_TORCH := .venv/with-torch

.PHONY: run test clean

run: $(INSTALLED)
	$(BIN)/bcast compile examples/adam.bcast -o build/adam
	$(BIN)/bcast run examples/adam.bcast
	$(BIN)/bcast explain examples/adam.bcast

test: $(WITH_TORCH)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n auto

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q $(wildcard .typing/bcast/*)
	touch $@

$(WITH_TORCH): $(INSTALLED)
	$(BIN)/pip install --quiet --editable '.[dev,torch]'
	touch $@

clean:
	rm -rf .venv build dist
