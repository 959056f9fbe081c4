PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1

LINKS := $(addprefix doorsight/,edge export trainer)

.PHONY: demo test lint

demo: .venv/.trainer
	$(BIN)/doorsight demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile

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
