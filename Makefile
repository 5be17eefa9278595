PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
# Lints and formats the explorer's JavaScript, as configured in biome.json.
BIOME := @biomejs/biome@2.6.13
# Each suite is one pytest process. They run two at a time, in an order in which only the first compiles most kernels.
FAST_SUITES := test-unit test-operations test-api
SUITES := test-pytorch test-unit test-operations test-e2e test-cli test-api test-trainer
# These run apart: once torch is loaded, every index is built in a child process, which would slow all other tests.
PYTORCH_TESTS := $(wildcard tests/*/pytorch)
# These train models, so their first run compiles the Numba kernels.
TRAINER_TESTS := tests/unit/trainer tests/unit/algorithms
MARKERS := not exhaustive
PYTEST = $(BIN)/pytest --quiet -m '$(MARKERS)'

# Packages are installed uncompiled, and the tests start many processes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast test-exhaustive lint lock $(SUITES)

demo: .venv/train.installed
	$(BIN)/firth demo --port $(PORT)

test:
	$(MAKE) --jobs 2 --no-print-directory .venv/dev.installed $(if $(shell command -v micromamba),.venv/programs/bin)
	$(MAKE) --jobs 2 --no-print-directory $(SUITES) lint

test-fast: .venv/dev.installed
	$(MAKE) --jobs 2 --no-print-directory $(FAST_SUITES) MARKERS='not slow and not exhaustive'

# These are excluded from `make test` to keep it under 15 minutes.
test-exhaustive: .venv/dev.installed
	$(MAKE) --jobs 2 --no-print-directory test-e2e test-pytorch test-api MARKERS=exhaustive

lint:
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(if $(shell command -v npx),npx --yes $(BIOME) ci --error-on-warnings,@echo "Skipping the JavaScript lint: it needs npm.")

# The suites share the cores, so idle OpenMP and BLAS threads must not spin.
$(SUITES): export OMP_WAIT_POLICY := passive
$(SUITES): export OPENBLAS_NUM_THREADS := 1

test-e2e test-cli test-unit test-api: test-%:
	$(PYTEST) tests/$* $(addprefix --ignore=,$(PYTORCH_TESTS) tests/unit/operations $(TRAINER_TESTS))

test-operations:
	$(PYTEST) tests/unit/operations

test-trainer:
	$(PYTEST) $(TRAINER_TESTS)

test-pytorch:
	$(PYTEST) $(PYTORCH_TESTS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Firth needs Python 3.11 or later. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv .venv

# The stem is the name of an extra. uv installs three times as fast as pip, but ignores pip's configuration.
# So it is given pip's local wheels, and pip takes over where only a configured mirror is reachable.
.venv/%.installed: REQUIREMENTS = --constraint requirements.lock --editable '.[$*]'
.venv/%.installed: WHEELS = $(or $(PIP_FIND_LINKS),$(shell $(BIN)/pip config get global.find-links 2> /dev/null))
.venv/%.installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --python $(BIN)/python $(addprefix --find-links=,$(WHEELS)) $(REQUIREMENTS) \
		|| $(BIN)/pip install --no-compile $(REQUIREMENTS)
	touch $@

# A real S3 server, the proxy and spaCy's English pipeline. Without micromamba, tests look elsewhere, and else skip.
.venv/programs/bin:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.venv/programs" --channel conda-forge seaweedfs caddy
	micromamba create --yes --quiet --prefix "$(CURDIR)/.venv/pipelines" --channel conda-forge --no-deps spacy-model-en_core_web_sm

# Keeps the present pins where they still fit; edit one by hand to move it.
lock:
	PATH="$(BIN):$$PATH" uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-annotate \
		--custom-compile-command 'make lock' --quiet --output-file requirements.lock
