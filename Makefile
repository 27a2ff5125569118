# A thin front for CMake. Variables: BUILD (folder), CUDA (ON or OFF), ARCH (such as "80;90"), JOBS, RANKS, PREFIX,
# UNITY=OFF to compile file by file, and SETUP=0 to leave the system's packages alone.
BUILD ?= build
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
# A conda environment with a compiler, as environment.yml makes, has the libraries too.
SETUP ?= $(if $(wildcard $(CONDA_PREFIX)/conda-meta/gxx_linux-*),0,1)
# `make test` from nothing has the most to compile. A build folder keeps the choice that it was made with.
UNITY ?= $(if $(wildcard $(BUILD)/CMakeCache.txt),,$(if $(filter test,$(MAKECMDGOALS)),ON))
override CMAKE_FLAGS += $(if $(CUDA),-DASSAY_WITH_CUDA=$(CUDA)) $(if $(ARCH),"-DCMAKE_CUDA_ARCHITECTURES=$(ARCH)")
override CMAKE_FLAGS += $(if $(UNITY),-DASSAY_UNITY=$(UNITY))
# Once `make python` has made .venv, the package is built and tested with the rest.
WITH_VENV ?= $(wildcard .venv/bin/pytest)
override CMAKE_FLAGS += $(if $(WITH_VENV),-DASSAY_WITH_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/.venv/bin/python)
setup = $(if $(filter 0,$(SETUP)),,@scripts/setup.sh $(1))
export BUILD JOBS

BUILD_TESTS = test-sanitize test-clone test-conda test-architectures test-as-volta test-as-ampere
.PHONY: build dispersion cudnn python wheel configure tests run test test-gpu test-slurm test-container test-image test-kubernetes $(BUILD_TESTS) bench lint install package clean
.NOTPARALLEL:

build: configure
	cmake --build $(BUILD) -j $(JOBS) --target assay

configure:
	$(call setup,build)
	CMAKE_GENERATOR=$$(command -v ninja >/dev/null && echo Ninja || echo "Unix Makefiles") cmake -S . -B $(BUILD) $(CMAKE_FLAGS)

dispersion:
	scripts/setup.sh dispersion

cudnn:
	scripts/setup.sh cudnn

python:
	scripts/setup.sh python

wheel: python
	$(call setup,build)
	scripts/make_wheel.sh $(if $(CUDA),-DASSAY_WITH_CUDA=$(CUDA)) $(if $(ARCH),"-DCMAKE_CUDA_ARCHITECTURES=$(ARCH)")

tests: configure
	cmake --build $(BUILD) -j $(JOBS)

run: build
	scripts/run_here.sh $(RANKS)

test: tests
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error

test-gpu: tests
	ctest --test-dir $(BUILD) --verbose --label-regex gpu

test-slurm:
	$(call setup,slurm)
	$(MAKE) configure
	cmake --build $(BUILD) -j $(JOBS) --target assay assay_mpich nvml_stand_in
	ASSAY="$(abspath $(BUILD))/assay" PYTHONPATH="$(CURDIR)/tests/machines" \
	  scripts/with_slurm.sh python3 -m unittest discover --verbose -s tests/slurm -p '*_test.py'

test-container:
	$(call setup,container)
	PATH="$(CURDIR)/.venv/bin:$$PATH" python3 tests/install/container_test.py

test-image:
	$(call setup,image)
	tests/install/image_test.sh

test-kubernetes: test-image
	tests/kubernetes/run.sh

$(BUILD_TESTS):
	scripts/test_build.sh $(@:test-%=%)

bench: build
	cmake --build $(BUILD) -j $(JOBS) --target benchmarks
	@for benchmark in $(BUILD)/bench_* $(wildcard scripts/bench_*); do echo "== $$benchmark"; $$benchmark || exit; done

lint: configure
	$(call setup,lint)
	scripts/lint.sh

install: configure
	cmake --build $(BUILD) -j $(JOBS) --target installed
	cmake --install $(BUILD) --prefix "$(PREFIX)"

package: configure
	cmake --build $(BUILD) -j $(JOBS) --target installed
	cpack --config $(BUILD)/CPackConfig.cmake

clean:
	cmake --build $(BUILD) --target clean
