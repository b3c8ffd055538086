PYTHON ?= python3
VENV ?= .venv
# --system-site-packages lets the environment see an LHAPDF that PYTHON has.
VENV_FLAGS ?=

.PHONY: quickstart test lint docs tutorial-figures

quickstart: $(VENV)/installed
	$(VENV)/bin/partonlab runcards/quickstart.yaml

# Two processes, each with one BLAS thread, so that they do not compete for two cores.
test: $(VENV)/installed-for-tests
	OPENBLAS_NUM_THREADS=1 $(VENV)/bin/python -m pytest -n 2 --dist worksteal

lint: $(VENV)/installed-for-tests
	$(VENV)/bin/python -m ruff check .
	$(VENV)/bin/python -m ruff format --check .
	$(VENV)/bin/python -m mypy
	$(VENV)/bin/lint-imports

docs: $(VENV)/installed
	$(VENV)/bin/python -m partonlab.run.help > docs/reference.md

tutorial-figures: $(VENV)/installed
	$(VENV)/bin/python docs/tutorial/draw.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-for-tests: $(VENV)/installed
	$(VENV)/bin/python -m pip install --quiet --editable '.[test,lint]'
	touch $@
