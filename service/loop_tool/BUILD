load("//tools/build:cc.bzl", "spotter_binary")

cc_library(
    name = "loop_tool",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = [
        "-O3",
        "-fopenmp",
        # TSan cannot see OpenMP's barriers, and crashes in the loader on target_clones.
        "-fno-sanitize=thread",
    ],
    linkopts = ["-lgomp"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//base",
        "//base:cuda_driver",
    ],
)

spotter_binary(
    name = "loop_tool-service",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":loop_tool",
        "//service/runtime",
    ],
)
