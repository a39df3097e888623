# The container, the viewer and MONAI Label. Their checks are slow or need much more installed, so `make test` leaves them out.
LABEL_VENV ?= .venv-label
LABEL_PIP = $(LABEL_VENV)/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
OHIF_VERSION = 3.12.10
OHIF ?= build/ohif-$(OHIF_VERSION)
BASE_ROOT ?= build/container-base

.PHONY: container-test viewer-test label label-test map-source

container-test: install $(BASE_ROOT)/.done
	QUIETCT_BASE_ROOT=$(BASE_ROOT) $(BIN)/python -m pytest tests/deploy/check_container.py $(PYTEST_ARGS)

$(BASE_ROOT)/.done:
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends buildah debootstrap
	debootstrap --variant=minbase bookworm $(BASE_ROOT) >/dev/null
	touch $@

viewer-test: install test-tools $(OHIF)/.done
	QUIETCT_OHIF=$(OHIF)/package/dist $(BIN)/python -m pytest tests/deploy/check_viewer.py $(PYTEST_ARGS)

$(OHIF)/.done:
	mkdir -p $(OHIF)
	cd $(OHIF) && npm pack --silent @ohif/app@$(OHIF_VERSION) && tar xzf ohif-app-$(OHIF_VERSION).tgz
	touch $@

label: $(LABEL_VENV)/.done
	$(LABEL_VENV)/bin/python -m quietct.label --studies "$(or $(STUDIES),$(error Name a folder: make label STUDIES=FOLDER))" $(LABEL_ARGS)

label-test: $(LABEL_VENV)/.done
	$(LABEL_PIP) pytest hypothesis
	$(LABEL_VENV)/bin/python -m pytest tests/deploy/check_label.py $(PYTEST_ARGS)

$(LABEL_VENV)/.done: pyproject.toml constraints.txt src/quietct/label/requirements.txt
	$(PYTHON) -m venv $(LABEL_VENV)
	$(LABEL_PIP) --no-warn-conflicts --editable . --requirement src/quietct/label/requirements.txt
	$(LABEL_PIP) --no-deps monailabel==0.8.5 pydicom-seg==0.4.1
	touch $@

# What `monai-deploy package` takes: a folder that Python can run, with a list of what it needs from PyPI.
map-source: install
	rm -rf build/map
	$(PIP) --no-deps --target build/map .
	cp app/__main__.py build/map/
	$(BIN)/python -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
		print(*p["dependencies"], *p["optional-dependencies"]["deploy"], sep="\n")' >build/map/requirements.txt
