# Each target sets up its own virtual environment first.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST ?= .venv-lowest

.PHONY: demo docs test test-lowest lint

demo: $(VENV)/.core
	$(BIN)/plyground compare --config demo --out runs/demo --force

# The site starts at build/docs/index.html. Any warning, such as a broken link, fails.
docs: $(VENV)/.dev
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees docs build/docs

# The tests start many processes, which need bytecode even where Python is told not to write it.
test: lint docs
	$(BIN)/python -m compileall -q plyground
	$(BIN)/pytest -n auto --dist loadfile

# The oldest versions that pyproject.toml allows. PYTHON must be 3.11.
# SB3 itself cannot open, under NumPy 1, the zip that one test saved under NumPy 2.
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/pip install --quiet -c constraints-lowest.txt -e ".[dev]"
	$(LOWEST)/bin/pytest -n auto --dist loadfile -k "not a_users_sb3_zip_opens_in_sb3"

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev,docs,minari,openspiel]"
	touch $@ $(VENV)/.core
