load("//tools/build:cc.bzl", "spotter_library", "spotter_test")

spotter_library(
    name = "targets",
    testonly = True,
    srcs = ["targets.cc"],
    hdrs = ["targets.h"],
    deps = [
        "//proto:compiler_flags",
        "//proto:validate",
        "//supervisor/channel",
        "//supervisor/env",
    ],
)

spotter_test(
    name = "property_test",
    deps = [":targets"],
)

cc_library(
    name = "entry_points",
    testonly = True,
    srcs = ["fuzzer.cc"],
    deps = [":targets"],
    alwayslink = True,
)

# It links only with libFuzzer, which run.sh supplies.
cc_binary(
    name = "fuzzer",
    testonly = True,
    linkopts = ["-Wl,--wrap=__sanitizer_cov_trace_pc"],
    tags = ["manual"],
    deps = [":entry_points"],
)
