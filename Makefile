PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check install --quiet

.PHONY: run demo test test-unit test-integration test-visual test-live snapshots-review snapshots-accept screenshot lint format
.PHONY: test-llamacpp record-llamacpp release release-gate

run: .venv/.app
	@$(BIN)/bosal $(ARGS)

demo: .venv/.app
	@$(BIN)/bosal demo

test: .venv/.dev
	$(BIN)/pytest -m "not live" -n auto --maxprocesses 4 $(ARGS)

test-unit test-integration test-visual: test-%: .venv/.dev
	$(BIN)/pytest tests/$* $(ARGS)

# Needs real credentials. Choose a provider with NAME=openai. -s lets a sign-in use the terminal.
test-live: .venv/.dev
	$(BIN)/pytest -m live -s -k "$(NAME)" $(ARGS)

# These two fetch llama.cpp and a tiny model into .cache, and serve it while they run.
test-llamacpp: .venv/.live
	$(BIN)/python -m scripts.tiny_model $(BIN)/pytest tests/live -m live -k llamacpp $(ARGS)

record-llamacpp: .venv/.live
	$(BIN)/python -m scripts.tiny_model $(BIN)/python -m scripts.record_fixtures llamacpp \
		"llama.cpp, conda-forge's CPU build 9222" --dialects chat responses anthropic --llamacpp

# For the release owner, not for CI. See docs/qa/releasing.md.
release-gate: .venv/.app
	@$(BIN)/python -m scripts.release gate

release: .venv/.app
	@$(BIN)/python -m scripts.release $(ARGS)

.venv/.live: .venv/.dev
	$(PIP) --editable '.[live]'
	@touch $@

snapshots-review: .venv/.dev
	$(BIN)/pytest tests/visual -vv

snapshots-accept: .venv/.dev
	$(BIN)/pytest tests/visual --snapshot-update

screenshot: .venv/.app
	$(BIN)/python scripts/screenshot.py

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
