PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: app demo test lint bench docs

app: $(VENV)/installed-app
	$(BIN)/covaria app

demo: $(VENV)/installed-geo
	$(BIN)/python examples/wine.py demo/wine.csv
	$(BIN)/covaria classify demo/wine.csv --label cultivar --out demo/result.csv --report demo/report.html

# The timeout keeps one process's idle BLAS threads off the cores that another needs.
test: $(VENV)/installed-test
	OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed-peers
	$(BIN)/python -m benchmarks

docs: $(VENV)/installed-docs
	$(BIN)/python docs/reference.py
	$(BIN)/zensical build --strict

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installs the project with the extra of that name.
$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	$(BIN)/python -m compileall -q src
	touch $@
