# Each target sets up what it needs in $(VENV) and $(BLASPROBE_TEST_BACKENDS), without root.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
DEMO := build/demo
export VIRTUAL_ENV := $(abspath $(VENV))
export BLASPROBE_TEST_BACKENDS ?= $(HOME)/.cache/blasprobe-test-backends

.PHONY: demo test lint setup backends

demo: $(VENV)/.has-ad
	"$(BIN)/blasprobe" detect
	"$(BIN)/blasprobe" gen-cmake --require lapack -o $(DEMO)/cmake
	"$(BIN)/blasprobe" build --require lapack -o $(DEMO)/ad
	BLASPROBE_AD=$(DEMO)/ad "$(BIN)/python" examples/ad_numpy/fidelity.py

# The tests start blasprobe thousands of times, also where Python may not write its own bytecode.
test: backends
	"$(BIN)/python" -m compileall -q blasprobe
	"$(BIN)/python" -m pytest -n auto --maxprocesses 4 --dist worksteal $(PYTEST_FLAGS)

lint: setup
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/mypy" --platform win32 --cache-dir .mypy_cache/win32 blasprobe/host/system
	"$(BIN)/lint-imports"
	git ls-files -z '*.c' '*.h' '*.cpp' '*.hpp' | xargs -0 "$(BIN)/clang-format" --dry-run -Werror

setup: $(VENV)/.has-dev

# The backends that pip installs. They stay out of $(VENV), where every search would find them.
backends: setup
	VENV="$$VIRTUAL_ENV" bash -euc '. .ci/fetch.sh; . .ci/install.d/wheels.sh'

$(VENV)/.has-%: pyproject.toml
	@test -x "$(BIN)/python" || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	  "blasprobe needs Python 3.11 or later, not %d.%d: try make PYTHON=python3.11" % sys.version_info[:2])'
	test -x "$(BIN)/python" || $(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
