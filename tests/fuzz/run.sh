#!/usr/bin/env bash
# Usage: tests/fuzz/run.sh TARGET [LIBFUZZER_FLAG...]
# Fuzzes one of the targets in targets.cc, under the sanitizers. Its corpus is kept in the cache.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."

corpus=$(dirname "$(tools/build/conda_env environment.yml)")/corpus/${1:-none}
mkdir -p "$corpus"
tools/bazel run //tests/fuzz:fuzzer --config=asan --platform_suffix=fuzz \
  --per_file_copt='^//(proto|supervisor),-.*\.pb\.cc@-fsanitize-coverage=inline-8bit-counters\,pc-table\,trace-cmp' \
  -- "$corpus" -artifact_prefix="$corpus-" "${@:2}"
