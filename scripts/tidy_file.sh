#!/usr/bin/env bash
# Runs clang-tidy on one source file and the project's headers that it includes.
set -euo pipefail
file=$1
build=${BUILD:-build}
tidy=$(command -v clang-tidy-22 || echo clang-tidy)

if ! grep -qF "/$file\"" "$build/compile_commands.json"; then
  echo "clang-tidy: skipping $file, which $build does not compile"
  exit 0
fi
if [[ $file == *.cu ]]; then
  # clang cannot read nvcc's command line.
  nvcc=$(sed -n 's/^CMAKE_CUDA_COMPILER:[A-Z]*=//p' "$build/CMakeCache.txt")
  toolkit=$(dirname "$(dirname "${nvcc:-$(command -v nvcc)}")")
  flags=(-- -x cuda --cuda-host-only "--cuda-path=$toolkit" -nocudalib -Wno-unknown-cuda-version -std=c++20 -Wall -Wextra
    -DASSAY_WITH_CUDA "-I$PWD" "-I$PWD/src" -isystem "$toolkit/include" -isystem "$toolkit/include/cccl")
else
  # omp.h comes from the compiler that builds.
  flags=(-p "$build" --extra-arg=-Wno-unknown-warning-option "--extra-arg=-idirafter$(c++ -print-file-name=include)")
fi
"$tidy" --quiet "$file" "${flags[@]}" 2>&1 | sed '/ generated\( when compiling for host\)\?\.$/d'
