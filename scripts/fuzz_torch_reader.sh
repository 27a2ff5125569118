#!/usr/bin/env bash
# Fuzzes the reader of .pt files for SECONDS (default 60) under the address and undefined-behaviour sanitizers.
# Needs clang with libFuzzer (Debian: clang and libclang-rt-dev), and unzip. Findings stay in build/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
work=${BUILD:-build}/fuzz
mkdir -p "$work/corpus"

for file in tests/score/fixtures/*.pt tests/score/fixtures/faulty/{command,sparse}.pt; do
  cp "$file" "$work/corpus/"
  unzip -p "$file" '*/data.pkl' >"$work/corpus/$(basename "$file").pkl"
done

"${CLANG:-clang++}" -std=c++20 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -I. -Isrc \
  tests/score/fuzz_target.cpp src/score/torch/*.cpp src/base/{zip,text}.cpp \
  -larchive -lfmt -o "$work/torch_reader"
"$work/torch_reader" -max_total_time="${1:-60}" -timeout=5 -print_final_stats=1 -artifact_prefix="$work/" "$work/corpus"
