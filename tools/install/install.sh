#!/usr/bin/env bash
# Usage: tools/bazel run //:install -- PREFIX
#
# Installs the command, its helpers, the libraries, their headers, and the files that describe them
# to pkg-config, CMake and Bazel. The result holds every shared library that it needs but the C
# library, and can be moved. libspotter_c.so also uses the system's libgcc_s.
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

# Usage: write_pkg_config NAME DESCRIPTION CFLAGS LIBS
write_pkg_config() {
  mkdir -p "$stage/lib/pkgconfig"
  cat >"$stage/lib/pkgconfig/$1.pc" <<PC
prefix=\${pcfiledir}/../..

Name: $1
Description: $2
Version: $version
Cflags: -I\${prefix}/include $3
Libs: -L\${prefix}/lib -Wl,-rpath,\${prefix}/lib -l$1 $4
PC
}

# Usage: write_cc_pkg_config NAME DESCRIPTION CFLAGS LIBRARY...
# Each LIBRARY is a file in lib/spotter that a program links, besides those that all C++ programs do.
write_cc_pkg_config() {
  local name=$1 description=$2 cflags=$3 library stem flags=""
  shift 3
  for library in "$stage"/lib/spotter/lib{protobuf,absl_*,stdc++}.so.* "$@"; do
    library=$(basename "$library")
    stem=${library%%.so.*}
    # CMake looks for the file of each -l flag by its plain name, and does not understand -l:FILE.
    ln -sf "$library" "$stage/lib/spotter/$stem.so"
    flags+=" -l${stem#lib}"
  done
  write_pkg_config "$name" "$description" \
    "-isystem \${prefix}/include/spotter/third_party -DPROTOBUF_USE_DLLS $cflags" \
    "-L\${prefix}/lib/spotter -Wl,-rpath,\${prefix}/lib/spotter -lspotter_protocol$flags -pthread"
}

# Usage: install_template NAME PATH. Copies a file of this folder, and fills in the version.
install_template() {
  mkdir -p "$(dirname "$stage/$2")"
  sed "s/@VERSION@/$version/" "tools/install/$1" >"$stage/$2"
}

install_binary tools/spotter/spotter bin
for helper in libexec/spotter/*; do install_binary "$helper" libexec/spotter; done
for library in tools/install/libspotter*.so; do install_binary "$library" lib; done
env -i PYTHONPATH=tools/wheel "$conda/bin/python" -Bs tools/install/isolate.py \
  --conda "$conda" --patchelf "$(<../install_tools/prefix.txt)/bin/patchelf" \
  --library c_api/libspotter_c.so --lib-directory "$stage/lib"

while read -r header; do
  install_header "$header" "$header"
done < <(find proto service supervisor tasks -name '*.h')
install_header supervisor/spotter.h spotter.h
install_header service/runtime/session.h session.h
install_header tasks/tasks.h tasks.h
install_header c_api/c.h c.h
rm -r "$stage"/include/spotter/{service,tasks/tasks.h}
# Abseil and Protobuf keep no stable ABI, so programs must use the very versions that we did.
mkdir -p "$stage/include/spotter/third_party"
cp -rL "$conda"/include/{absl,gflags,glog,google,utf8_range.h,utf8_validity.h} \
  "$stage/include/spotter/third_party"

version=$("$stage/bin/spotter" --version | cut -d' ' -f2)
write_cc_pkg_config spotter "Supervises gym-style compiler services" ""
write_cc_pkg_config spotter_service "The runtime for writing a compiler service" \
  "-DGLOG_USE_GFLAGS -DGLOG_USE_GLOG_EXPORT" "$stage"/lib/spotter/lib{glog,gflags}.so.*
write_pkg_config spotter_c "Supervises gym-style compiler services, from C" "" ""
for name in SpotterConfig{,Version}.cmake; do install_template "$name" "lib/cmake/Spotter/$name"; done
# Bazel's repository has a directory of its own, because a prefix such as ~/.local is shared.
bazel=share/spotter/bazel
install_template prefix.BUILD $bazel/BUILD.bazel
install_template prefix.MODULE.bazel $bazel/MODULE.bazel
install_template prefix.bzl $bazel/prefix.bzl
touch "$stage/$bazel/WORKSPACE"
mkdir "$stage/$bazel/include"
ln -s ../../../../include/spotter "$stage/$bazel/include"
install -D -m 644 -t "$stage/share/doc/spotter" LICENSE

for path in "$stage"/{bin/spotter,include/spotter,libexec/spotter} \
  "$stage"/lib/{cmake/Spotter,lib*.so,pkgconfig/*,spotter} "$stage"/share/{doc/spotter,spotter/bazel}; do
  target=$prefix/${path#"$stage/"}
  mkdir -p "$(dirname "$target")"
  rm -rf "$target"
  mv "$path" "$target"
done
echo "Installed $prefix/bin/spotter"
