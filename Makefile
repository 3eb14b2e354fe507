# Every target sets up what it needs in .venv. `make` alone lists them.

PYTHON ?= python3
# For the benchmark's peers that have no build for the Python above.
OLDER_PYTHON ?= python3.14
DATA ?= data
FUZZ_ROUNDS ?= 1000
FUZZ_SEED ?= 0

export PATH := $(CURDIR)/.venv/bin:$(PATH)
VENV_PYTHON := .venv/bin/python
PIP_INSTALL := $(VENV_PYTHON) -m pip install --quiet
SOURCES := pyproject.toml meson.build $(shell find src -name '*.py' -o -name meson.build)
EVERYTHING := .venv/has-csvm .venv/extra-dev .venv/extra-plot .venv/extra-dask .venv/extra-tables
# $(call install-listed,KEYS) installs one of pyproject.toml's lists of requirements.
install-listed = $(VENV_PYTHON) -c 'import tomllib; \
	print(*tomllib.load(open("pyproject.toml", "rb"))$(1), sep="\n")' | $(PIP_INSTALL) -r /dev/stdin

.PHONY: help demo test lint fuzz bench figures wheel clean
.NOTPARALLEL:

help:
	@sed -n 's/^\([a-z]*\):.*## /make \1: /p' Makefile

demo: .venv/has-csvm ## train and score a Clustered SVM on the letter data
	@mkdir -p build/demo
	.venv/bin/csvm-train data/letter.train build/demo/letter.model
	.venv/bin/csvm-predict data/letter.test build/demo/letter.model build/demo/letter.out

test: $(EVERYTHING) ## run the tests
	$(VENV_PYTHON) -m pytest -n auto --maxprocesses 4 $(ARGS)

lint: $(EVERYTHING) ## check formatting, style and types
	$(VENV_PYTHON) -m ruff format --check .
	$(VENV_PYTHON) -m ruff check .
	$(VENV_PYTHON) -m mypy

fuzz: .venv/has-csvm .venv/extra-tables ## fuzz the readers and the model loader (FUZZ_ROUNDS, FUZZ_SEED)
	$(VENV_PYTHON) -m tests.fuzz --rounds $(FUZZ_ROUNDS) --seed $(FUZZ_SEED)
	CSVM_LOOPS=python $(VENV_PYTHON) -m tests.fuzz --rounds $(FUZZ_ROUNDS) --seed $(FUZZ_SEED)

bench: .venv/has-csvm .venv/extra-dev .venv/extra-plot .venv/extra-tables .venv/has-peers ## time csvm and its peers (DATA, ARGS)
	PEERS_PYTHON=.venv/peers/bin/python $(VENV_PYTHON) -m benchmarks "$(DATA)" $(ARGS)

figures: .venv/has-csvm .venv/extra-plot ## redraw the pictures in docs/figures
	bash docs/figures/make.sh

# auditwheel tags it with the oldest glibc that it runs on, and refuses one with no compiled loops.
wheel: .venv/has-build-tools ## build a manylinux wheel in dist/, which installs with no compiler
	@$(PIP_INSTALL) auditwheel patchelf
	@rm -rf build/wheel
	$(VENV_PYTHON) -m pip wheel --quiet --no-deps --no-build-isolation --config-settings build-dir=build -w build/wheel .
	$(VENV_PYTHON) -m auditwheel repair --strip -w dist build/wheel/*.whl

clean: ## remove .venv, build products and caches
	rm -rf .venv build dist .mypy_cache .pytest_cache .ruff_cache
	find src tests benchmarks -name __pycache__ -prune -exec rm -rf {} +

$(VENV_PYTHON):
	$(PYTHON) -m venv .venv

.venv/has-build-tools: pyproject.toml | $(VENV_PYTHON)
	@echo "Installing the build tools in .venv"
	@$(call install-listed,["build-system"]["requires"] + ["ninja"])
	@touch $@

# Without isolation the build tools stay put, so build/ can be reused and only changes recompile.
.venv/has-csvm: $(SOURCES) .venv/has-build-tools
	@echo "Compiling and installing csvm in .venv. The first time takes a few minutes."
	@$(PIP_INSTALL) --no-build-isolation --config-settings build-dir=build .
	@touch $@

.venv/extra-%: pyproject.toml | $(VENV_PYTHON)
	@echo "Installing the $* extra in .venv"
	@$(call install-listed,["project"]["optional-dependencies"]["$*"])
	@touch $@

# Some platforms lack a peer. The benchmark then says so and goes on without it.
.venv/has-peers: | $(VENV_PYTHON)
	$(PIP_INSTALL) rdata
	-$(PIP_INSTALL) lightgbm
	-$(OLDER_PYTHON) -m venv .venv/peers && \
		for peer in scikit-learn catboost scikit-learn-intelex liblinear-multicore vowpalwabbit; do \
			.venv/peers/bin/pip install --quiet $$peer; done
	-cd .venv && apt-get download r-cran-aer r-cran-kernlab r-cran-modeldata && \
		for package in r-cran-*.deb; do dpkg -x $$package .; done
	@touch $@
