load("//tools/build:cc.bzl", "spotter_library")

spotter_library(
    name = "support",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//supervisor",
        "//supervisor/process/keeper:shared",
        "@conda//:gtest",
    ],
)
