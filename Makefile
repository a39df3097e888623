# `make demo` and `make test` each do all their own set-up. They need Python 3.11 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
DEBIAN_PACKAGES = chromium curl dcmtk dicom3tools iproute2 orthanc orthanc-dicomweb
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
TEST_JOBS ?= 2

.PHONY: demo test lint install test-tools

demo: $(VENV)/.core
	$(BIN)/quietct demo demo-output

test: install test-tools
	$(BIN)/python -m pytest --numprocesses $(TEST_JOBS) --dist loadfile $(PYTEST_ARGS)

# mypy cannot follow a package with four roots, so it checks them put together as the wheel has them.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R src/quietct build/typed/ && cp -R app operators bundles build/typed/quietct/
	$(BIN)/mypy build/typed/quietct

install: $(VENV)/.all

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

# An editable install leaves out data files, and so the .pth file.
$(VENV)/.all: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[deploy,export,ray,search,test]'
	cp operators/startup/*.pth $(VENV)/lib/python3*/site-packages/
	touch $@ $(VENV)/.core

# The independent programs that the tests check against.
test-tools:
	@if ! command -v apt-get >/dev/null; then echo "The tests also use: $(DEBIAN_PACKAGES)"; \
	elif [ "$$(dpkg -s $(DEBIAN_PACKAGES) 2>/dev/null | grep -c 'ok installed')" != $(words $(DEBIAN_PACKAGES)) ]; then \
		$(SUDO) apt-get update -qq && \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $(DEBIAN_PACKAGES); \
	fi

include container/targets.mk
