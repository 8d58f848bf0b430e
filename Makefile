# Each target makes .venv on first use. To choose the interpreter: make PYTHON=/path/to/python quickstart
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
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

# Pins the newest versions that pyproject.toml allows, for every platform.
constraints: .venv/.installed
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv pip compile -q pyproject.toml --extra dev --universal --python-version $(VERSION) --upgrade \
		--no-header --no-annotate -o constraints.txt

.venv/.installed: pyproject.toml constraints.txt .python-version
	@$(PYTHON) -V >/dev/null || { echo "erc_jax needs Python $(VERSION); name one with make PYTHON=..." >&2; exit 1; }
	test -x $(BIN)/pip -a -x $(BIN)/python$(VERSION) || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dev]'
	touch $@
