PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
CARGO := --manifest-path native/Cargo.toml
SOURCES := pyproject.toml native/Cargo.toml $(wildcard native/src/*.rs)

.PHONY: demo test test-python-reader lint lint-rust wheel benchmark calibrate

demo: $(VENV)/installed
	$(BIN)/python pipelines/demo.py

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest -q -rfEs -n auto

# The tests that read Parquet in the most ways, again without the compiled core.
test-python-reader: $(VENV)/installed-dev
	DATASPOT_READER=python $(BIN)/python -m pytest -q -n auto \
		tests/storage/test_remote.py tests/datasets/tables/test_table_format.py \
		tests/rules/test_known_answers.py tests/rules/test_sampled_verdicts.py \
		tests/values/test_writers.py tests/rules/test_nested_data.py

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-rust:
	cargo fmt $(CARGO) --check
	cargo clippy $(CARGO) --all-targets -- -D warnings

# An install carries on without the core if that cannot be built. A wheel must not.
wheel: $(BIN)/python
	rm -rf build dist
	$(PIP) wheel --no-deps --wheel-dir dist .
	@$(BIN)/python -m zipfile --list dist/*.whl | grep '_core\.abi3' >/dev/null \
		|| { rm -r dist; echo 'The core was not built. Install Rust 1.88 or later.'; exit 1; }

benchmark: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

calibrate: $(VENV)/installed-dev
	$(BIN)/python -m tests.calibration $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("dataspot needs Python 3.11 or later. Run make with PYTHON=python3.11.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(SOURCES) | $(BIN)/python
	@echo 'Installing. With Rust present, the first build of the core takes a few minutes.'
	$(PIP) install --editable .
	touch $@

$(VENV)/installed-dev: $(SOURCES) | $(BIN)/python
	@echo 'Installing. With Rust present, the first build of the core takes a few minutes.'
	$(PIP) install --editable '.[dev]'
	touch $@ $(VENV)/installed
