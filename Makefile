PYTHON ?= python3
BIN := .venv/bin
BOARD_VENV ?= build/board-venv
export ORT_DISABLE_TELEMETRY := 1

LINKS := $(addprefix doorsight/,edge export trainer)

.PHONY: demo test test-installed test-home-assistant test-container test-board lint

demo: .venv/.trainer
	$(BIN)/doorsight demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile

# A door on a real Debian 13, in a container. It needs root.
test-installed: .venv/.dev
	PYTHON=$(BIN)/python tests/installed/run

# The bridge and the blueprints against Home Assistant's own core. HOME_ASSISTANT_PYTHON names a Python 3.13.
test-home-assistant: .venv/.dev
	PYTHON=$(BIN)/python tests/home_assistant/run

# The image and the compose file, under podman. It needs root.
test-container: .venv/.dev
	PYTHON=$(BIN)/python tests/container/run

# The board's tests on another Python, with what pip picks for it today: make test-board PYTHON=python3.10
test-board:
	$(PYTHON) -m venv --clear $(BOARD_VENV)
	$(BOARD_VENV)/bin/pip install --quiet --no-compile --editable ".[trainer,test]"
	$(BOARD_VENV)/bin/pytest -n 2 --dist loadfile -p no:cacheprovider tests/edge

lint: .venv/.dev $(LINKS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# mypy and import-linter can't follow the mapping of folders to packages in pyproject.toml.
$(LINKS):
	ln -s ../$(@F) $@

# An environment with the extra of that name.
.venv/.%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
