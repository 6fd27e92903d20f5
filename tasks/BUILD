# Whole jobs, for C++ programs, the command and Python.

load("//tools/build:cc.bzl", "spotter_library")

spotter_library(
    name = "tasks",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//proto:compiler_flags",
        "//proto:stock_tools",
        "//supervisor",
        "//tasks/reduce/interesting:signature",
    ],
)

filegroup(
    name = "public_headers",
    srcs = ["tasks.h"] + ["%s/%s.h" % (job, job) for job in [
        "check",
        "doctor",
        "reduce",
        "replay",
        "tune",
    ]],
    visibility = ["//tools/install:__pkg__"],
)
