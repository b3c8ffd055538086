PYTHON ?= python3
VENV ?= .venv
# --system-site-packages lets the environment see an LHAPDF that PYTHON has.
VENV_FLAGS ?=

.PHONY: quickstart test lint docs tutorial-figures

quickstart: $(VENV)/installed
	$(VENV)/bin/partonlab runcards/quickstart.yaml

test: $(VENV)/installed-for-tests
	$(VENV)/bin/python -m pytest -n 2

lint: $(VENV)/installed-for-tests
	$(VENV)/bin/python -m ruff check .
	$(VENV)/bin/python -m ruff format --check .
	$(VENV)/bin/python -m mypy
	$(VENV)/bin/lint-imports

docs: $(VENV)/installed
	$(VENV)/bin/python -m partonlab.app.help > docs/reference.md

tutorial-figures: $(VENV)/installed
	$(VENV)/bin/python docs/tutorial/draw.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-for-tests: $(VENV)/installed
	$(VENV)/bin/python -m pip install --quiet --editable '.[test,lint]'
	touch $@
