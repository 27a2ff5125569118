#!/usr/bin/env bash
# Builds that take too long for `make test`. Each keeps its folder, so that a second call compiles only what has changed.
#   sanitize       the tests of the parsers and the store under ASan and UBSan, without CUDA or optimisation
#   clone          a fresh clone of HEAD without CUDA, installed, and run after the clone is gone
#   conda          in environment.yml (CUDA 12, Open MPI 5) for sm_70, with all tests
#   architectures  the kernels alone, for $ARCH or else sm_80, 89, 100 and 120, with their registers and spills
#   as-volta       test_gpu with Volta's kernels as code for this machine's GPU (or $ARCH), so that they can run here
#   as-ampere      the same with the kernels of Ampere and Ada
set -euo pipefail
cd "$(dirname "$0")/.."
export JOBS=${JOBS:-$(nproc)}
unset MAKEFLAGS MAKELEVEL

sanitize() {
  make configure BUILD=build-sanitize CUDA=OFF UNITY=ON CMAKE_FLAGS="-DASSAY_SANITIZE=ON -DCMAKE_BUILD_TYPE=None"
  cmake --build build-sanitize -j "$JOBS" --target sanitized_tests
  UBSAN_OPTIONS=print_stacktrace=1 ctest --test-dir build-sanitize -j "$JOBS" -L sanitize --output-on-failure
}

clone() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  git clone --quiet "file://$PWD" "$scratch/clone"
  make -C "$scratch/clone" install BUILD=build CUDA=OFF UNITY=ON SETUP=0 PREFIX="$scratch/prefix"
  rm -rf "$scratch/clone"
  cd "$scratch"
  prefix/bin/assay run prefix/share/assay/inputs/acceptance.ini --device cpu
}

conda() {
  if ! cmp -s environment.yml .conda/environment.yml; then
    micromamba create --yes --quiet --prefix "$PWD/.conda" --file environment.yml
    cp environment.yml .conda
  fi
  # The Python of .venv loads the system's C++ library, which is too old for this compiler's code.
  micromamba run --prefix "$PWD/.conda" make test BUILD=build-conda ARCH=70 WITH_VENV=
  require_code build-conda 70
}

# require_code BUILD ARCHITECTURE...: each library of kernels holds machine code and PTX for all of them.
require_code() {
  local library architecture listing
  local PATH=$PATH:$PWD/.conda/bin
  if ! command -v cuobjdump >/dev/null; then
    echo "The kernels in $1 compile. Without cuobjdump, what they hold is not checked."
    return
  fi
  for library in "$1"/libassay_kernels_*.a; do
    listing=$(cuobjdump --list-elf --list-ptx "$library")
    for architecture in "${@:2}"; do
      if [[ $listing != *"sm_$architecture.cubin"* || $listing != *"sm_$architecture.ptx"* ]]; then
        echo "$library lacks machine code or PTX for sm_$architecture" >&2
        exit 1
      fi
    done
  done
  echo "The kernels in $1 hold machine code and PTX for ${*:2}."
}

architectures() {
  local list=${ARCH:-80;89;100;120} architectures
  IFS=';' read -ra architectures <<<"$list"
  make configure BUILD=build-architectures CUDA=ON ARCH="$list"
  cmake --build build-architectures -j "$JOBS" --target kernels
  require_code build-architectures "${architectures[@]}"
  local PATH=$PATH:$PWD/.conda/bin
  if command -v cuobjdump >/dev/null; then scripts/kernel_resources.py build-architectures/libassay_kernels_*.a; fi
}

# as_older_card NAME VIRTUAL_ARCHITECTURE
as_older_card() {
  local card=${ARCH:-$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | head -n 1 | tr -d .)}
  CUDAFLAGS="-gencode=arch=compute_$2,code=sm_$card -DASSAY_LEAST_SHARED_MEMORY" make test-gpu "BUILD=build-as-$1" CUDA=ON ARCH=OFF
}

# compute_75 has none of Ampere's instructions either, and CUDA 13 still knows it.
as_volta() { as_older_card volta 75; }
as_ampere() { as_older_card ampere 80; }

case ${1:-} in
  sanitize | clone | conda | architectures | as-volta | as-ampere) "${1//-/_}" ;;
  *) echo "usage: $0 sanitize|clone|conda|architectures|as-volta|as-ampere" >&2 && exit 2 ;;
esac
