# Reaching a service and calling it, under deadlines and in the background.

load("//tools/build:cc.bzl", "spotter_library")

package(default_visibility = ["//supervisor:users_of_channel"])

spotter_library(
    name = "channel",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//proto:frame",
        "//supervisor/report",
    ],
)

exports_files(["request.h"])
