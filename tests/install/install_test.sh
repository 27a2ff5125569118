#!/usr/bin/env bash
# install_test.sh BUILD: `cmake --install` and the archive give a tree that works wherever it is moved.
set -euo pipefail
build=$(realpath "$1")
tests=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND" >&2' ERR
cd "$scratch"

cmake --install "$build" --prefix installed >/dev/null
cpack --config "$build/CPackConfig.cmake" -B . >/dev/null
tar -xzf assay-*.tar.gz
prefix="$scratch/moved here"
mv assay-*/ "$prefix"
diff <(cd installed && find . | sort) <(cd "$prefix" && find . | sort)
installed/bin/assay --version
rm -r installed
PATH="$prefix/bin:$PATH"

assay hpl --device cpu --n 100 | grep PASSED
[[ $(ldd "$prefix/bin/assay") != *@(libcublas|libcusolver)* ]]
"$prefix/libexec/assay/all_reduce_perf" --device cpu -e 1K | grep 'Out of bounds values : 0 OK'
if assay dft --help >/dev/null 2>&1; then
  printf '[dft]\nlimit = 1\n' >small.ini
  assay run "$prefix/share/assay/inputs/dataset.ini" --device cpu --config small.ini -o out >/dev/null
  grep energy= out/labels.xyz
fi
if [[ -e $build/libassay.so ]]; then
  cmake -S "$tests/c_api" -B c_api "-DCMAKE_PREFIX_PATH=$prefix" >/dev/null
  cmake --build c_api >/dev/null
  c_api/water
  [[ $(ldd "$prefix/lib/libassay.so") != *@(libmpi|libnccl|libcublas|libcusolver)* ]]
fi
if [[ -e $prefix/lib/assay/libdftd4.so ]]; then
  [[ $(ldd "$prefix"/lib/assay/lib{s-dftd3,dftd4}.so) != *'not found'* ]]
fi

# The Slurm scripts find their program and their plans, and so does a copy of them.
cp -r "$prefix/share/assay/slurm" copy
for scripts in "$prefix/share/assay/slurm" copy; do
  (
    unset ASSAY
    # shellcheck source=slurm/common.sh
    source "$scripts/common.sh"
    [[ $ASSAY -ef $prefix/bin/assay && $(plan acceptance.ini) -ef $prefix/share/assay/inputs/acceptance.ini ]]
  )
done
[[ -x $prefix/share/assay/slurm/health_check.sh ]]

# shellcheck source=scripts/completion.bash
source "$prefix/share/bash-completion/completions/assay"
offered() {
  COMP_WORDS=(assay "$@") COMP_CWORD=$#
  _assay || true
  echo "${COMPREPLY[*]}"
}
[[ $(offered nc) == nccl ]]
[[ $(offered hpl --prec) == --precision && $(offered run --ou) == --output ]]
[[ $(offered hpl --precision '') == 'fp64 mixed emulated' && $(offered hpl --precision = m) == mixed ]]
[[ $(offered info --device c) == 'cpu cuda' && $(offered hpl --dat '') == '' ]]
[[ $(offered infer r) == resnet50 && $(offered train q) == qwen2.5-0.5b && $(offered report '') == '' ]]
accepted=$(assay nccl none 2>&1 | sed -n "s/.*'none' is not //p" | sed 's/, or / /; s/,//g' || true)
[[ $(offered nccl red) == 'reduce_scatter reduce' && $(offered nccl '') == "$accepted" ]]
for command in $(offered ''); do
  [[ $command == -* || $(offered "$command" --h) == *--help* ]]
done
