SHELL := bash
.SHELLFLAGS := -o pipefail -c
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
A_LINE_A_STAGE := grep --line-buffered -Ev '^(> |(Updat|Generat)ing lock|To (track|enable)|Use .dvc push|[[:cntrl:]]|$$)'

.PHONY: run test test-slow lint benchmark docs site

run: $(VENV)/installed
	@test -e .git || git init --quiet
	@test -z "$$STUDY" || $(BIN)/python -m humanprior.stages.switch "$$STUDY"
	@mkdir -p .work && $(BIN)/dvc repro | $(A_LINE_A_STAGE) | tee .work/run.log
	@grep -q '^Report: ' .work/run.log || $(BIN)/python -m humanprior.stages.show
	@# These record the run, and DVC refuses to work if git ignores them.
	@git add dvc.lock artifacts/.checksums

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

# Rewrites docs/appendix/benchmarks.md. The quality figures read the outputs of five studies.
benchmark: $(VENV)/installed-dev
	$(PIP) -r requirements.txt --editable ".[benchmark]"
	for study in imagenet16h ferplus chaosnli cifar10-shift cifar10; do $(MAKE) run STUDY=$$study || exit; done
	$(BIN)/python -m benchmarks

# Rewrites docs/figures, and the generated parts of the results, the methods and the appendix.
DOCS_STUDIES := cifar10-encoders cifar100-folders cifar10-shift imagenet16h cifar10
docs: $(VENV)/installed
	for study in $(DOCS_STUDIES); do $(MAKE) run STUDY=$$study || exit; done
	$(BIN)/python -m docs.refresh

# Builds the manual in site/, and fails on a broken link.
site: $(VENV)/installed
	$(PIP) -r requirements-docs.txt
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

$(VENV)/installed: requirements.txt constraints.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info[:2] <= (3, 14) else "The pins need Python 3.11 to 3.14; name one with PYTHON=")'
	test -x $(BIN)/pip || $(PYTHON) -m venv "$(VENV)"
	$(PIP) -r requirements.txt
	touch "$@"

$(VENV)/installed-dev: requirements-dev.txt $(VENV)/installed
	$(PIP) -r requirements-dev.txt
	touch "$@"
