PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
WITH_TORCH := .venv/with-torch
# Each core has a worker, so the threads of NumPy and PyTorch would only wait for one another.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

# The tests of `make test`: all unit tests, and a sample of whole runs that builds no C++.
# `make test-all` runs every other test after them.
QUICK_TESTS := tests/unit $(addprefix tests/e2e/, \
	api \
	ascend910b/test_barriers.py \
	embedding/test_nested_modules.py \
	language/test_pasted_formulas.py \
	linalg/test_front_ends.py \
	matmul/test_decisions.py \
	operators/test_adam.py \
	operators/test_random_operators.py \
	planning/test_paradigm_figures.py \
	report/test_explain.py \
	ring/test_mistakes_in_ir.py \
	vector/test_inner_loops.py)

.PHONY: run test lint lit quick-tests test-all clean

run: $(INSTALLED)
	$(BIN)/bcast compile examples/adam.bcast -o build/adam
	$(BIN)/bcast run examples/adam.bcast
	$(BIN)/bcast explain examples/adam.bcast

test: lint lit quick-tests

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lit: $(INSTALLED)
	$(BIN)/lit -sv tests/lit

quick-tests: $(INSTALLED)
	$(PYTEST) $(QUICK_TESTS)

test-all: test $(WITH_TORCH)
	$(PYTEST) $(addprefix --ignore=,$(QUICK_TESTS))

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q $(wildcard .typing/bcast/*)
	touch $@

$(WITH_TORCH): $(INSTALLED)
	$(BIN)/pip install --quiet --editable '.[dev,torch-tests]'
	touch $@

clean:
	rm -rf .venv build dist
