PYTHON ?= python3
BIN := .venv/bin
# The public data sets; docs/benchmarks.md says what goes there.
DATA ?= ../shared/data
CONFIG ?= demo/demo.yaml

.PHONY: install demo test drills airflow lint bench bench-large bench-quality bench-augment java

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[airflow,dev]'
	touch $@

# Checked first, so that nobody waits for the installation to find out.
java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version >/dev/null 2>&1 || { \
		echo "Spark needs Java 17 or later: install it and put java on PATH, or set JAVA_HOME." >&2; exit 2; }

demo: java install
	$(BIN)/ringwatch demo

test: java install
	$(BIN)/pytest

drills: java install
	$(BIN)/pytest -m drill

airflow: java install
	PATH="$(CURDIR)/$(BIN):$$PATH" RINGWATCH_CONFIG="$${RINGWATCH_CONFIG:-$(CONFIG)}" scripts/airflow.sh

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: java install
	$(BIN)/python benchmarks/kernels.py
	$(BIN)/python benchmarks/simulator.py
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/burst.py
	$(BIN)/python benchmarks/real_tables.py
	$(BIN)/python benchmarks/handbook.py --data $(DATA)
	$(BIN)/python benchmarks/features.py --data $(DATA)
	$(BIN)/python benchmarks/walks.py --data $(DATA)

bench-large: java install
	$(BIN)/python benchmarks/large.py

bench-quality: java install
	$(BIN)/python benchmarks/quality.py --data $(DATA)
	$(BIN)/python benchmarks/alerts.py --data $(DATA)
	$(BIN)/python benchmarks/health.py --data $(DATA)

bench-augment: java install
	PYTHONPATH=benchmarks $(BIN)/python -m augment --data $(DATA)
