PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
BIN := "$(abspath $(VENV))/bin"
# Read from the environment below, so that the name is never parsed as shell code.
export STUDY
# Python compiles the modules that are used, once. pip would compile them all, for minutes.
unexport PYTHONDONTWRITEBYTECODE
PIP := $(BIN)/python -m pip install --quiet --no-compile
# Two workers fill two cores, so a numeric library's idle threads must not spin on them.
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive \
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-slow lint benchmark docs

run: $(VENV)/installed
	@test -e .git || git init --quiet
	@test -z "$$STUDY" || $(BIN)/python -m humanprior.stages.switch "$$STUDY"
	@$(MAKE) --no-print-directory --silent $(VENV)/checked
	$(BIN)/dvc repro
	@$(BIN)/python -m humanprior.stages.show

test: $(VENV)/installed-dev
	$(PYTEST) -m "not slow"

# The wheel, remote storage, clusters, older projects, real weights and long fuzzing.
test-slow: $(VENV)/installed-dev
	$(PYTEST) -m slow

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites docs/benchmarks.md. The quality figures read the outputs of five studies.
benchmark: $(VENV)/installed
	$(PIP) -r requirements.txt --editable ".[benchmark]"
	for study in imagenet16h ferplus chaosnli cifar10-shift cifar10; do $(MAKE) run STUDY=$$study || exit; done
	$(BIN)/python -m benchmarks

# Rewrites docs/results.md, docs/claims.md, docs/clip.md, docs/figures and the README's tables.
# With CLIP=no it needs no CLIP weights, and leaves docs/clip.md as it is.
DOCS_STUDIES := $(if $(filter no,$(CLIP)),,cifar10-clip) cifar100-folders cifar10-shift imagenet16h cifar10
docs: $(VENV)/installed
	for study in $(DOCS_STUDIES); do $(MAKE) run STUDY=$$study || exit; done
	$(BIN)/python -m docs.refresh $(DOCS_STUDIES)

$(VENV)/installed: requirements.txt constraints.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("humanprior needs Python 3.11+; name one with PYTHON=" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv "$(VENV)"
	$(PIP) -r requirements.txt
	touch "$@"

$(VENV)/installed-dev: requirements-dev.txt $(VENV)/installed
	$(PIP) -r requirements-dev.txt
	touch "$@"

# DVC sees only the pins. After any other install, `check` must note the libraries' versions again.
$(VENV)/checked: $(wildcard $(VENV)/lib/*/site-packages)
	$(BIN)/dvc repro --force check
	touch "$@"
