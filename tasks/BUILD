# Whole jobs.

load("//tools/build:cc.bzl", "spotter_library")

spotter_library(
    name = "tasks",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = ["//visibility:public"],
    deps = ["//tools/spotter:flags"],
)
