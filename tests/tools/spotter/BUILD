load("//tools/build:cc.bzl", "spotter_test")

cc_library(
    name = "command_fixture",
    testonly = True,
    hdrs = ["command_fixture.h"],
    data = [
        "//examples:counter_service",
        "//tools/spotter",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//tests/support",
        "@conda//:json",
    ],
)

spotter_test(
    name = "check_test",
    deps = [":command_fixture"],
)

spotter_test(
    name = "command_test",
    deps = [":command_fixture"],
)

spotter_test(
    name = "crashes_test",
    data = ["//tests/supervisor/report:report_v1.json"],
    deps = [":command_fixture"],
)

spotter_test(
    name = "exec_test",
    deps = [":command_fixture"],
)
