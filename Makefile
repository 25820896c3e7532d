PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check install --quiet

.PHONY: run demo test test-unit test-integration test-visual test-live snapshots-review snapshots-accept lint format

run: .venv/.app
	@$(BIN)/bosal $(ARGS)

demo: .venv/.app
	@$(BIN)/bosal demo

test: .venv/.dev
	$(BIN)/pytest -m "not live" $(ARGS)

test-unit test-integration test-visual: test-%: .venv/.dev
	$(BIN)/pytest tests/$* $(ARGS)

# Needs real credentials. Choose a provider with NAME=openai.
test-live: .venv/.dev
	$(BIN)/pytest -m live -k "$(NAME)" $(ARGS)

snapshots-review: .venv/.dev
	$(BIN)/pytest tests/visual -vv

snapshots-accept: .venv/.dev
	$(BIN)/pytest tests/visual --snapshot-update

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("bosal needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.app: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(PIP) --editable '.[dev]'
	@touch $@ .venv/.app
