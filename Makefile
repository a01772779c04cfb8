PYTHON ?= python$(shell cat .python-version)
# DVC runs each stage with the first `python` on PATH.
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin

.PHONY: demo test test-slow lint

# `init` moves DVC's file hashes into the study; were that left to the first run, the second would
# hash everything again.
demo: .venv/installed
	@$(BIN)/tmjoa init . >/dev/null
	$(BIN)/dvc repro
	@$(BIN)/tmjoa results

test: .venv/installed-dev
	$(BIN)/pytest -m "not slow" --numprocesses 2 --dist loadscope

test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow --numprocesses 2 --dist loadscope

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/installed
