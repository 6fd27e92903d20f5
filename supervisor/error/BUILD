# ServiceError: building it, diagnosing it from evidence, rendering it.

load("//tools/build:cc.bzl", "spotter_library")

package(default_visibility = ["//supervisor:users_of_error"])

spotter_library(
    name = "error",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "//proto:frame",
        "//proto:service_error",
        "@conda//:re2",
        "@conda//:utf8",
    ],
)

exports_files(["service_error.h"])
