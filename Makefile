# Each target does its own set-up, in .venv.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
TOOLS := .envs/deploy
INSTALL := $(BIN)/python -m pip install --quiet --prefer-binary
# The top-level folders that install into the jink namespace.
PACKAGES := $(patsubst %/__init__.py,%,$(wildcard */__init__.py))

# The installer needs only the board's own Python, and root unless it is told to leave the system alone.
DEPLOY := -B -m deploy
SUDO = $(if $(filter 0 --dry-run --root%,$(shell id -u) $(ARGS)),,sudo)
FOR_JETPACK = $(JETPACK:%=--jetpack %)

.PHONY: help demo test test-gpu mutants lint bench clean install rollback uninstall bundle pins

help:
	@echo "make demo   fly a simulated drone against throws"
	@echo "make test   run the tests (ARGS='-k name' goes to pytest)"
	@echo "make test-gpu  on a GPU: every CUDA test, then compute-sanitizer"
	@echo "make mutants  list the changes to the gate and the supervisor that no test notices"
	@echo "make lint   run ruff and mypy"
	@echo "make bench  time jink beside its peers"
	@echo "make clean  remove the environments and caches"
	@echo "On a Jetson (ARGS=--dry-run only prints the steps):"
	@echo "make install    install or upgrade the boot service"
	@echo "make rollback   go back to the release before"
	@echo "make uninstall  remove it, but keep settings and recordings"
	@echo "For Jetsons, on a PC:"
	@echo "make bundle JETPACK=4.6|5|6  build an archive that installs with no network"
	@echo "make pins       resolve each JetPack's packages again"

demo bench: $(VENV)/.has-jink
	$(BIN)/jink $@ $(ARGS)

test: $(VENV)/.has-test
	$(BIN)/pytest $(ARGS)

# CUDA 10.2 has no compute-sanitizer; there give SANITIZER=cuda-memcheck.
SANITIZER ?= compute-sanitizer
test-gpu: $(VENV)/.has-test
	$(INSTALL) --editable '.[cuda]'
	$(BIN)/python -c 'import sys; from jink.kernels.cuda.gpu import find_gpu; sys.exit(find_gpu()[1] or None)'
	$(BIN)/pytest -k 'cuda or gpu' $(ARGS)
	for tool in memcheck racecheck; do \
	    $(SANITIZER) --tool $$tool --error-exitcode 1 \
	        $(BIN)/pytest -q tests/kernels -k '(cuda or gpu) and not same_alarms' || exit; done

mutants: $(VENV)/.has-mutants
	$(BIN)/python tests/mutants.py

# mypy cannot follow an editable install, so it finds the source through a link named jink.
lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && ln -s "$(CURDIR)" "$$links/jink" && \
	    MYPYPATH="$$links" $(BIN)/mypy --explicit-package-bases $(PACKAGES:%=-p jink.%)

install:
	@$(SUDO) $(PYTHON) $(DEPLOY) install $(FOR_JETPACK) $(ARGS)

rollback uninstall:
	@$(SUDO) $(PYTHON) $(DEPLOY) $@ $(ARGS)

bundle: $(TOOLS)/.ready
	@$(TOOLS)/bin/python $(DEPLOY) bundle $(FOR_JETPACK) $(ARGS)

pins: $(TOOLS)/.ready
	@PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" $(TOOLS)/bin/python $(DEPLOY) pins $(ARGS)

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

# pyomyo proves the bracelet's emulator, and for that needs none of the large packages that it asks for.
$(VENV)/.has-test $(VENV)/.has-lint $(VENV)/.has-mutants: $(VENV)/.has-%: pyproject.toml | $(VENV)/.has-pip
	$(INSTALL) --editable '.[$*]'
	$(if $(filter test,$*),$(INSTALL) --no-deps pyomyo==0.0.5)
	@touch $@ $(VENV)/.has-jink

# pip reads pycuda's source package with the first three.
$(TOOLS)/.ready: | $(VENV)/.has-pip
	$(BIN)/python -m venv $(TOOLS)
	$(TOOLS)/bin/python -m pip install --quiet --upgrade pip 'setuptools<80' wheel uv
	@touch $@
