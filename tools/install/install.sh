#!/usr/bin/env bash
# Usage: tools/bazel run //:install -- PREFIX
#
# Installs the command, its helpers, the libraries and their headers. The result holds every shared
# library that it needs but the C library, and can be moved.
set -euo pipefail

if [[ $# -ne 1 || -z $1 || $1 == -* ]]; then
  echo "usage: tools/bazel run //:install -- PREFIX" >&2
  exit 2
fi
prefix=$1
[[ $prefix == /* ]] || prefix=${BUILD_WORKING_DIRECTORY:-$PWD}/$prefix
conda=$(<../conda/prefix.txt)

# Everything is put together here first, so a failure leaves an earlier install as it was.
mkdir -p "$prefix"
stage=$(mktemp -d "$prefix/.spotter-install-XXXXXX")
trap 'rm -rf "$stage"' EXIT

# Copies a binary and the libraries that it needs, and points it at them.
install_binary() {
  local source=$1 directory=$2 library
  install -D -m 755 -t "$stage/$directory" "$source"
  local to_lib
  to_lib=$(realpath -m --relative-to="$stage/$directory" "$stage/lib")
  "$conda/bin/patchelf" --force-rpath --set-rpath "\$ORIGIN/$to_lib/spotter:\$ORIGIN/$to_lib" \
    "$stage/$directory/$(basename "$source")"
  # Of these, conda's have a relative search path already.
  while read -r library; do
    [[ -e $stage/lib/spotter/$library ]] || install -D -t "$stage/lib/spotter" "$conda/lib/$library"
  done < <(ldd "$source" | awk -v lib="$conda/lib/" 'index($3, lib) == 1 { print $1 }')
}

# Our headers name each other from the root of the source tree. Installed, they are under spotter/.
install_header() {
  mkdir -p "$(dirname "$stage/include/spotter/$2")"
  sed -E 's,^#include "(proto|service|supervisor|tasks)/,#include "spotter/\1/,' "$1" >"$stage/include/spotter/$2"
}

write_pkg_config() {
  local name=$1 description=$2 cflags=$3 pattern library flags=""
  shift 3
  for pattern in 'libprotobuf.so*' 'libabsl_*' 'libstdc++.so*' "$@"; do
    for library in "$stage"/lib/spotter/$pattern; do flags+=" -l:$(basename "$library")"; done
  done
  mkdir -p "$stage/lib/pkgconfig"
  cat >"$stage/lib/pkgconfig/$name.pc" <<PC
prefix=\${pcfiledir}/../..

Name: $name
Description: $description
Version: $("$stage/bin/spotter" --version | cut -d' ' -f2)
Cflags: -I\${prefix}/include -isystem \${prefix}/include/spotter/third_party -DPROTOBUF_USE_DLLS $cflags
Libs: -L\${prefix}/lib -L\${prefix}/lib/spotter -Wl,-rpath,\${prefix}/lib -Wl,-rpath,\${prefix}/lib/spotter -l$name -lspotter_protocol$flags -pthread
PC
}

install_binary tools/spotter/spotter bin
for helper in libexec/spotter/*; do install_binary "$helper" libexec/spotter; done
for library in tools/install/libspotter*.so; do install_binary "$library" lib; done

while read -r header; do
  install_header "$header" "$header"
done < <(find proto service supervisor tasks -name '*.h')
install_header supervisor/spotter.h spotter.h
install_header service/runtime/session.h session.h
install_header tasks/tasks.h tasks.h
rm -r "$stage"/include/spotter/{service,tasks/tasks.h}
# Abseil and Protobuf keep no stable ABI, so programs must use the very versions that we did.
mkdir -p "$stage/include/spotter/third_party"
cp -rL "$conda"/include/{absl,gflags,glog,google,utf8_range.h,utf8_validity.h} \
  "$stage/include/spotter/third_party"

write_pkg_config spotter "Supervises gym-style compiler services" ""
write_pkg_config spotter_service "The runtime for writing a compiler service" \
  "-DGLOG_USE_GFLAGS -DGLOG_USE_GLOG_EXPORT" 'libglog.so*' 'libgflags.so*'
install -D -m 644 -t "$stage/share/doc/spotter" LICENSE

for path in "$stage"/{bin/spotter,include/spotter,lib/lib*.so,lib/pkgconfig/*,lib/spotter,libexec/spotter,share/doc/spotter}; do
  target=$prefix/${path#"$stage/"}
  mkdir -p "$(dirname "$target")"
  rm -rf "$target"
  mv "$path" "$target"
done
echo "Installed $prefix/bin/spotter"
