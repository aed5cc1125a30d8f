PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
# DVC starts each stage with whichever `python` comes first.
export PATH := $(BIN):$(PATH)
COLUMNS_SHOWN ?= Experiment|beta|rho|hidden_size|objective|cv_accuracy
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 "$(BIN)/pytest" -n 2 --dist loadfile -ra

.PHONY: all experiments lint quick test benchmarks

all: .venv/installed
	@"$(BIN)/python" -m selftaught.project.setup.exercise

experiments: .venv/installed
	@"$(BIN)/dvc" exp show --no-pager --precision 4 --drop ".*" --keep "$(COLUMNS_SHOWN)"

lint: .venv/installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

quick: lint
	$(PYTEST) -m "not slow"

test: lint
	$(PYTEST)

benchmarks: .venv/installed-dev
	"$(BIN)/pip" install -q torch==2.13.0
	"$(BIN)/pip" install -q transformers
	"$(BIN)/python" -m benchmarks

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	"$(BIN)/pip" install -q -c constraints.txt -e .
	touch $@

.venv/installed-dev: .venv/installed
	"$(BIN)/pip" install -q -c constraints.txt -e ".[dev]"
	touch $@
