# What this machine has.

load("//tools/build:cc.bzl", "spotter_library")

package(default_visibility = ["//supervisor:users_of_host"])

spotter_library(
    name = "host",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//proto:host",
        "//supervisor/process",
    ],
)

exports_files(["host.h"])
