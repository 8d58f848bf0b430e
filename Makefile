# Each target makes .venv on first use. To choose the interpreter: make PYTHON=python3.12 quickstart
PYTHON ?= python3
BIN := .venv/bin

.PHONY: quickstart test lint constraints

quickstart: .venv/.installed
	$(BIN)/python -m erc_jax.main --config=configs/quickstart.py --workdir=runs/quickstart

test: .venv/.installed
	$(BIN)/python -m pytest -q -n 2

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Pins the newest versions that pyproject.toml allows, for every platform and version of Python.
constraints: .venv/.installed
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv pip compile -q pyproject.toml --extra dev --universal --python-version 3.11 --upgrade \
		--no-header --no-annotate -o constraints.txt

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("erc_jax needs Python 3.11 or later, but $(PYTHON) is %d.%d; try make PYTHON=python3.12" % sys.version_info[:2])'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dev]'
	touch $@
