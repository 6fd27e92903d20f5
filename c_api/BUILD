# The C API. Its library holds its own copy of the supervisor, and exports only what c.h declares.

load("//tools/build:cc.bzl", "spotter_binary")

package(default_visibility = ["//tools/install:__pkg__"])

exports_files(["c.h"])

spotter_binary(
    name = "libspotter_c.so",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    linkopts = [
        "-Wl,-soname,libspotter_c.so",
        "-Wl,--no-undefined",
        "-Wl,--version-script=$(location exports.lds)",
        # Protobuf cannot register its messages a second time, so dlclose must not unload the library.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    deps = [
        "exports.lds",
        "//base",
        "//proto:spaces",
        "//supervisor",
        "//tasks",
    ],
)
