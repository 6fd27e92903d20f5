load("//tools/build:cc.bzl", "spotter_library")

spotter_library(
    name = "targets",
    testonly = True,
    srcs = ["targets.cc"],
    hdrs = ["targets.h"],
    visibility = ["//tests:__pkg__"],
    deps = [
        "//proto:compiler_flags",
        "//proto:validate",
        "//supervisor/channel",
        "//supervisor/env",
    ],
)

cc_library(
    name = "entry_points",
    testonly = True,
    srcs = ["fuzzer.cc"],
    deps = [":targets"],
    alwayslink = True,
)

# Only Clang has libFuzzer, so run.sh builds this program with --config=asan, which selects Clang.
cc_binary(
    name = "fuzzer",
    testonly = True,
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [":entry_points"],
)
