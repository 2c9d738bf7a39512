PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
BIN := "$(abspath $(VENV))/bin"
# Read from the environment below, so that the name is never parsed as shell code.
export STUDY

.PHONY: run test lint

run: $(VENV)/installed
	@test -e .git || git init --quiet
	@test -z "$$STUDY" || $(BIN)/python -m humanprior.stages.switch "$$STUDY"
	$(BIN)/dvc repro
	@$(BIN)/python -m humanprior.stages.show

test: $(VENV)/installed
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(VENV)/installed: requirements.txt constraints.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("humanprior needs Python 3.11+; name one with PYTHON=" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv "$(VENV)"
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch "$@"
