PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
SPREAD := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4

.PHONY: demo install quick test lint bench

demo: .venv/.product
	$(BIN)/raystab demo

install: .venv/.everything

# Without the statistical and system tiers.
quick: install
	$(SPREAD) -m "not statistical and not system"

test: install
	$(SPREAD) -m "not system"
	$(BIN)/pytest -m system

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The timings in docs/speed.md. They need an idle machine.
bench: install
	$(BIN)/python benchmarks/training.py
	$(BIN)/python benchmarks/speed.py
	cd benchmarks/results && rm -f scaling.csv genome.csv interfaces.csv features.csv
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/genome.py 5000 100000
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/pool.py
	$(BIN)/python benchmarks/overhead.py
	$(BIN)/python benchmarks/tables.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/.everything: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[dev,peers]"
	touch .venv/.product $@
