# Needs Python 3.11 or later. uv is installed into .tools if it is missing.
UV := $(shell command -v uv || echo .tools/bin/uv)

.PHONY: install demo test test-slow lint benchmarks

install: | $(UV)
	@$(UV) sync --quiet

.tools/bin/uv:
	python3 -m venv .tools && .tools/bin/pip install --quiet --disable-pip-version-check uv

demo: install
	@.venv/bin/newsloop demo
	@echo "after putting newsloop on your PATH: source .venv/bin/activate"

test: install
	.venv/bin/pytest --numprocesses 2 --dist loadfile -m "not slow"

test-slow: install
	.venv/bin/pytest -m slow

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

benchmarks: install
	.venv/bin/python -m benchmarks
