# A thin layer over CMakePresets.json. On Debian each target first installs the packages it lacks.
#   make         an optimised build/weir
#   make demo    route logs to two destinations, break one, and watch the acks
#   make install under PREFIX, which is /usr/local; `make deb` packs the program into build/
#   make docs    regenerate docs/reference.md and docs/weir.schema.json
#   make test    everything that CI runs; its stages are lint, test-strict, test-asan, test-tsan and test-e2e
#   make test-from-git   clone the last commit, build and install it, and run the main job with that
#   make fuzz    each fuzzer for FUZZ_SECONDS; FUZZERS names some
#   make soak    the simulation of faults, over SOAK_SEEDS seeds
#   make bench   weir beside its peers; ARGS="--help" lists the options

JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 60
SOAK_SEEDS ?= 100000
PYTEST = scripts/venv pytest --numprocesses=$(JOBS) --dist=worksteal --quiet
CTEST = ctest --parallel $(JOBS) --output-on-failure --timeout 600
C_FILES = $(shell find $(wildcard src include tests bench examples) -name '*.[ch]')
MAKEFLAGS += --no-print-directory

ifneq ($(shell command -v ccache),)
export CMAKE_C_COMPILER_LAUNCHER ?= ccache
endif

.PHONY: all install deb docs test-from-git demo test lint format test-strict test-asan test-tsan test-e2e fuzz soak bench clean peers packages test-packages

all: packages
	@test -e build/build.ninja || cmake --preset release
	cmake --build build

install: all
	cmake --install build --prefix $(PREFIX)

deb: all
	@scripts/install-packages deb
	packaging/build-deb build build

docs: all
	build/weir components --markdown >docs/reference.md
	build/weir components --schema >docs/weir.schema.json

demo: all
	examples/demo/run

# Two stages at a time, so that one's downloads and serial steps overlap another's work.
test: test-packages
	$(MAKE) --jobs=2 --output-sync=target peers lint test-strict test-asan test-tsan
	$(MAKE) test-e2e

lint: configure-asan
	scripts/venv python scripts/check_layers.py
	@clang-format-19 --dry-run --Werror $(C_FILES)
	scripts/venv ruff check --quiet
	scripts/venv ruff format --check --quiet
	scripts/venv mypy
	scripts/lint-page
	shellcheck -x .ci/run $$(grep -rlE '^#!.*\b(ba)?sh$$' scripts examples $(wildcard packaging))
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(JOBS) -n 1 clang-tidy-19 -p build/asan --quiet --extra-arg=-fno-caret-diagnostics

format: test-packages
	@clang-format-19 -i $(C_FILES)
	scripts/venv ruff check --fix-only --quiet
	scripts/venv ruff format --quiet

test-strict: test-packages
	cmake --preset release -B build/strict -DWEIR_WERROR=ON
	cmake --build build/strict --target all relay inserts

test-asan: configure-asan
	cmake --build build/asan
	$(CTEST) --test-dir build/asan --no-tests=error

test-tsan: configure-tsan
	cmake --build build/tsan --target weir threads_tests
	$(CTEST) --test-dir build/tsan --tests-regex threads --no-tests=error

test-e2e: configure-asan configure-tsan test-strict
	cmake --build build/asan --target weir
	WEIR=build/asan/weir $(PYTEST) --durations=10 $(ARGS)
	cmake --build build/tsan --target weir
	WEIR=build/tsan/weir $(PYTEST) -m threads $(ARGS)

test-from-git: test-packages
	WEIR_FROM_GIT=1 scripts/venv pytest --quiet --timeout=0 tests/e2e/test_install.py -k from_git

fuzz: configure-fuzz
	scripts/fuzz $(FUZZ_SECONDS) $(FUZZERS)

soak: test-packages
	cmake --preset release -B build/soak -DWEIR_TESTS=ON
	cmake --build build/soak --target test_nodes_simulation
	build/soak/tests/test_nodes_simulation $(SOAK_SEEDS)

bench: all test-packages
	cmake --build build --target relay inserts
	@scripts/venv python -m bench $(ARGS)

clean:
	rm -rf build

peers:
	scripts/check-peers

configure-%: test-packages
	cmake --preset $*

packages:
	@scripts/install-packages build

test-packages:
	@scripts/install-packages build deb test
