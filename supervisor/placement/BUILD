# Where each child runs.

load("//tools/build:cc.bzl", "spotter_library")

package(default_visibility = ["//supervisor:users_of_placement"])

spotter_library(
    name = "placement",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//supervisor/host",
        "@conda//:re2",
    ],
)

exports_files([
    "device.h",
    "resources.h",
])
