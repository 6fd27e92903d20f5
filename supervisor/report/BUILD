# The evidence about a failure: stacks, logs and stored crash reports.

load("//tools/build:cc.bzl", "spotter_library")

package(default_visibility = ["//supervisor:users_of_report"])

spotter_library(
    name = "report",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//proto:crash_report",
        "//supervisor/host",
        "//supervisor/report/capture:contract",
        "@conda//:re2",
    ],
)
