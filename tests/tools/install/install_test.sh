#!/usr/bin/env bash
# Installs, moves the install, and uses its command and its libraries as the docs say to.
set -euo pipefail

conda=$(<../conda/prefix.txt)
prefix=$TEST_TMPDIR/moved
export TMPDIR=$TEST_TMPDIR

tools/install/install "$TEST_TMPDIR/first place"
# A second install replaces the first.
tools/install/install "$TEST_TMPDIR/first place"
mv "$TEST_TMPDIR/first place" "$prefix"

if ldd "$prefix"/bin/* "$prefix"/libexec/spotter/* "$prefix"/lib/*.so | grep -E "$conda/lib|not found"; then
  echo "the install needs libraries from outside it" >&2
  exit 1
fi

# Usage: build EXAMPLE PACKAGE. Reads the .pc file as pkg-config would, which may be absent here.
build() {
  local flags
  mapfile -t flags < <(sed -n "s,\${prefix},$prefix,g; s/^\(Cflags\|Libs\): //p" \
    "$prefix/lib/pkgconfig/$2.pc" | xargs -n 1)
  sed -E 's,"(supervisor|service/runtime)/(.*)",<spotter/\2>,' "examples/$1.cc" |
    "$conda/bin/x86_64-conda-linux-gnu-g++" -std=c++20 -x c++ - "${flags[@]}" -o "$TEST_TMPDIR/$1"
}

if grep NDEBUG "$prefix"/lib/pkgconfig/*; then
  echo "the install turns off its users' assertions" >&2
  exit 1
fi
build episode spotter
"$TEST_TMPDIR/episode" | grep "reward:"
build counter_service spotter_service
"$prefix/bin/spotter" run --transport grpc --actions add,double --observe distance -- \
  "$TEST_TMPDIR/counter_service" | grep "distance  *96"
