load("//tools/build:cc.bzl", "combined")

cc_library(
    name = "loop_tool",
    srcs = combined(
        name = "loop_tool",
        srcs = glob(
            ["*.cc"],
            exclude = ["main.cc"],
        ),
    ),
    hdrs = glob(["*.h"]),
    copts = [
        "-O3",
        "-g1",
        "-fopenmp",
        # TSan cannot see OpenMP's barriers, and crashes in the loader on target_clones.
        "-fno-sanitize=thread",
    ],
    linkopts = ["-fopenmp"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//base",
        "//base:cuda_driver",
    ],
)

cc_binary(
    name = "loop_tool-service",
    srcs = ["main.cc"],
    # Gives the stack of a crash its files and lines.
    copts = ["-g1"],
    visibility = ["//visibility:public"],
    deps = [
        ":loop_tool",
        "//service/runtime",
    ],
)
