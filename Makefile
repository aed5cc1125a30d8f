# Short names for `python run.py`, which also works without make.
PYTHON ?= python3

.PHONY: all experiments jobs lint quick test benchmarks

all:
	@$(PYTHON) run.py

experiments jobs lint quick test:
	@$(PYTHON) run.py $@

benchmarks: lint
	.venv/bin/pip install -q torch==2.13.0
	.venv/bin/pip install -q transformers
	.venv/bin/python -m benchmarks
