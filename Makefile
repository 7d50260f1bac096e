PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.agents
	$(BIN)/python scripts/demo.py

test: .venv/.dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp file for each extra, so that the demo does not wait for the test tools.
.venv/.agents .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
