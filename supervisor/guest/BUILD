# What it takes to live in someone else's process: fork, descriptors, waiting, logging.

load("//tools/build:cc.bzl", "spotter_library")

package(default_visibility = ["//supervisor:users_of_guest"])

spotter_library(
    name = "guest",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = ["//supervisor/error"],
)

exports_files([
    "cancellation.h",
    "log.h",
])
