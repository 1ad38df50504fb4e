PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
# Tests start Python hundreds of times, and would compile the source each time.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto --dist worksteal

.PHONY: run test test-all test-integration lint format constraints

# Options go in ARGS: make run ARGS="--port 9000", make test ARGS=tests/access/accounts
run: .venv/installed
	@exec $(BIN)/jevboard serve $(ARGS)

test: .venv/installed-dev
	$(PYTEST) --quick $(ARGS)

test-all: .venv/installed-dev .venv/generator/installed
	$(PYTEST) $(ARGS)

# Against real services. Each test is skipped unless its address or key is set: see docs/reference/settings.md.
test-integration: .venv/installed-dev
	$(BIN)/pytest tests/integration $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djangofmt --check templates
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry .
	$(BIN)/deptry . --exclude .venv --ignore DEP002,DEP004

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/djangofmt templates

# Pin what is installed in .venv, after upgrading something there. No one release of NumPy or SciPy has wheels for
# every Python that we support, so the pins that name a Python are kept by hand.
constraints:
	@by_hand=$$(grep ';' constraints.txt); \
	{ $(BIN)/python -m pip freeze --exclude-editable $$(echo "$$by_hand" | sed 's/^/--exclude /; s/==.*//'); echo "$$by_hand"; } > constraints.txt

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Jevboard's dependencies into .venv"
	@$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Jevboard's dependencies and test tools into .venv"
	@$(INSTALL) ".[dev]"
	@touch .venv/installed $@

# The generator of API clients needs older releases of httpx and Typer than ours, so it has an environment of its own.
.venv/generator/installed: | $(BIN)/pip
	@echo "Installing openapi-python-client into .venv/generator"
	@$(BIN)/python -m venv .venv/generator
	@.venv/generator/bin/pip install --quiet --disable-pip-version-check openapi-python-client==0.29.1
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 16) else "Jevboard needs Python 3.11 to 3.15. Name one, as in: make run PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
