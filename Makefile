# Each target does its own set-up, in .venv.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --prefer-binary
# The top-level folders that install into the jink namespace.
PACKAGES := $(patsubst %/__init__.py,%,$(wildcard */__init__.py))

.PHONY: help demo test lint bench clean

help:
	@echo "make demo   fly a simulated drone against throws"
	@echo "make test   run the tests (ARGS='-k name' goes to pytest)"
	@echo "make lint   run ruff and mypy"
	@echo "make bench  time jink beside its peers"
	@echo "make clean  remove the environments and caches"

demo bench: $(VENV)/.has-jink
	$(BIN)/jink $@ $(ARGS)

test: $(VENV)/.has-test
	$(BIN)/pytest $(ARGS)

# mypy cannot follow an editable install, so it finds the source through a link named jink.
lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && ln -s "$(CURDIR)" "$$links/jink" && \
	    MYPYPATH="$$links" $(BIN)/mypy --explicit-package-bases $(PACKAGES:%=-p jink.%)

clean:
	rm -rf $(VENV) .envs .hypothesis .mypy_cache .pytest_cache .ruff_cache build dist *.egg-info
	find . -name __pycache__ -prune -exec rm -r {} +

# Debian ships Python without the part that puts pip in a venv.
$(VENV)/.has-pip:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { \
	    echo "$(PYTHON) cannot make a venv, so python3-venv is being installed with apt-get."; \
	    sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	    $$sudo apt-get update && $$sudo apt-get install -y python3-venv; }
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --upgrade pip
	@touch $@

$(VENV)/.has-jink: pyproject.toml | $(VENV)/.has-pip
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.has-test $(VENV)/.has-lint: $(VENV)/.has-%: pyproject.toml | $(VENV)/.has-pip
	$(INSTALL) --editable '.[$*]'
	@touch $@ $(VENV)/.has-jink
