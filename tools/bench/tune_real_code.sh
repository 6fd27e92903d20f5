#!/usr/bin/env bash
# Usage: tools/bench/tune_real_code.sh SPOTTER (gcc-v0 | llvm-v0) [FLAG...]
# Tunes code that is not ours for a minute a file, and checks each printed command. It needs Debian's
# zlib1g-dev, libstb-dev and duktape-dev. $SPOTTER_GCC and $SPOTTER_LLVM choose the compilers.
set -euo pipefail

spotter=$(realpath "$1") environment=$2
shift 2
zlib=/usr/share/doc/zlib1g-dev/examples
directory=$(mktemp -d)
trap 'rm -rf "$directory"' EXIT
cd "$directory"

field() { python3 -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$1"; }

for file in "$zlib"/{enough,gun,gzlog,zran}.c /usr/include/stb/stb_sprintf.h /usr/share/duktape/duktape.c; do
  "$spotter" tune "$environment" --benchmark "$file" --cflags -DSTB_SPRINTF_IMPLEMENTATION \
    --time 60s --seed 1 --json "$@" >result.json
  # As a person would paste it.
  sh -c "$(field command <result.json)"
  if [[ $environment == gcc-v0 ]]; then
    reproduced=$(stat --format=%s obj.o)
  else
    reproduced=$("$spotter" run llvm-v0 --benchmark output.bc | awk '/^IrInstructionCount/ { print $2 }')
  fi
  echo "${file##*/} $(field baseline <result.json) -> $(field best <result.json)," \
    "reproduced $reproduced, $(field steps <result.json) candidates, $(field crashes <result.json) crashed," \
    ".text $(field code_size <result.json), $(field validation <result.json)"
done | tee results.txt
awk '{ sum += log($2 / $4) } NR >= 5 { printf "geometric mean of the first %d: %.4f\n", NR, exp(sum / NR) }' results.txt
